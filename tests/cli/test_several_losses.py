"""A list of losses, from the config to the exported graph. test_parity.py has PyTorch's results."""

import csv
import io
import json

import lamina
import numpy as np
import onnxruntime
import pytest
import samples
import yaml
from mpi import needs_mpi
from support import CONFIGS, read_csv

CONFIG = """\
data: {train: listings.csv, target: [price, sold], test: 0.2}
model:
  - {type: Linear, units: 16}
  - {type: Tanh, name: code}
  - {type: Linear, name: value, from: code}
  - {type: Linear, name: chance, from: code}
loss:
  - {type: MSE, output: value, target: price}
  - {type: CrossEntropy, output: chance, target: sold, weight: 0.5}
optimizer: {type: Adam, lr: 0.02}
schedule: Constant
train: {epochs: 8, batch_size: 32}
"""
HEADER = ["prediction_price", "prediction_sold", "p_sold_no", "p_sold_yes"]


@pytest.fixture
def listings(runner):
    """Each fifth row lacks its price, and each seventh of the others whether it was sold."""
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 400)).round(3)
    rows = np.arange(400)
    price = np.where(rows % 5 == 0, "", (1000 + 50 * (a + b) + random.normal(size=400)).round(1).astype(str))
    sold = np.where((rows % 7 == 0) & (rows % 5 != 0), "", np.where(c + random.normal(size=400) / 3 > 0, "yes", "no"))
    columns = {"a": a, "b": b, "c": c, "price": price, "sold": sold}
    samples.write_csv(runner.folder / "listings.csv", columns)
    return runner.write("listings.yaml", CONFIG), columns


def predictions(runner, run):
    rows = list(csv.DictReader(io.StringIO(runner("predict", "--model", run.folder, "--input", "listings.csv").stdout)))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def test_each_target_is_scored_on_the_rows_that_have_it(runner, device, listings):
    config, columns = listings
    run = runner.train(config, device=device)
    predicted = predictions(runner, run)
    assert list(predicted) == HEADER
    scores = runner.json("evaluate", "--model", run.folder, "--input", "listings.csv")
    priced, decided = columns["price"] != "", columns["sold"] != ""
    errors = predicted["prediction_price"][priced].astype(float) - columns["price"][priced].astype(float)
    chance = predicted["p_sold_yes"][decided].astype(float)
    log_loss = -np.log(np.where(columns["sold"][decided] == "yes", chance, 1 - chance)).mean()
    price, sold = scores["targets"]["price"], scores["targets"]["sold"]
    assert (price["rows"], sold["rows"]) == (priced.sum(), decided.sum())
    assert price["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert sold["log_loss"] == pytest.approx(log_loss, rel=1e-3)
    assert sold["accuracy"] == pytest.approx(np.mean((predicted["prediction_sold"] == columns["sold"])[decided]))
    assert run.summary["test"]["targets"]["price"]["r2"] > 0.95
    assert run.summary["test"]["targets"]["sold"]["accuracy"] > 0.8
    assert "sold" in (run.folder / "report.html").read_text()


def test_the_loss_is_the_weighted_sum_of_each_mean(runner, listings):
    run = runner.train(listings[0], "loss.0.normalize_target=None", "loss.0.weight=1e-3", "train.precision=fp64")
    for part in ("train", "validation", "test"):
        price, sold = run.summary[part]["targets"].values()
        assert run.summary[part]["loss"] == pytest.approx(1e-3 * price["rmse"] ** 2 + 0.5 * sold["log_loss"])


def test_it_repeats_resumes_and_sweeps(runner, device, listings):
    config = listings[0]
    run = runner.train(config, device=device)
    assert runner.train(run.folder / "config.yaml", device=device).model_bytes == run.model_bytes
    runner.train(config, "train.epochs=3", out="resumed", device=device)
    assert runner.train(config, out="resumed", resume=True, device=device).model_bytes == run.model_bytes
    metric = "validation.targets.price.rmse"
    space = ("sweep.space={loss.1.weight: [0.1, 3]}", f"sweep.metric={metric}", "train.precision=fp64")
    for trial in runner.train(config, *space, device=device).trials:
        alone = runner.train(config, f"loss.1.weight={trial['loss.1.weight']}", space[-1], device=device)
        expected = alone.summary["validation"]["targets"]["price"]["rmse"]
        assert float(trial[metric]) == pytest.approx(expected)


def test_folds_give_an_ensemble_and_each_target_out_of_fold(runner, listings):
    run = runner.train(listings[0], "sweep={folds: 3, ensemble: 2, space: {optimizer.lr: [0.01, 0.02]}}")
    assert list(predictions(runner, run)) == HEADER
    assert set(HEADER) < set(read_csv(run.folder / "out_of_fold.csv")[0])


def test_onnx_and_python_predict_alike(runner, listings):
    config, columns = listings
    run = runner.train(config)
    predicted = predictions(runner, run)
    expected = np.column_stack([predicted[name].astype(float) for name in HEADER if name != "prediction_sold"])
    runner("export", "--model", run.folder, "--onnx", "model.onnx")
    session = onnxruntime.InferenceSession(runner.folder / "model.onnx", providers=["CPUExecutionProvider"])
    (port,) = session.get_inputs()
    feed = samples.matrix(columns).astype(np.float64 if "double" in port.type else np.float32)
    outputs = session.run(["values_price", "probabilities_sold"], {port.name: feed})
    np.testing.assert_allclose(np.hstack(outputs), expected, rtol=1e-5, atol=1e-6)
    model = lamina.load(run.folder, device="cpu")
    in_python = model.predict(runner.folder / "listings.csv")
    assert list(in_python) == HEADER
    np.testing.assert_allclose(in_python["p_sold_yes"], expected[:, 2], rtol=1e-5)


@needs_mpi
def test_two_ranks_train_as_one(runner, launcher, listings):
    alone, shared = (
        each.train(listings[0], "train.precision=fp64", out=out) for each, out in [(runner, "one"), (launcher, "two")]
    )
    for name, values in alone.weights.items():
        np.testing.assert_allclose(shared.weights[name], values, atol=1e-9)


def test_check_and_the_report_draw_the_graph(runner, listings):
    drawn = ["o", "o", "o", "├─o", "o │", "│ o", "o"]
    lines = runner("check", "--config", listings[0]).stdout.splitlines()
    start = next(place for place, line in enumerate(lines) if line.startswith("graph"))
    assert [line[:5].rstrip() for line in lines[start + 1 : start + 8]] == drawn
    assert [layer["from"] for layer in runner.json("check", "--config", listings[0])["layers"]] == [
        ["input"],
        ["0"],
        ["code"],
        ["code"],
    ]
    assert lines[start + 4] in (runner.train(listings[0]).folder / "report.html").read_text()
    assert "graph" not in runner("check", "--config", CONFIGS / "mlp.yaml").stdout


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("output: value", "output: valeu", 8, "Did you mean 'value'"),
        ("from: code}\nloss", "from: code}\n  - ReLU\nloss", 7, "No layer and no loss uses"),
        ("name: value, from: code", "name: value, from: chance", 5, "does not end before this layer"),
        ("name: value,", "name: value, units: 3,", 8, "3"),
        ("[price, sold]", "[price, sold, c]", 1, "No loss takes"),
        ("target: price}", "target: c}", 8, "not in data.target"),
        ("weight: 0.5", "weight: -1", 9, "weight"),
        ("CrossEntropy, output: chance, target: sold", "CrossEntropy, output: chance, target: price", 9, "as values"),
        ("CrossEntropy, output: chance, target: sold", "Tweedie, output: chance, target: price", 9, "scales them"),
        ("MSE, output: value", "CrossEntropy, output: value", 8, "holds fractions"),
        ("test: 0.2", "task: regression", 1, "task"),
    ],
)
def test_a_mistake_is_named_with_its_line(runner, listings, old, new, line, cause):
    message = runner.error("check", "--config", runner.write("wrong.yaml", CONFIG.replace(old, new)))
    assert f"wrong.yaml:{line}:" in message
    assert cause in message


