"""Automatic forecasts, against series whose future is known and against NumPy."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors import safe_open
from samples import write_csv
from scipy.stats import norm
from series_samples import QUICK, config_of, days, forecast, numbers, predict, seasonal, stacked, wave

BRIEF = "train.epochs=3"


def shops(rows=200, levels=(2, 300, 50_000)):
    return {f"shop {i}": level * seasonal(rows, 7, seed=i) for i, level in enumerate(levels)}


def promotions(rows=300, count=4):
    """Sales are 100, and twice that on a day with a promotion."""
    random = np.random.default_rng(0)
    promo = (random.random((count, rows)) < 0.3).astype(int)
    sales = 100 * (1 + promo) + 2 * random.normal(size=promo.shape)
    return stacked({f"s{i}": values for i, values in enumerate(sales)}, days) | {"promo": promo.ravel()}


def with_rows_to_come(runner, columns, promo):
    """The first shop, and a row without sales for each of `promo`."""
    rows = columns["id"].count(columns["id"][0])
    later = {"id": columns["id"][:1] * (rows + len(promo)), "t": days(rows + len(promo))}
    later |= {"y": [*columns["y"][:rows], *[""] * len(promo)], "promo": [*columns["promo"][:rows], *promo]}
    return write_csv(runner.folder / "later.csv", later)


@pytest.mark.parametrize("scale", [None, "series"])
def test_each_series_is_forecast_at_its_own_size(runner, device, scale):
    run = runner.train(config_of(runner, stacked(shops(), days), window={"scale": scale}), device=device)
    expected = np.outer([2, 300, 50_000], seasonal(207, 7, noise=0)[200:]).ravel()
    np.testing.assert_allclose(numbers(forecast(runner, run, 7, device=device)[0]), expected, rtol=0.05)
    assert run.config["data"]["window"] == {
        "lags": 28,
        "horizon": 1,
        "gaps": "split",
        "season": 7,
        "scale": scale or "window",
    }


@pytest.mark.parametrize("scale", ["window", "series"])
def test_a_forecast_follows_the_units_of_its_input(runner, device, scale):
    y = wave(120)
    run = runner.train(config_of(runner, {"t": np.arange(120), "y": y}, window={"horizon": 3, "scale": scale}), BRIEF)
    expected = numbers(forecast(runner, run, 8)[0])
    for factor in (1e-6, 1e9):
        later = write_csv(runner.folder / "later.csv", {"t": np.arange(120), "y": y * factor})
        rows, _ = predict(runner, run, later, "--steps", 8, device=device)
        np.testing.assert_allclose(numbers(rows) / factor, expected, rtol=1e-5)


def test_a_trend_is_followed_past_the_training_rows(runner):
    t = np.arange(480)
    y = 300 + 0.08 * t + 1e-4 * t**2 + 3 * np.sin(2 * np.pi * t / 12) + 0.2 * np.random.default_rng(0).normal(size=480)
    columns = {"year": 1965 + t // 12, "t": np.datetime64("1965-01") + t, "y": y}
    summary = runner.train(config_of(runner, columns, window={"lags": 12}, test=0.2)).summary
    assert summary["test"]["rmse"] < 0.5 * summary["baseline"]["test"]["last_value"]["rmse"]


def test_only_a_series_that_has_been_below_zero_is_forecast_below_it(runner):
    falling = np.linspace(100, 1, 100) + 0.1 * np.random.default_rng(0).normal(size=100)
    series = {"debt": falling - 5, "flat": np.zeros(100), "stock": falling}
    run = runner.train(config_of(runner, stacked(series), window={"horizon": 5}), BRIEF)
    rows, _ = forecast(runner, run, 10, "--interval", 0.95)
    debt, flat, stock = numbers(rows).reshape(3, 10)
    assert debt[-1] == pytest.approx(-14, abs=1)
    assert (flat.tolist(), stock[-1], numbers(rows, "lower")[10:].min()) == ([0] * 10, 0, 0)


def test_inputs_that_are_known_ahead_move_the_forecast(runner, device):
    columns, promo = promotions(), np.array([1, 0, 0, 1, 1, 0, 1])
    config = config_of(runner, columns, window={"lags": 14, "horizon": 7}, future="promo")
    run = runner.train(config, device=device)
    rows, stderr = predict(runner, run, with_rows_to_come(runner, columns, promo), "--steps", 7, device=device)
    np.testing.assert_allclose(numbers(rows), 100 * (1 + promo), atol=30)
    assert "Warning" not in stderr
    assert "future values of 'promo'" in forecast(runner, run, 1)[1]

    run = runner.train(config, "data.future=null", "train.epochs=1")
    assert "data.future" in predict(runner, run, with_rows_to_come(runner, columns, promo), "--steps", 7)[1]


def test_each_input_has_its_place_in_a_window(runner, device):
    y, past, ahead = wave(43), wave(43, 1), wave(43, 2)
    columns = {"t": days(43), "size": np.full(43, 7.0), "ahead": ahead, "y": y, "past": past}
    keys = {"future": ["ahead", "t"], "static": "size", "normalize": "None", "normalize_target": "None"}
    config = config_of(runner, columns, window={"lags": 3, "horizon": 2}, **keys)
    run = runner.train(config | {"model": ["Linear"], "train": {"epochs": 1, "precision": "fp64"}})
    later = write_csv(runner.folder / "later.csv", columns | {"y": [*y[:41], "", ""]})
    angle = 2 * np.pi * days(43)[41].astype(int) / 7
    inputs = [*np.column_stack([y, past])[38:41].ravel(), *ahead[38:], 7, np.sin(angle), np.cos(angle)]
    rows, _ = predict(runner, run, later, "--steps", 2, device=device)
    np.testing.assert_allclose(numbers(rows), run.weights["0.weight"] @ inputs + run.weights["0.bias"], rtol=1e-9)


def test_the_automatic_choices_are_pinned(runner):
    columns = stacked(shops(850, (5, 9)), days) | {"region": np.repeat(["north", "south"], 850)}
    run = runner.train(config_of(runner, columns, window={"horizon": 3}), "train.epochs=1")
    assert (run.config["data"]["static"], run.config["data"]["future"]) == (["region"], ["t"])
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes


@pytest.mark.parametrize(
    ("y", "season"),
    [
        (seasonal(400, 24, noise=0.1), 24),
        (np.random.default_rng(0).normal(size=600).cumsum() + np.resize([2, 0, -1, 0, -1], 600), 5),
        (np.random.default_rng(1).normal(size=600).cumsum(), 1),
        (np.random.default_rng(2).normal(size=600), 1),
        (0.1 * np.arange(600), 1),
    ],
    ids=["wave", "pattern on a walk", "walk", "noise", "line"],
)
def test_the_season_of_numbered_rows_is_measured(runner, y, season):
    run = runner.train(config_of(runner, {"t": np.arange(len(y)), "y": y}) | QUICK)
    assert run.config["data"]["window"]["season"] == season


def test_the_validation_rows_span_the_horizon(runner):
    def rows(length):
        config = config_of(runner, {"t": np.arange(length), "y": wave(length)}, window={"lags": 4, "horizon": 8})
        run = runner.train(config | QUICK)
        return run.summary["rows"]["train"], run.summary["rows"]["validation"], "too few to hold out" in run.stderr

    assert [rows(200), rows(40), rows(15)] == [(169, 13, False), (21, 1, False), (4, 0, True)]


@pytest.mark.parametrize("part", ["validation", "test"])
def test_nothing_is_chosen_or_fitted_from_held_out_rows(runner, part):
    """The changed rows have another season, sign and size, and in them the region changes too."""
    runs, first = [], {"validation": 120, "test": 240}[part]
    for changed in (False, True):
        is_new = (np.arange(360) >= first) & changed
        series = {name: np.where(is_new, -1e4 * seasonal(360, 17), y) for name, y in shops(360, (2, 300)).items()}
        columns = stacked(series) | {"region": np.concatenate([is_new, 5 + is_new])}
        held_out = {"validation": {"from": 120, "to": 239}, "test": {"from": 240}}
        runs.append(runner.train(config_of(runner, columns, window={"horizon": 4}, **held_out), "train.epochs=1"))

    def preprocessing(run):
        with safe_open(run.folder / "model.safetensors", "numpy") as file:
            return file.metadata()["preprocessing"]

    before, after = runs
    assert (before.config, preprocessing(before)) == (after.config, preprocessing(after))
    assert (before.summary["train"], before.summary["baseline"]["train"]) == (
        after.summary["train"],
        after.summary["baseline"]["train"],
    )
    assert before.summary[part]["mae"] != after.summary[part]["mae"]
    assert (before.model_bytes == after.model_bytes) == (part == "test")


def test_a_row_is_predicted_as_if_the_file_ended_before_it(runner):
    y = wave(90)
    run = runner.train(config_of(runner, {"t": np.arange(90), "y": y}, window={"lags": 9, "season": 19}), BRIEF)
    by_row = numbers(predict(runner, run, run.config["data"]["train"])[0])
    for end in (9, 25, 70):
        before = write_csv(runner.folder / "before.csv", {"t": np.arange(end), "y": y[:end]})
        assert numbers(predict(runner, run, before, "--steps", 1)[0])[0] == pytest.approx(by_row[end], rel=1e-6)


def test_mase_and_the_closed_loop_cover_all_series_and_steps(runner):
    series = shops(150)
    config = config_of(runner, stacked(series), window={"horizon": 2, "season": 7}, test={"from": 135})
    run = runner.train(config, BRIEF)
    y = np.array(list(series.values()))
    past, truth = y[:, :135], y[:, 135:]
    scales = np.abs(past[:, 7:] - past[:, :-7]).mean(axis=1, keepdims=True)
    before = write_csv(runner.folder / "before.csv", stacked(dict(zip(series, past, strict=True))))
    closed = numbers(predict(runner, run, before, "--steps", 15)[0]).reshape(3, 15)
    loop = run.summary["test"]["closed_loop"]
    assert (loop["series"], loop["steps"], loop["rows"]) == (3, 15, 45)
    assert loop["mase"] == pytest.approx(np.mean(np.abs(closed - truth) / scales), rel=1e-5)

    rows, _ = predict(runner, run, config["data"]["train"])
    errors = [
        numbers(rows, f"prediction_t{i + 1}").reshape(3, 150)[:, 135:149] - y[:, 135 + i : 149 + i] for i in (0, 1)
    ]
    assert run.summary["test"]["mase"] == pytest.approx(np.mean(np.abs(errors) / scales), rel=1e-5)
    naive = [y[:, 128 + i : 142 + i] - y[:, 135 + i : 149 + i] for i in (0, 1)]
    assert run.summary["baseline"]["test"]["seasonal"]["mase"] == pytest.approx(np.mean(np.abs(naive) / scales))
    report = (run.folder / "report.html").read_text()
    assert [text for text in (*series, "80% interval", "seasonal naive", "test mase") if text not in report] == []


def test_the_linear_baseline_of_each_step_is_least_squares(runner):
    series = {"a": wave(70), "b": wave(50, 1)}
    run = runner.train(config_of(runner, stacked(series), window={"lags": 6, "horizon": 5}, validation=0) | QUICK)
    windows = np.vstack([np.lib.stride_tricks.sliding_window_view(y, 11) for y in series.values()])
    terms = np.column_stack([np.ones(len(windows)), windows[:, 5::-1]])
    for step in range(5):
        errors = [np.linalg.lstsq(terms[:, :count], windows[:, 6 + step], rcond=None)[1][0] for count in range(1, 8)]
        best = errors[np.argmin(len(windows) * np.log(errors) + 2 * np.arange(7))]
        own = run.summary["baseline"]["train"]["linear"]["targets"][f"y_t{step + 1}"]
        assert own["rmse"] == pytest.approx(np.sqrt(best / len(windows)))


def test_a_model_that_loses_to_a_baseline_says_so(runner):
    config = config_of(runner, stacked(shops(), days))
    run = runner.train(config | QUICK)
    assert "loses to a baseline" in run.stderr
    assert "loses to a baseline" in (run.folder / "report.html").read_text()
    assert "loses to a baseline" not in runner.train(config).stderr


@pytest.mark.parametrize("loss", [None, "Quantile"])
def test_intervals_cover_a_random_walk_at_every_step(runner, loss):
    """The walk's next values are normal, so the share that a band holds is known without drawing them."""
    walks = 1000 + np.random.default_rng(0).normal(size=(60, 120)).cumsum(axis=1)
    run = runner.train(config_of(runner, stacked(dict(enumerate(walks))), window={"lags": 5}) | {"loss": loss}, BRIEF)
    rows, _ = forecast(runner, run, 100, "--interval", 0.8)
    for names in [("lower", "upper")] + ([("prediction_q0.1", "prediction_q0.9")] if loss else []):
        low, high = (
            (numbers(rows, name).reshape(60, 100) - walks[:, -1:]) / np.sqrt(np.arange(1, 101)) for name in names
        )
        covered = (norm.cdf(high) - norm.cdf(low)).mean(axis=0)
        assert covered[[0, 6, 29, 99]] == pytest.approx(0.8, abs=0.08)


