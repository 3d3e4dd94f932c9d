"""The automatic model under each `effort`, and the steps that it is made of."""

import csv
import io
import json

import numpy as np
import pytest
from safetensors import safe_open
from sklearn.metrics import log_loss
from sklearn.preprocessing import RobustScaler
from support import read_csv
from test_export import assert_onnx_predicts_alike

SMALL = {"width": 16, "depth": 1, "members": 2}
LINE = {"model": ["Linear"], "optimizer": {"type": "SGD", "lr": 0}, "train": {"epochs": 1, "precision": "fp64"}}


def write_table(runner, name="train.csv", **columns):
    lines = [",".join(columns), *(",".join(map(str, row)) for row in zip(*columns.values(), strict=True))]
    return runner.write(name, "\n".join(lines) + "\n")


def predictions(runner, run, table, column="prediction"):
    printed = runner("predict", "--model", run.folder, "--input", table, "--device=cpu").stdout
    return np.array([float(row[column]) for row in csv.DictReader(io.StringIO(printed))])


def metadata(run):
    with safe_open(run.folder / "model.safetensors", "np") as file:
        return file.metadata()


def waves(rows=600):
    x, z = np.random.default_rng(0).normal(size=(2, rows)).round(3)
    return {"x": x, "z": z, "y": (np.sin(2 * x) + z).round(3)}


def shops(rows=1500):
    """The class follows from the pair of two columns of 30 categories, and from neither alone."""
    random = np.random.default_rng(0)
    shop = random.integers(30, size=rows)
    item = (shop + 7 * random.integers(4, size=rows)) % 30
    sells = random.random((30, 30)) < 0.5
    return {"shop": [f"s{i}" for i in shop], "item": [f"i{i}" for i in item], "y": sells[shop, item].astype(int)}


def test_robust_is_scikit_learns_scaler_with_a_smooth_clip(runner):
    x = np.random.default_rng(0).lognormal(size=101).round(3)
    table = write_table(runner, x=x, y=x + 0.5)
    data = {"train": table, "target": "y", "validation": 0, "normalize": "Robust", "normalize_target": "None"}
    run = runner.train(LINE | {"data": data})
    z = RobustScaler().fit_transform(x[:, None])[:, 0]
    expected = run.weights["0.weight"].item() * z / np.sqrt(1 + (z / 3) ** 2) + run.weights["0.bias"].item()
    assert predictions(runner, run, table) == pytest.approx(expected, abs=1e-6)
    assert metadata(run)["format_version"] == "2"
    assert_onnx_predicts_alike(runner, run, table)


@pytest.mark.parametrize("least", [0, 0.25])
def test_log_standardises_the_logarithms_of_targets(runner, least):
    x = np.linspace(0, 5, 60).round(3)
    y = (np.expm1(x) + least).round(4)
    table = write_table(runner, x=x, y=y)
    data = {"train": table, "target": "y", "validation": 0, "normalize": "None", "normalize_target": "Log"}
    run = runner.train(LINE | {"data": data})
    shift = 0 if least else 1
    logs = np.log(y + shift)
    outputs = run.weights["0.weight"].item() * x + run.weights["0.bias"].item()
    assert predictions(runner, run, table) + shift == pytest.approx(np.exp(outputs * logs.std() + logs.mean()), 1e-5)


def test_log_targets_are_exported(runner):
    columns = waves()
    table = write_table(runner, **columns | {"y": np.exp(columns["y"]).round(4)})
    config = {"data": {"train": table, "target": "y", "normalize_target": "Log"}, "model": SMALL}
    assert_onnx_predicts_alike(runner, runner.train(config, "train.epochs=3"), table)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("data.normalize_target=Log", "Log takes no value below 0"),
        ("data.normalize_target=Robust", "cannot scale targets"),
        ("calibrate=true", "needs a target of classes"),
        ("model.widht=3", "no layer 'widht'"),
        ("model={widht: 3}", "Did you mean 'width'"),
        ("train={epochs: 2, epoch_factor: 2}", "is for automatic epochs"),
        ("sweep={seeds: 2, ensemble: many}", "or greedy"),
    ],
)
def test_mistakes_are_named(runner, setting, words):
    config = {"data": {"train": write_table(runner, **waves(50)), "target": "y"}}
    assert words in runner.error(*runner.training(config, setting, out="run"))


