import re

import numpy as np
import pytest
import samples
from safetensors.numpy import save_file
from support import CONFIGS, Run

MLP = CONFIGS / "mlp.yaml"


@pytest.mark.parametrize("name", ["mlp", "mse", "binary"])
def test_the_sample_configs_learn_the_digits(runner, device, name):
    runner("--config", f"{name}.yaml", "--device", device, "--out", runner.folder / "run", cwd=CONFIGS)
    assert Run(runner.folder / "run").summary["test"]["accuracy"] > 0.95


def test_a_run_folder_describes_its_run(runner, device):
    run = runner.train(MLP, "train.epochs=7", "train.validate_every=3", device=device)
    summary, epochs = run.summary, run.epochs
    assert summary["device"].startswith(device)
    assert summary["steps"] == 7 * -(-summary["rows"]["train"] // 64) == epochs[-1]["steps"]
    assert [epoch["epoch"] for epoch in epochs] == [1, 2, 3, 4, 5, 6, 7]
    losses = {epoch["epoch"]: epoch["validation"]["loss"] for epoch in epochs if "validation" in epoch}
    assert list(losses) == [3, 6, 7]
    assert summary["best_epoch"] == min(losses, key=losses.get)
    assert run.config["train"]["precision"] == summary["precision"] != "auto"
    assert {weights.dtype for weights in run.weights.values()} == {np.dtype("float32")}


@pytest.mark.parametrize("automatic", [False, True])
def test_config_yaml_repeats_the_run_bit_for_bit(runner, device, automatic):
    config, _ = samples.regression(runner)
    first = runner.train({"data": config["data"]} if automatic else config, device=device)
    second = runner.train(first.folder / "config.yaml", device=device)
    assert second.model_bytes == first.model_bytes
    assert second.config == first.config


def test_losses_count_every_row_once(runner, device):
    config, columns = samples.regression(runner, rows=50)
    config["data"] |= {"test": 0, "validation": 0, "normalize": "None", "normalize_target": "None"}
    run = runner.train(config, "optimizer.lr=0", "train.precision=fp64", device=device)
    weights = run.weights
    inputs = np.loadtxt(config["data"]["train"], delimiter=",", skiprows=1)[:, :3]
    hidden = np.maximum(inputs @ weights["0.weight"].T + weights["0.bias"], 0)
    expected = np.mean(((hidden @ weights["2.weight"].T + weights["2.bias"])[:, 0] - columns["y"]) ** 2)
    assert run.epochs[0]["train"]["loss"] == pytest.approx(expected, rel=1e-12)
    assert run.summary["train"]["loss"] == pytest.approx(expected, rel=1e-12)


def test_early_stopping_keeps_the_best_epoch(runner, device):
    config, _ = samples.classification(runner)
    run = runner.train(config, "train={epochs: 500, patience: 4, precision: fp64}", device=device)
    losses = [epoch["validation"]["loss"] for epoch in run.epochs]
    assert run.summary["stopped_early"]
    assert run.summary["best_epoch"] == np.argmin(losses) + 1 == len(losses) - 4
    assert run.summary["validation"]["loss"] == pytest.approx(min(losses), rel=1e-12)


def test_divergence_names_the_step_and_the_layer(runner, device):
    config, _ = samples.regression(runner)
    settings = ["optimizer={type: SGD, lr: 100}", "train.epochs=50", "data.validation=0"]
    message = runner.error(*runner.training(config, *settings, out="run", device=device), code=1)
    assert re.search(r"diverged: the loss of step \d+ \(epoch \d+\) is not finite", message)
    assert re.search(r"first value that is not finite is in .*(layer '\d' \(\w+\)|MSE)", message)
    assert not (runner.folder / "run" / "model.safetensors").exists()


def test_the_first_layer_at_fault_is_the_one_that_overflows(runner, device):
    config, _ = samples.regression(runner)
    config["model"] = [{"type": "Linear", "units": 3, "bias": False}] * 3 + ["Linear"]
    weights = {"0.weight": np.eye(3) * 1e30, "1.weight": np.eye(3) * 1e30, "2.weight": np.eye(3)}
    save_file(weights, runner.folder / "start.safetensors")
    message = runner.error(
        *runner.training(config, "train.init_from=start.safetensors", out="run", device=device), code=1
    )
    assert "step 1 (epoch 1)" in message
    assert "the output of layer '1' (Linear)" in message


def test_divergence_in_the_last_step_saves_no_model(runner, device):
    config, _ = samples.regression(runner)
    settings = [
        "optimizer={type: SGD, lr: 1e38}",
        "train={epochs: 1, batch_size: 999}",
        "data.validation=0",
        "data.normalize_target=None",
    ]
    assert "diverged" in runner.error(*runner.training(config, *settings, out="run", device=device), code=1)
    assert not (runner.folder / "run" / "model.safetensors").exists()


def test_a_model_that_cannot_fit_is_refused_up_front(runner, device):
    config, _ = samples.regression(runner)
    config["model"] = [{"type": "Linear", "units": 250_000}] * 20 + ["Linear"]
    message = runner.error("--config", runner.write("huge.yaml", config), "--device", device, code=1)
    needed, free = map(int, re.findall(r"(\d+) bytes", message))
    assert needed > 4e12 > free
    assert not (runner.folder / "runs").exists()


SLICED_MODELS = {
    "noise and embeddings": ["Embedding", "PeriodicEmbedding", {"type": "Linear", "units": 24}, "PReLU", "Dropout"],
    "batch statistics": [{"type": "Linear", "units": 48}, "BatchNorm", "GELU", {"type": "Linear", "units": 8}],
    "members": [{"type": "Members", "count": 3}, "MemberScale", {"type": "Linear", "units": 48}, "GaussianNoise"],
}


@pytest.mark.parametrize("fusion", [True, False])
@pytest.mark.parametrize("name", SLICED_MODELS)
def test_threads_that_slice_a_batch_train_as_one_thread_does(runner, name, fusion):
    random = np.random.default_rng(0)
    columns = {f"x{i}": random.normal(size=900) for i in range(8)}
    columns |= {"kind": random.choice(list("abc"), 900), "w": random.uniform(1, 2, 900), "y": columns["x0"] ** 2}
    config = {
        "data": {"train": samples.write_csv(runner.folder / "t.csv", columns), "target": "y", "weight": "w"},
        "model": [*SLICED_MODELS[name], "Linear"],
        "loss": "MSE",
        "optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0.9},
        "train": {"epochs": 3, "batch_size": 401, "precision": "fp64", "fusion": fusion, "clip_norm": 1},
    }
    one, three = (runner.train(config, env={"LAMINA_THREADS": threads}) for threads in "13")
    for tensor, values in one.weights.items():
        np.testing.assert_allclose(three.weights[tensor], values, atol=1e-12, err_msg=tensor)
    assert [epoch["train"]["loss"] for epoch in three.epochs] == pytest.approx([e["train"]["loss"] for e in one.epochs])
