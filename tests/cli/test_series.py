"""Time series: windows, splits, baselines and forecasts, against NumPy."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from samples import write_csv
from series_samples import numbers, predict, wave
from support import CONFIGS

SUNSPOTS = CONFIGS / "data" / "sunspots.csv"


def linear_config(runner, columns, name="series.csv", **data):
    """One Linear layer on unscaled numbers, which NumPy can repeat."""
    data = {"train": write_csv(runner.folder / name, columns), "target": "y", "time": "t", "window": {"lags": 3}} | data
    return {
        "data": {"normalize": "None", "normalize_target": "None"} | data,
        "model": ["Linear"],
        "loss": "MSE",
        "optimizer": {"type": "Adam", "lr": 1e-3},
        "train": {"epochs": 2, "batch_size": 8, "precision": "fp64"},
    }


def apply(run, window):
    return run.weights["0.weight"] @ np.ravel(window) + run.weights["0.bias"]


def test_windows_hold_past_rows_of_one_series(runner, device):
    y, x = np.concatenate([wave(30), wave(30, 1) + 100]), wave(60, 2)
    order = np.random.default_rng(0).permutation(60)
    columns = {"x": x, "shop": np.repeat(["a", "b"], 30), "t": np.tile(np.arange(30), 2), "y": y}
    shuffled = {name: values[order] for name, values in columns.items()}
    config = linear_config(runner, shuffled, group="shop", window={"lags": 3, "horizon": 2}, validation=0.2, test=0.2)
    run = runner.train(config, device=device)
    assert "were sorted" in run.stderr
    # Of each series' 18, 6 and 6 rows, a window's two targets stay within one part.
    assert run.summary["rows"] == {"train": 2 * 14, "validation": 2 * 5, "test": 2 * 5}

    rows, _ = predict(runner, run, config["data"]["train"], device=device)
    pairs = np.column_stack([y, x])
    expected = np.array([apply(run, pairs[i - 3 : i]) if i % 30 >= 3 else [np.nan] * 2 for i in range(60)])
    assert list(rows[0]) == ["prediction_t1", "prediction_t2"]
    np.testing.assert_allclose(np.column_stack([numbers(rows, name) for name in rows[0]]), expected[order], rtol=1e-12)
    starts = np.array([*range(24, 29), *range(54, 59)])
    for step in range(2):
        rmse = np.sqrt(np.mean((expected[starts, step] - y[starts + step]) ** 2))
        assert run.summary["test"]["targets"][f"y_t{step + 1}"]["rmse"] == pytest.approx(rmse)


def test_nothing_is_learnt_from_later_rows(runner):
    stored = []
    for future in (1, 1000):
        y = wave(80) * np.where(np.arange(80) >= 60, future, 1)
        scaling = {"normalize": "MinMax", "normalize_target": "Standard", "window": {"lags": 4, "horizon": 3}}
        config = linear_config(runner, {"t": np.arange(80), "y": y}, validation=0, test={"from": 60}, **scaling)
        stored.append(runner.train(config).model_bytes)
    assert stored[0] == stored[1]


def test_baselines_and_nmse_match_numpy(runner):
    run = runner.train(CONFIGS / "sunspots.yaml", "train.epochs=20")
    assert run.summary["rows"] == {"train": 150, "validation": 80, "test": 20}
    y = np.loadtxt(SUNSPOTS, delimiter=",", skiprows=1)[:, 1]

    def past(rows, order):
        return np.column_stack([np.ones(len(rows)), *(y[rows - lag] for lag in range(1, order + 1))])

    train, test = np.arange(30, 180), np.arange(260, 280)
    fits = [np.linalg.lstsq(past(train, order), y[train], rcond=None) for order in range(31)]
    order = np.argmin([150 * np.log(fit[1][0]) + 2 * len(fit[0]) for fit in fits])
    rows, _ = predict(runner, run, SUNSPOTS)
    baseline = run.summary["baseline"]["test"]
    for metrics, guess in (
        (run.summary["test"], numbers(rows, "prediction")[test]),
        (baseline["last_value"], y[test - 1]),
        (baseline["linear"], past(test, order) @ fits[order][0]),
    ):
        assert metrics["nmse"] == pytest.approx(
            np.sum((guess - y[test]) ** 2) / np.sum((y[:180].mean() - y[test]) ** 2)
        )

    before = write_csv(runner.folder / "before.csv", {"YEAR": np.arange(1700, 1960), "SUNACTIVITY": y[:260]})
    forecast, _ = predict(runner, run, before, "--steps", 20)
    assert [row["YEAR"] for row in forecast] == [str(year) for year in range(1960, 1980)]
    rmse = np.sqrt(np.mean((numbers(forecast, "prediction") - y[test]) ** 2))
    assert run.summary["test"]["closed_loop"]["rmse"] == pytest.approx(rmse)
    assert "closed loop" in (run.folder / "report.html").read_text()
    evaluated = runner.json("evaluate", "--model", run.folder, "--input", before)
    assert (evaluated["rows"], evaluated["rows_without_target"]) == (230, 0)
    assert evaluated["baseline"]["last_value"]["rmse"] == pytest.approx(np.sqrt(np.mean(np.diff(y[29:260]) ** 2)))


def test_sunspots_are_learnt(runner):
    summary = runner.train(CONFIGS / "sunspots.yaml", "train.epochs=2000").summary
    assert summary["validation"]["nmse"] < 0.15 < summary["baseline"]["validation"]["last_value"]["nmse"]


@pytest.mark.parametrize("horizon", [1, 2])
def test_closed_loop_feeds_back_and_takes_given_inputs(runner, device, horizon):
    y, x = wave(40), wave(42, 1)
    config = linear_config(runner, {"t": np.arange(40), "y": y, "x": x[:40]}, window={"lags": 3, "horizon": horizon})
    run = runner.train(config)
    longer = write_csv(runner.folder / "longer.csv", {"t": np.arange(42), "y": [*y, "", ""], "x": x})
    rows, stderr = predict(runner, run, longer, "--steps", 5, device=device)
    history = list(np.column_stack([y, x[:40]]))
    while len(history) < 45:
        for value in apply(run, history[-3:]):
            history.append([value, x[min(len(history), 41)]])
    assert [row["t"] for row in rows] == ["40", "41", "42", "43", "44"]
    np.testing.assert_allclose(numbers(rows, "prediction"), np.array(history)[40:45, 0], rtol=1e-12)
    assert "future values of 'x'" in stderr
    assert "future values" not in predict(runner, run, longer, "--steps", 3)[1]


def test_a_forecast_that_overflows_fails_and_prints_no_rows(runner):
    config = linear_config(runner, {"t": np.arange(60), "y": wave(60)})
    config["model"] = [{"type": "Linear", "init": {"type": "Uniform", "low": 9, "high": 10}}]
    run = runner.train(config)
    result = runner("predict", "--model", run.folder, "--input", config["data"]["train"], "--steps", 400, code=1)
    assert "grows without bound" in result.stderr
    assert result.stdout == ""


def test_each_series_and_target_is_forecast(runner):
    a, b = np.concatenate([wave(20), wave(25, 1)]), wave(45, 2)
    columns = {"id": ["p"] * 20 + ["q"] * 25, "t": [*range(20), *range(25)], "a": a, "b": b}
    config = linear_config(runner, columns, group="id", target=["a", "b"])
    run = runner.train(config)
    rows, _ = predict(runner, run, config["data"]["train"], "--steps", 2)
    assert [(row["id"], row["t"]) for row in rows] == [("p", "20"), ("p", "21"), ("q", "25"), ("q", "26")]
    for row, end in ((rows[0], 20), (rows[2], 45)):
        expected = apply(run, np.column_stack([a, b])[end - 3 : end])
        np.testing.assert_allclose([float(row["prediction_a"]), float(row["prediction_b"])], expected)


def test_quantiles_feed_back_their_median(runner):
    y = wave(40)
    config = linear_config(runner, {"t": np.arange(40), "y": y})
    config["model"] = [{"type": "Linear", "init": {"type": "Uniform", "low": 0.3, "high": 0.4}}]
    run = runner.train(config | {"loss": {"type": "Quantile", "quantiles": [0.1, 0.5, 0.9]}})
    rows, _ = predict(runner, run, config["data"]["train"], "--steps", 2)
    second = apply(run, [*y[-2:], float(rows[0]["prediction_q0.5"])])
    first, later = (np.array([float(row[f"prediction_q{q}"]) for q in (0.1, 0.5, 0.9)]) for row in rows)
    assert later[1] == pytest.approx(second[1])
    # The others keep their distances from the median, times the growth of the errors.
    growth = (later - later[1])[::2] / (first - first[1])[::2]
    assert growth.min() >= 1 - 1e-9


@pytest.mark.parametrize(
    "times",
    [
        np.arange("2021-01", "2024-04", dtype="datetime64[M]").astype("datetime64[D]"),
        np.arange("2021-01", "2024-05", dtype="datetime64[M]").astype("datetime64[D]") - 1,
        np.arange("1950", "1990", dtype="datetime64[Y]").astype("datetime64[D]"),
        np.busday_offset("2024-01-01", np.arange(42)),
        np.datetime64("1969-11-05") + 7 * np.arange(40),
        np.datetime64("2024-02-28T14:00:00") + 900 * np.arange(41),
    ],
    ids=["months", "month ends", "years", "weekdays", "weeks", "quarter hours"],
)
def test_dates_continue(runner, times):
    texts = [str(time).replace("T", " ") for time in times]
    config = linear_config(runner, {"t": texts[:-3], "y": wave(len(texts) - 3)})
    run = runner.train(config)
    assert "gap" not in run.stderr
    assert [row["t"] for row in predict(runner, run, config["data"]["train"], "--steps", 3)[0]] == texts[-3:]


def test_gaps_and_repeats_are_reported(runner):
    config = linear_config(runner, {"t": [*range(20), 19, *range(25, 45)], "y": wave(41)}, validation=0)
    run = runner.train(config)
    assert "series.csv:22: Column 't' repeats the time 19" in run.stderr
    assert "series.csv:23: Column 't' goes from 19 to 25" in run.stderr
    assert run.summary["rows"]["train"] == 2 * 17
    assert runner.train(config, "data.window.gaps=ignore").summary["rows"]["train"] == 37


def test_a_constant_series_has_no_nmse(runner):
    config = linear_config(runner, {"t": np.arange(30), "y": [4] * 30}, normalize="MinMax", normalize_target="Standard")
    summary = runner.train(config).summary
    assert summary["validation"]["nmse"] is None
    assert summary["baseline"]["validation"]["linear"]["rmse"] == 0


def test_a_run_repeats_from_its_config_and_its_own_test_file(runner):
    later = write_csv(runner.folder / "later.csv", {"y": wave(10), "t": np.arange(50, 60)})
    data = {"train": write_csv(runner.folder / "a.csv", {"t": np.arange(50), "y": wave(50)}), "test": later}
    run = runner.train({"data": data | {"target": "y", "time": "t", "window": {"lags": 4}}, "train": {"epochs": 2}})
    assert run.summary["rows"]["test"] == 6
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes


def test_mistakes_are_explained(runner):
    config = linear_config(runner, {"t": np.arange(30), "y": wave(30)})
    twice = write_csv(runner.folder / "twice.csv", {"t": np.tile(np.arange(15), 2), "y": wave(30)})
    for setting, cause in {
        "data.time=null": "needs data.time",
        "data.window.lags=40": "No window fits its training rows",
        "data.window.lag=3": "Did you mean 'lags'",
        "data.task=classification": "its task is regression",
        "data.future=y": "already in data.target",
        "data.static=t": "cannot be in data.static",
        f"data.train={twice}": "data.group",
    }.items():
        assert cause in runner.error(*runner.training(config, setting, out="refused"))

    run = runner.train(config)
    short = write_csv(runner.folder / "short.csv", {"t": [1, 2, 3, 7, 8], "y": wave(5)})
    command = ["predict", "--model", run.folder, "--input", short]
    assert "needs --steps" in runner.error(*command, "--interval", 0.8)
    assert "whole number" in runner.error(*command, "--steps", "2.5")
    with safe_open(run.folder / "model.safetensors", "numpy") as file:
        assert json.loads(file.metadata()["preprocessing"])["source"] == "series"
    table = runner.train(config, "data.window=null", "data.features=[t]")
    assert "data.window" in runner.error("predict", "--model", table.folder, "--input", short, "--steps", 1)


def test_a_sweep_over_lags_and_folds_gives_an_ensemble_that_forecasts(runner):
    config = linear_config(runner, {"t": np.arange(80), "y": wave(80)}, test=0.2)
    sweep = {"space": {"data.window.lags": [2, 5]}, "folds": 2, "ensemble": 2, "metric": "validation.nmse"}
    run = runner.train(config | {"sweep": sweep})
    assert run.summary["baseline"]["validation"]["last_value"]["nmse"] > 0
    rows, _ = predict(runner, run, config["data"]["train"])
    assert np.isnan(numbers(rows, "prediction")).sum() == 5
    before = write_csv(runner.folder / "before.csv", {"t": np.arange(79), "y": wave(80)[:79]})
    forecast, _ = predict(runner, run, before, "--steps", 3)
    assert float(forecast[0]["prediction"]) == pytest.approx(float(rows[79]["prediction"]))