def test_effort_does_not_go_with_a_list_of_layers(runner):
    config = LINE | {"effort": "best", "data": {"train": write_table(runner, **waves(50)), "target": "y"}}
    assert "'effort' chooses the layers" in runner.error(*runner.training(config, out="run"))


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_one_wild_value_is_named_and_spoils_nothing(runner, effort):
    columns = waves()
    columns["x"][15] = 999999
    table = write_table(runner, t=range(600), **columns)
    data = {"train": table, "target": "y", "time": "t", "test": 0.2, "features": ["x", "z"]}
    run = runner.train({"effort": effort, "data": data, "model": {"width": 32, "depth": 2}})
    assert "train.csv:17" in run.stderr
    assert "'x' holds 999999" in run.stderr
    assert run.summary["test"]["r2"] > 0.9
    far = runner.write("far.csv", "x,z\n0,0\n0,-1e30\n")
    assert "far.csv:3" in runner("predict", "--model", run.folder, "--input", far).stderr
    assert abs(predictions(runner, run, far)[1]) < 20


def test_the_pinned_config_repeats_an_automatic_run(runner):
    data = {"train": write_table(runner, **shops()), "target": "y"}
    run = runner.train(
        {"data": data}, "model.width=24", "model.depth=2", "model.dropout=0.3", "train.epoch_factor=0.04"
    )
    layers = run.config["model"]
    assert [layer["units"] for layer in layers if layer["type"] == "Linear"] == [24, 24]
    assert [layer["p"] for layer in layers if layer["type"] == "Dropout"] == [0.3, 0.3]
    assert run.config["train"]["epochs"] == 3
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes


def test_statistics_find_what_only_a_pair_of_categories_tells(runner):
    table = write_table(runner, **shops())
    config = {"data": {"train": table, "target": "y", "test": 0.2}, "model": SMALL, "train": {"epochs": 4}}
    run = runner.train(config)
    assert run.summary["test"]["accuracy"] > 0.97
    assert runner.train(config, "data.target_statistics=false").summary["test"]["accuracy"] < 0.8
    assert_onnx_predicts_alike(runner, run, table)


def test_statistics_do_not_leak_the_target(runner):
    """A row that saw its own class in the mean of its two or three rows would be told apart at once."""
    random = np.random.default_rng(0)
    table = write_table(runner, user=random.integers(1000, size=2500), y=random.integers(2, size=2500))
    data = {"train": table, "target": "y", "categorical": ["user"], "validation": 0}
    run = runner.train({"data": data, "model": SMALL, "train": {"epochs": 10}})
    assert "statistics" in json.loads(metadata(run)["preprocessing"])
    assert run.summary["train"]["roc_auc"] < 0.56


def test_calibration_finds_the_best_temperature(runner):
    random = np.random.default_rng(0)
    x = random.normal(size=6000).round(3)
    y = (random.random(6000) < 1 / (1 + np.exp(-3 * x))).astype(int)
    held_out = write_table(runner, "held_out.csv", x=x[3000:], y=y[3000:])
    data = {"train": write_table(runner, x=x[:3000], y=y[:3000]), "validation": held_out, "target": "y"}
    timid = {"data": data, "model": ["Linear"], "loss": {"type": "CrossEntropy", "label_smoothing": 0.3}}
    raw = predictions(runner, runner.train(timid), held_out, "p_1")
    run = runner.train(timid | {"calibrate": True})
    best = min(log_loss(y[3000:], 1 / (1 + (1 / raw - 1) ** power)) for power in np.linspace(0.5, 4, 71))
    assert best < log_loss(y[3000:], raw) - 0.03
    assert log_loss(y[3000:], predictions(runner, run, held_out, "p_1")) == pytest.approx(best, abs=1e-3)
    assert run.summary["validation"]["log_loss"] == pytest.approx(best, abs=1e-3)
    assert_onnx_predicts_alike(runner, run, held_out)


