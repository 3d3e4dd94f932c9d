import io
import json

import numpy as np
import pytest
import samples
from safetensors.numpy import save_file
from support import CONFIGS, ROOT


def predictions(runner, model, table):
    text = runner("predict", "--model", model, "--input", table, "--device=cpu").stdout
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)


def same(first, second, name):
    return np.array_equal(first.weights[name], second.weights[name])


@pytest.mark.parametrize("classes", [("ant", "bee"), ("ant", "bee", "fly")], ids=["other width", "other classes"])
def test_a_new_last_layer_trains_behind_frozen_ones(runner, device, classes):
    first = runner.train(samples.classification(runner)[0], device=device)
    config, _ = samples.classification(runner, classes, "insects.csv")
    settings = [f"train.init_from={first.folder}", "train.freeze=[0]", "train.epochs=20", "optimizer.weight_decay=0.01"]
    tuned = runner.train(config, *settings, device=device)
    assert "layer '2' (Linear) starts with new weights" in tuned.stderr
    assert same(first, tuned, "0.weight")
    assert same(first, tuned, "0.bias")
    assert tuned.weights["2.weight"].shape == (len(classes), 16)
    assert tuned.summary["train"]["accuracy"] > tuned.summary["baseline"]["train"]["accuracy"] + 0.15


def test_fine_tuning_keeps_the_preprocessing(runner):
    config, _ = samples.regression(runner)
    first = runner.train(config)
    _, columns = samples.regression(runner, seed=1, shift=5)
    table = samples.write_csv(runner.folder / "shifted.csv", dict(reversed(columns.items())))
    settings = [f"data.train={table}", f"train.init_from={first.folder}", "optimizer.lr=0"]
    tuned = runner.train(config, *settings, out="tuned")
    assert np.array_equal(predictions(runner, tuned.folder, table), predictions(runner, first.folder, table))

    (first.folder / "model.safetensors").unlink()
    before = tuned.model_bytes
    assert runner.train(config, *settings, "train.epochs=6", out="tuned", resume=True).model_bytes == before


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_foreign_weights_get_the_constant_columns_too(runner, dtype):
    random = np.random.default_rng(0)
    shapes = {"hidden.weight": (128, 64), "hidden.bias": (128,), "3.weight": (10, 128), "3.bias": (10,)}
    weights = {name: (random.normal(size=shape) / 100).astype(dtype) for name, shape in shapes.items()}
    save_file(weights, runner.folder / "start.safetensors")
    run = runner.train(
        CONFIGS / "mlp.yaml", "train={epochs: 1, precision: fp64, init_from: start.safetensors}", "optimizer.lr=0"
    )
    assert all(np.array_equal(run.weights[name], weights[name]) for name in shapes)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"0.weight": (8, 3), "0.bias": (8,)}, "'0.weight' has the shape [8, 3], but the model needs [16, 3]"),
        ({"0.weight": (16, 3)}, "no tensor '0.bias'"),
        ({"fc1.weight": (16, 3), "fc2.weight": (1, 16)}, "no layer takes those of: fc1, fc2"),
    ],
)
def test_weights_that_do_not_fit_are_refused(runner, shapes, cause):
    save_file({name: np.zeros(shape) for name, shape in shapes.items()}, runner.folder / "start.safetensors")
    arguments = runner.training(samples.regression(runner)[0], "train.init_from=start.safetensors", out="run")
    assert cause in runner.error(*arguments)


def test_a_stored_stack_of_pytorch_predicts_alike_and_is_saved_alike(runner):
    folder = ROOT / "tests" / "cli" / "parity"
    stack = json.loads((folder / "stack.json").read_text())
    state = {name: np.array(values, np.float32) for name, values in stack["state"].items()}
    save_file(state, runner.folder / "torch.safetensors")
    config, _ = samples.regression(runner)
    config["data"] |= {"normalize": "None", "normalize_target": "None"}
    run = runner.train(config, "train.init_from=torch.safetensors", "optimizer.lr=0")
    assert predictions(runner, run.folder, folder / "table.csv") == pytest.approx(stack["outputs"], abs=1e-6)
    np.testing.assert_equal(run.weights, state)


def test_a_plain_stack_travels_to_pytorch_and_back(runner):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file, save_model

    def stack():
        return torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))

    def check(network, run):
        expected = network(torch.from_numpy(samples.matrix(columns))).detach().numpy()[:, 0]
        assert predictions(runner, run.folder, config["data"]["train"]) == pytest.approx(expected, rel=1e-5, abs=1e-4)

    config, columns = samples.regression(runner)
    config["data"] |= {"normalize": "None", "normalize_target": "None"}
    run, network = runner.train(config), stack()
    network.load_state_dict(load_file(run.folder / "model.safetensors"))
    check(network, run)

    network = stack()
    save_model(network, runner.folder / "torch.safetensors")
    check(network, runner.train(config, "train.init_from=torch.safetensors", "optimizer.lr=0"))


def test_a_model_file_alone_predicts_without_a_gpu(runner, device):
    config, columns = samples.regression(runner)
    run = runner.train(config, "data.test=0", "data.validation=0", device=device)
    model = runner.write("alone.safetensors", run.model_bytes)
    runner.environment["CUDA_VISIBLE_DEVICES"] = ""
    errors = predictions(runner, model, config["data"]["train"]) - columns["y"]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(run.summary["train"]["rmse"], rel=1e-5)