def test_a_loss_that_learns_nothing_does_not_predict(runner, listings):
    losses = "loss=[{type: MSE, output: value, weight: 0}, {type: MAE, output: chance}]"
    assert "its weight is 0" in runner.error(
        "check", "--config", listings[0], "--set=data.target=price", "--set", losses
    )


def test_fine_tuning_renews_only_the_head_that_has_changed(runner, listings):
    config, columns = listings
    base = runner.train(config)
    still = (f"train.init_from={base.folder}", "optimizer.lr=0", "train.epochs=1")

    def renewed(run):
        return {name.split(".")[0] for name, old in base.weights.items() if not np.array_equal(run.weights[name], old)}

    swapped = "loss=[{type: CrossEntropy, output: chance, target: sold}, {type: MSE, output: value, target: price}]"
    assert renewed(runner.train(config, *still, swapped)) == set()
    samples.write_csv(
        runner.folder / "more.csv", {name: cells[:200] for name, cells in columns.items()} | {"cost": range(200)}
    )
    other = ("data.train=more.csv", "data.features=[a, b, c]")
    assert renewed(runner.train(config, *still, *other, "data.target=[cost, sold]", "loss.0.target=cost")) == {"value"}
    run = runner.train(
        config, *still, *other, "data.target=[price, cost]", "loss.1={type: MSE, output: chance, target: cost}"
    )
    assert renewed(run) == {"chance"}
    assert np.array_equal(predictions(runner, run)["prediction_price"], predictions(runner, base)["prediction_price"])


def test_compare_lists_the_metrics_of_each_target(runner, listings):
    runs = [runner.train(listings[0], f"loss.1.weight={weight}") for weight in (0.1, 2)]
    for run, shown in zip(runs, runner.json("compare", *(run.folder for run in runs))["runs"], strict=True):
        assert shown["metrics"]["targets.price.rmse"] == run.summary["test"]["targets"]["price"]["rmse"]


def test_the_sample_learns_both_tasks(runner):
    targets = runner.train(CONFIGS / "two_heads.yaml").summary["test"]["targets"]
    assert list(targets) == yaml.safe_load((CONFIGS / "two_heads.yaml").read_text())["data"]["target"]
    assert targets["label"]["accuracy"] > 0.96, json.dumps(targets)
    assert min(targets[name]["r2"] for name in ("pixel28", "pixel36")) > 0.7
