"""Settings and cells that could be taken for something else, and so must be read rightly or refused."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np
import pytest
import samples

QUICK = {"model": ["Linear"], "train": {"epochs": 1}}
HIDDEN = {"type": "Linear", "units": 4}


def refusal(runner, config, **options):
    return runner.error(*runner.training(config, out="run"), **options)


def test_losses_share_an_output_only_for_the_same_targets(runner):
    config = samples.regression(runner)[0] | {"model": [HIDDEN, "Linear"]}
    runner.train(config | {"loss": [{"type": "MSE"}, {"type": "MAE"}]}, "train.epochs=1")
    config["data"]["target"] = ["y", "c"]
    message = refusal(runner, config | {"loss": [{"type": "MSE", "target": "y"}, {"type": "MSE", "target": "c"}]})
    assert "It scores layer '1' (Linear), as loss.0 (MSE) does, but for other targets" in message


def test_a_group_names_a_layer_of_a_named_block_by_its_position(runner):
    block = {"type": "Residual", "name": "block", "layers": [{"type": "Linear", "name": "inner"}]}
    config = samples.regression(runner)[0] | {"model": [HIDDEN, block, "Linear"]}

    def weight(*layers):
        groups = [{"layers": [layer], "lr_scale": 0.1} for layer in layers]
        optimizer = {"type": "Adam", "lr": 0.01} | ({"groups": groups} if groups else {})
        return runner.train(config | {"optimizer": optimizer}, "train.epochs=1").weights["block.layers.inner.weight"]

    by_name = weight("block.layers.inner")
    assert not np.array_equal(by_name, weight())
    for path in ("1.layers.0", "block.layers.0", "1"):
        assert np.array_equal(weight(path), by_name)


def test_a_swept_calibrate_is_refused(runner):
    config = samples.classification(runner)[0] | {"sweep": {"space": {"calibrate": [False, True]}}}
    assert "'calibrate' cannot be swept" in refusal(runner, config)


def test_a_columns_layer_finds_columns_as_the_data_section_does(runner):
    runner.write("rows.csv", "Sale price,2021,z,y\n" + "".join(f"{i % 7},{i % 5},{i % 3},{i / 9}\n" for i in range(60)))

    def config(*names):
        model = [{"type": "Columns", "names": names}, "Linear"]
        return QUICK | {"data": {"train": "rows.csv", "target": "y"}, "model": model}

    exact, loose = runner.train(config("Sale price", "2021")), runner.train(config("sale_price", 2021))
    assert np.array_equal(exact.weights["1.weight"], loose.weights["1.weight"])
    assert "There is no column 'cost' in the data" in refusal(runner, config("cost"))


def test_a_streamed_target_of_dates_is_told_how_to_become_classes(runner):
    runner.write("rows.csv", "x,y\n" + "".join(f"{i % 97},2024-01-0{i % 3 + 1}\n" for i in range(200_000)))
    runner.environment["LAMINA_CACHE"] = str(runner.folder)
    data = {"train": "rows.csv", "target": "y", "task": "classification", "memory": "2MB"}
    assert "where a category is needed. List it in data.categorical" in refusal(runner, QUICK | {"data": data})


@pytest.mark.parametrize("name", ["day_of_year", "doy"])
def test_a_day_of_the_year_is_refused_for_that_reason(runner, name):
    runner.write("rows.csv", f"year,{name},y\n" + "".join(f"2023,{i + 1},{i % 7}\n" for i in range(200)))
    data = {"train": "rows.csv", "target": "y", "time": ["year", name], "window": {"horizon": 1}}
    assert "a day of the year is not read" in refusal(runner, QUICK | {"data": data})


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_sep_line_without_a_delimiter_is_skipped(runner, end):
    rows = ["x;z;y", *(f"{i % 7};{i % 5};{i / 9}" for i in range(60))]
    config = QUICK | {"data": {"train": "rows.csv", "target": "y"}}
    runner.write("rows.csv", end.join(rows))
    plain = runner.train(config)
    runner.write("rows.csv", end.join(["sep=", *rows]))
    assert np.array_equal(runner.train(config).weights["0.weight"], plain.weights["0.weight"])


def series(runner, times):
    runner.write("rows.csv", "time,y\n" + "".join(f"{time},{i % 7 + i / 50}\n" for i, time in enumerate(times)))
    return QUICK | {"data": {"train": "rows.csv", "target": "y", "time": "time", "window": {"horizon": 1, "lags": 2}}}


def times_apart(microseconds, count, year=2024):
    times = (datetime(year, 3, 5, 17) + timedelta(microseconds=microseconds * i) for i in range(count))
    return [time.isoformat(timespec="microseconds") for time in times]


@pytest.mark.parametrize("microseconds", [1, 25, 1001])
def test_the_times_of_a_forecast_are_right_to_the_microsecond(runner, microseconds):
    times = times_apart(microseconds, 120)
    run = runner.train(series(runner, times[:100]))
    output = runner("predict", "--model", run.folder, "--input", "rows.csv", "--steps", 20).stdout
    assert [row["time"] for row in csv.DictReader(io.StringIO(output))] == times[100:]


def test_a_step_that_far_dates_cannot_hold_is_refused(runner):
    assert "Give data.time as plain numbers" in refusal(runner, series(runner, times_apart(25, 100, year=2100)))


@pytest.mark.gpu
def test_lamina_portable_is_never_ignored(runner):
    config = samples.regression(runner)[0]
    message = runner.error(*runner.training(config, out="run", device="cuda"), env={"LAMINA_PORTABLE": "true"})
    assert "LAMINA_PORTABLE is 'true', but must be 0 or 1" in message


@pytest.mark.parametrize("off", ["", "0", "false", "OFF"])
def test_a_switch_is_off_in_its_usual_spellings(runner, off):
    runner.train(samples.regression(runner)[0], "train.epochs=1", env={"LAMINA_MPI": off})
