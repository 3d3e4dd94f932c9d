"""The times that a forecast gives to its rows."""

import calendar
import csv

import pytest


def monthly(day, count, step=1, first_month=1):
    """This day of each month, or the last day of a month that is shorter."""
    months = [(1950 + i // 12, i % 12 + 1) for i in range(first_month - 1, first_month - 1 + count * step, step)]
    return [f"{year}-{month:02}-{min(day, calendar.monthrange(year, month)[1])}" for year, month in months]


def next_times(runner, times):
    table = runner.write("t.csv", "t,y\n" + "".join(f"{time},{i % 7 + 0.5}\n" for i, time in enumerate(times)))
    data = {"train": table, "target": "y", "time": "t", "window": {"horizon": 2}}
    run = runner.train({"data": data, "train": {"epochs": 1}})
    output = runner("predict", "--model", run.folder, "--input", table, "--steps", 3).stdout
    return [row["t"] for row in csv.DictReader(output.splitlines())]


@pytest.mark.parametrize(
    "times",
    [monthly(28, 101), monthly(30, 103), monthly(30, 101), monthly(31, 101), monthly(28, 77, step=12, first_month=2)],
    ids=["28th after February", "30th after April", "30th after February", "month ends", "28 February in a leap year"],
)
def test_a_series_keeps_its_day_after_a_month_that_ends_on_it(runner, times):
    assert next_times(runner, times[:-3]) == times[-3:]


@pytest.mark.parametrize(("first", "step"), [(1_700_000_000_000_000, 1), (1_700_000_000_000, 1 / 64)])
def test_times_of_many_digits_keep_them(runner, first, step):
    times = [first + step * i for i in range(103)]
    assert [float(time) for time in next_times(runner, times[:-3])] == times[-3:]