def test_a_refit_is_a_run_on_all_rows_up_to_the_best_epoch(runner):
    columns = waves(60)
    parts = {"train": slice(40), "validation": slice(40, 60), "all": slice(60)}
    files = {
        name: write_table(runner, f"{name}.csv", **{key: values[rows] for key, values in columns.items()})
        for name, rows in parts.items()
    }
    data = {"target": "y", "normalize": "None", "normalize_target": "None"}
    config = {"model": [{"type": "Linear", "units": 8}, "Tanh", "Linear"], "optimizer": {"type": "Adam", "lr": 0.2}}
    config["train"] = {"epochs": 30, "batch_size": 8, "precision": "fp64"}
    split = config | {"data": data | {"train": files["train"], "validation": files["validation"]}}
    first, refitted = runner.train(split), runner.train(split, "train.refit=true")
    best = first.summary["best_epoch"]
    assert best < 30
    whole = runner.train(config | {"data": data | {"train": files["all"], "validation": 0}}, f"train.epochs={best}")
    for name, tensor in whole.weights.items():
        assert np.array_equal(refitted.weights[name], tensor)
    assert refitted.summary["validation"] == first.summary["validation"]


def test_best_is_a_weighted_ensemble_that_predicts_and_exports(runner):
    table = write_table(runner, **shops(500))
    config = {"effort": "best", "data": {"train": table, "target": "y"}, "model": {"width": 8, "members": 1}}
    run = runner.train(config | {"train": {"epochs": 12}, "sweep": {"folds": 2}})
    assert "should take about" in run.stderr
    sweep = run.summary["sweep"]
    assert sum(member["weight"] for member in sweep["members"]) == pytest.approx(1)
    assert {member["fold"] for member in sweep["members"]} == {0, 1}
    assert run.summary["validation"]["log_loss"] < sweep["best"]["score"]
    assert len(read_csv(run.folder / "out_of_fold.csv")) == 500
    assert_onnx_predicts_alike(runner, run, table)
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes


def test_a_greedy_ensemble_leaves_out_what_does_not_help(runner):
    portfolio = [{"optimizer.lr": lr, "seed": seed} for lr, seed in [(0, 1), (0.02, 2), (0, 3), (0.02, 4)]]
    config = {"data": {"train": write_table(runner, **waves()), "target": "y"}, "model": SMALL, "effort": "quick"}
    run = runner.train(config | {"train": {"epochs": 20}, "sweep": {"portfolio": portfolio, "ensemble": "greedy"}})
    weights = {member["trial"]: member["weight"] for member in run.summary["sweep"]["members"]}
    assert weights.get(0, 0) + weights.get(2, 0) < 0.1
    assert run.summary["validation"]["rmse"] <= run.summary["sweep"]["best"]["score"] * 1.001


def searched(runner, **sweep):
    space = {"optimizer.lr": [0.001, 0.01, 0.1], "optimizer.momentum": [0, 0.5], "seed": {"int_uniform": [1, 4]}}
    data = {"train": write_table(runner, **waves(40)), "target": "y"}
    return LINE | {"data": data, "sweep": {"space": space, "round_size": 4} | sweep}


@pytest.mark.parametrize(("method", "trials", "points"), [("random", 20, 20), ("tpe", 22, 22), ("random", 30, 24)])
def test_no_point_is_trained_twice(runner, method, trials, points):
    run = runner.train(searched(runner, method=method, trials=trials))
    tried = [(row["optimizer.lr"], row["optimizer.momentum"], row["seed"]) for row in run.trials]
    assert len(tried) == len(set(tried)) == points == run.summary["sweep"]["trials"]


def test_a_sweep_goes_on_after_its_time_and_with_more_trials(runner):
    config = searched(runner, trials=12)
    whole = runner.train(config)
    cut = runner.train(config, "sweep.max_seconds=0", "sweep.trials=8", out="cut")
    assert cut.trials == whole.trials[:4]
    assert runner.train(config, "sweep.trials=8", out="cut", resume=True).trials == whole.trials[:8]
    assert runner.train(config, out="cut", resume=True).trials == whole.trials
    assert cut.model_bytes == whole.model_bytes
    assert "can only be raised" in runner.error(*runner.training(config, "sweep.trials=8", out="cut"), "--resume")


def test_fine_tuning_takes_the_effort_of_its_starting_weights(runner):
    config = {"data": {"train": write_table(runner, **waves(100)), "target": "y"}, "train": {"epochs": 1}}
    for effort in ("quick", "normal"):
        earlier = runner.train(config | {"effort": effort})
        assert runner.train(config, f"train.init_from={earlier.folder}").config["model"] == earlier.config["model"]