def test_intervals_stay_narrow_where_errors_do_not_add_up(runner):
    series = {i: 100 * seasonal(200, 7, seed=i) for i in range(20)}
    run = runner.train(config_of(runner, stacked(series, days), window={"horizon": 7}), BRIEF)
    rows, _ = forecast(runner, run, 28, "--interval", 0.95)
    mean = 100 * seasonal(228, 7, noise=0)[200:]
    low, high = ((numbers(rows, name).reshape(20, 28) - mean) / (0.02 * mean) for name in ("lower", "upper"))
    assert (norm.cdf(high) - norm.cdf(low)).reshape(20, 4, 7).mean(axis=(0, 2)) == pytest.approx(0.95, abs=0.035)
    assert "above 0 and below 1" in runner.error(
        "predict", "--model", run.folder, "--input", "series.csv", "--steps", 1, "--interval", 80
    )


@pytest.mark.parametrize("own", [{}, QUICK], ids=["automatic", "own model"])
def test_a_short_new_or_gappy_series_blocks_no_other(runner, own):
    run = runner.train(config_of(runner, stacked(shops(), days), window={"lags": 21}) | own, BRIEF)
    full = 300 * seasonal(200, 7, noise=0)
    series = {"empty": [""] * 200, "full": full, "gappy": [*full[:195], "", "", *full[197:]]}
    series |= {"new": [""] * 199 + [40], "short": [""] * 185 + list(full[185:])}
    later = write_csv(runner.folder / "later.csv", stacked(series, days))
    rows, stderr = predict(runner, run, later, "--steps", 2, "--interval", 0.8)
    empty, whole, gappy, new, short = numbers(rows).reshape(5, 2)
    assert [row["t"] for row in rows[2:]] == ["2024-07-19", "2024-07-20"] * 4
    assert np.isnan(empty).all()
    assert gappy == pytest.approx(whole, rel=1e-5)
    assert new == pytest.approx(40)
    assert short == pytest.approx(300 * seasonal(202, 7, noise=0)[200:], rel=1e-3)
    assert [name for name in series if f"'{name}'" not in stderr] == ["full"]


