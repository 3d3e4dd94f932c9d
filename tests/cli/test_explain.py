"""`explain`, held to Shapley values that the tests enumerate from predictions of mixed raw rows."""

import itertools
import math

import lamina
import numpy as np
import pandas as pd
import pytest
import samples
from support import CONFIGS

NETWORK = {
    "model": [{"type": "Linear", "units": 32}, "Tanh", "Linear"],
    "optimizer": {"type": "Adam", "lr": 0.02},
    "train": {"epochs": 20, "batch_size": 64},
}


def table(seed, rows, numbers=6):
    """Numbers with gaps and interactions, a category and a date. The last number is noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, numbers)).round(3)
    frame = pd.DataFrame(x, columns=[f"x{i}" for i in range(numbers - 1)] + ["noise"])
    frame["town"] = random.choice(["Ash", "Elm", "Oak"], rows)
    days = random.integers(0, 300, rows)
    frame["day"] = (np.datetime64("2024-01-01") + days).astype(str)
    frame["y"] = 2 * x[:, 0] + x[:, 1] * x[:, 2] + x[:, 1:-1].sum(1) / 2 + (frame.town == "Elm") + days / 150
    frame.loc[::17, "x1"] = np.nan
    return frame


def train(frame, config=NETWORK, **settings):
    return lamina.train(config, train=frame, settings={"data.target": "y"} | settings, device="cpu", n_jobs=1)


def enumerated(model, rows, background, output="prediction"):
    """[row][base and columns], from the mean prediction of every coalition."""
    names, count = list(model.inputs), len(model.inputs)
    coalitions = np.array(list(itertools.product([False, True], repeat=count)))
    usual = background[names].iloc[np.tile(np.arange(len(background)), len(coalitions))].reset_index(drop=True)
    result = []
    for _, row in rows.iterrows():
        mixed = usual.copy()
        for name, is_own in zip(names, coalitions.repeat(len(background), axis=0).T, strict=True):
            mixed.loc[is_own, name] = row[name]
        worth = model.predict(mixed)[output].to_numpy().reshape(len(coalitions), -1).mean(1)
        weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
        gains = [(worth[has] - worth[~has]) @ weights[coalitions[~has].sum(1)] for has in coalitions.T]
        result.append([worth[0], *gains])
    return np.array(result)


def test_a_small_job_is_exact_for_an_ensemble_on_raw_columns():
    model = train(table(0, 600, 4), sweep={"folds": 2, "ensemble": 2})
    rows, background = table(1, 3, 4), table(2, 30, 4)
    values = model.explain(rows, rows=True, background=background)
    assert list(values) == ["base", "x0", "x1", "x2", "noise", "town", "day"]
    assert values.to_numpy() == pytest.approx(enumerated(model, rows, background), abs=1e-5)


def test_sampled_values_of_eight_columns_are_within_a_hundredth_of_the_spread():
    model, rows = train(table(0, 1500)), table(1, 150)
    values, predictions = model.explain(rows, rows=True), model.predict(rows).prediction
    error = np.abs(values[:6].to_numpy() - enumerated(model, rows[:6], rows)).max()
    assert 1e-5 < error < 0.01 * predictions.std()
    assert values.sum(axis=1).to_numpy() == pytest.approx(predictions, abs=1e-5)


def test_a_linear_model_of_many_columns_is_exact_against_a_large_background():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.lognormal(size=(400, 20))).add_prefix("x")
    config = NETWORK | {"model": ["Linear"]}
    model = train(frame.assign(y=frame @ random.normal(size=20)), config, **{"train.precision": "fp64"})
    means = frame.mean().to_frame().T
    base = model.predict(means).prediction[0]
    slopes = model.predict(pd.DataFrame(means.to_numpy() + np.eye(20), columns=frame.columns)).prediction - base
    values = model.explain(frame, rows=True)
    assert values.pop("base").to_numpy() == pytest.approx(base, abs=1e-9)
    assert values.to_numpy() == pytest.approx(((frame - frame.mean()) * slopes.to_numpy()).to_numpy(), abs=1e-9)


def test_the_statistics_of_pairs_of_categories_are_looked_up_for_each_mixture():
    random = np.random.default_rng(0)
    codes = random.integers(0, 24, (2, 3000))
    frame = pd.DataFrame({"user": [f"u{i}" for i in codes[0]], "item": [f"i{i}" for i in codes[1]]})
    frame = frame.assign(x=random.normal(size=3000), y=random.normal(size=(24, 24))[tuple(codes)])
    model = train(frame, {"model": {"width": 16, "members": 1}, "train": {"epochs": 3}})
    values = model.explain(frame[:4], rows=True, background=frame[4:40])
    assert values.to_numpy() == pytest.approx(enumerated(model, frame[:4], frame[4:40]), abs=1e-5)
    assert values[["user", "item"]].abs().to_numpy().max() > 0.2


def test_the_report_does_not_credit_noise_with_the_statistics_of_a_pair():
    random = np.random.default_rng(0)
    codes = random.integers(0, 24, (2, 4000))
    frame = pd.DataFrame({"user": [f"u{i}" for i in codes[0]], "noise": [f"n{i}" for i in codes[1]]})
    frame = frame.assign(weak=random.normal(size=4000))
    frame["y"] = random.normal(size=24)[codes[0]] + frame.weak / 8 + random.normal(size=4000) / 4
    report = train(frame, {"model": {"width": 16, "members": 1}, "train": {"epochs": 5}}).report
    assert report.index(">user</span>") < report.index(">weak</span>") < report.index(">noise</span>")


def test_a_classifier_is_explained_in_its_positive_predicted_or_named_class():
    frame = table(0, 300)
    three = frame.assign(y=np.digitize(frame.y, [0, 2.5]))
    model, rows = train(three), three[:80]
    predicted = model.predict(rows)
    largest = predicted[["p_0", "p_1", "p_2"]].max(axis=1)
    assert model.explain(rows, rows=True, orders=8).sum(axis=1).to_numpy() == pytest.approx(largest, abs=1e-5)
    assert model.explain(rows, rows=True, orders=8, of=2).sum(axis=1).to_numpy() == pytest.approx(
        predicted.p_2, abs=1e-5
    )
    model = train(frame.assign(y=np.where(frame.y > 3, "high", "low")), **{"data.positive": "high"})
    values = model.explain(rows, rows=True, orders=8)
    assert values.sum(axis=1).to_numpy() == pytest.approx(model.predict(rows).p_high, abs=1e-5)


@pytest.mark.parametrize(("task", "metric"), [("regression", "rmse"), ("classification", "log_loss")])
def test_importance_is_the_rise_in_error_when_a_raw_column_is_shuffled(task, metric):
    frames = [table(seed, 2000) for seed in range(2)]
    frame, rows = (each if task == "regression" else each.assign(y=each.y > 1) for each in frames)
    model = train(frame)
    result = model.explain(rows)
    assert (result["metric"], result["error"]) == (metric, pytest.approx(model.evaluate(rows)[metric]))
    assert (next(iter(result["importance"])), list(result["importance"])[-1]) == ("x0", "noise")
    random = np.random.default_rng(0)
    for name in ("x0", "town", "day"):
        errors = [model.evaluate(rows.assign(**{name: random.permutation(rows[name])}))[metric] for _ in range(10)]
        assert result["importance"][name] == pytest.approx(np.mean(errors) - result["error"], abs=2 * np.std(errors))
        assert 0.2 < result["spread"][name] / np.std(errors) < 3
    assert model.report.index(">x0</span>") < model.report.index(">noise</span>")


def test_the_command_gives_what_python_does(runner, device):
    frame = table(0, 100, 4).rename(columns={"x0": "base"})
    frame.assign(id=[f"row {i}" for i in range(100)]).to_csv(runner.folder / "rows.csv", index=False)
    run = runner.train(NETWORK | {"data": {"train": "rows.csv", "target": "y"}})
    model = lamina.load(run.folder, device="cpu", n_jobs=1)
    command = ["explain", "--model", run.folder, "--input", "rows.csv", "--device", device]
    assert runner.json(*command)["importance"] == pytest.approx(model.explain(frame)["importance"], abs=1e-4)
    assert runner(*command).stdout.splitlines()[3].startswith("base ")
    runner(*command, "--rows", "--keep", "id", "--output", "values.csv")
    values = pd.read_csv(runner.folder / "values.csv", index_col="id")
    assert list(values)[:3] == ["base", "input_base", "x1"]
    assert values.to_numpy() == pytest.approx(model.explain(frame, rows=True).to_numpy(), abs=1e-4)


def test_what_cannot_be_explained_is_refused(runner):
    run = runner.train(samples.classification(runner)[0])
    explain = ["explain", "--model", run.folder, "--input"]
    one = runner.write("one.csv", "a,b,c\n1,2,0\n")
    assert "no column 'label', which holds the target" in runner.error(*explain, one)
    assert "with --background" in runner.error(*explain, one, "--rows")
    assert len(runner(*explain, one, "--rows", "--background", "labels.csv").stdout.splitlines()) == 2
    assert "Did you mean 'dog'" in runner.error(*explain, "labels.csv", "--rows", "--of", "dogg")
    assert "--output needs --rows" in runner.error(*explain, "labels.csv", "--output", "out.csv")
    assert "which this command reads" in runner.error(
        *explain, one, "--rows", "--background", "labels.csv", "--output", "labels.csv"
    )
    series = runner.train(CONFIGS / "sunspots.yaml", "train.epochs=1")
    assert "plain table" in runner.error("explain", "--model", series.folder, "--input", CONFIGS / "data/sunspots.csv")