def test_folds_are_a_backtest(runner):
    config = config_of(runner, stacked(shops(120), days), window={"horizon": 7}) | {"train": {"epochs": 1}}
    run = runner.train(config | {"sweep": {"folds": 2, "ensemble": 2, "method": "grid"}})
    assert run.summary["validation"]["mase"] < run.summary["baseline"]["validation"]["last_value"]["mase"]
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes
    assert "backtest" in runner.error(
        *runner.training(config | {"sweep": {"folds": 20, "method": "grid"}}, out="refused")
    )


@pytest.mark.parametrize(
    ("window", "data", "rest"),
    [
        ({"horizon": 9}, {"future": ["promo", "t"]}, {}),
        ({"horizon": 2, "lags": 4, "season": 45}, {"target": ["y", "x"]}, {"loss": "Quantile"}),
        (
            {"horizon": 3, "season": 1},
            {"ignore": "promo"},
            {"sweep": {"space": {"data.window.lags": [5, 9]}, "ensemble": 2}},
        ),
        ({"horizon": 3, "scale": "series"}, {}, {}),
        ({"horizon": 3, "lags": 5}, {"future": "promo"}, QUICK),
    ],
    ids=["automatic", "two targets", "ensemble", "by series", "own model"],
)
def test_onnx_forecasts_alike(runner, window, data, rest):
    columns = promotions(100, 2) | {"x": np.round(wave(200) - 50, 2), "region": np.repeat(["north", "south"], 100)}
    columns["y"] = columns["y"].astype(np.float32).astype(float)
    run = runner.train(config_of(runner, columns, window=window, **data) | rest, BRIEF, "optimizer.lr=0.02")
    path, horizon = runner.folder / "model.onnx", window["horizon"]
    runner("export", "--model", run.folder, "--onnx", path)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = {port: json.loads(text) for port, text in session.get_modelmeta().custom_metadata_map.items()}
    for past in (40, 90):
        length = past + (horizon if "times" in names or "future" in data else 0)
        own = {name: np.array(values[:length]) for name, values in columns.items()}
        own["y"][past:] = np.nan
        types = {"features": np.float32, "categories": str, "times": float}
        feeds = {
            port: np.column_stack([own[name].astype(types[port]) for name in names[port]])
            for port in types.keys() & names
        }
        rows, _ = predict(runner, run, write_csv(runner.folder / "own.csv", own), "--steps", horizon)
        expected = np.column_stack([numbers(rows, name) for name in rows[0] if name.startswith("prediction")])
        np.testing.assert_allclose(session.run(None, feeds)[0], expected, rtol=1e-4, atol=1e-3)
