"""The times of a series as people write them, against Python's own calendar."""

import calendar
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest
from samples import write_csv
from series_samples import QUICK, config_of, days, forecast, numbers, predict, wave

ROWS = 120


def every(start, **step):
    return [start + timedelta(**step) * i for i in range(ROWS + 3)]


def months(year, step=1):
    return [date(year + i // 12, i % 12 + 1, 1) for i in range(0, step * (ROWS + 3), step)]


def written(times, form):
    return [time.strftime(form) for time in times]


def quarters(form):
    return [form.format(y=day.year, short=day.year % 100, q=day.month // 3 + 1) for day in months(1990, 3)]


def berlin(instant):
    """Summer time began on 31 March 2024 and ended on 27 October, at 1:00 UTC."""
    summer = datetime(2024, 3, 31, 1, tzinfo=UTC) <= instant < datetime(2024, 10, 27, 1, tzinfo=UTC)
    return timezone(timedelta(hours=2 if summer else 1))


DAYS = every(date(2023, 9, 3), days=1)
WEEKS = every(date(2018, 9, 17), weeks=1)
HOURS = every(datetime(2024, 1, 10, tzinfo=timezone(timedelta(hours=5, minutes=30))), hours=1)
DAY_FORMS = [
    "%Y%m%d",
    "%y%m%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%y-%m-%d",
    "%d.%m.%Y",
    "%B %-d, %Y",
    "%a %d %b %Y",
    "%-m/%-d/%Y",
]
MONTH_FORMS = ["%Y%m", "%YM%m", "%Y %b", "%b-%y", "%m/%Y", "%Y-%m", "%B %Y", "%Y-%m-%d 00:00:00+01:00", "%Y年%-m月"]
HOUR_FORMS = ["%Y%m%d%H", "%Y%m%dT%H%M%S%z", "%Y-%m-%dT%H:%M:%S.000Z", "%m/%d/%Y %-I:%M %p"]
FORMS = (
    {form: written(DAYS, form) for form in DAY_FORMS}
    | {form: written(months(2005), form) for form in MONTH_FORMS}
    | {form: written(WEEKS, form) for form in ("%G-W%V", "%G%V", "Week %V %G")}
    | {form: written(HOURS, form) for form in HOUR_FORMS}
    | {form: quarters(form) for form in ("{y}-Q{q}", "{y}Q{q}", "Q{q} {y}", "{q}Q{short:02}", "{y}{q}")}
    | {
        "31DEC2023": [text.upper() for text in written(DAYS, "%d%b%Y")],
        "two digits across 1969": written(months(1962), "%b %y"),
        "two digits across 2000": written(months(1995), "%b-%y"),
        "a zone": [str(time) for time in HOURS],
        "month ends": [f"{day:%Y%m}{calendar.monthrange(day.year, day.month)[1]}" for day in months(2006)],
        "hours into summer time": [
            str(t.astimezone(berlin(t))) for t in every(datetime(2024, 3, 28, tzinfo=UTC), hours=1)
        ],
        "hours out of it": [str(t.astimezone(berlin(t))) for t in every(datetime(2024, 10, 24, tzinfo=UTC), hours=1)],
        "midnights": [str(t.replace(tzinfo=berlin(t))) for t in every(datetime(2024, 2, 1, tzinfo=UTC), days=1)],
        "six-day weeks": [str(day) for day in np.busday_offset("2023-01-02", range(ROWS + 3), weekmask="1111110")],
        "weeks from Sunday": [str(day) for day in np.busday_offset("2023-01-01", range(ROWS + 3), weekmask="1111001")],
        "a counter": [str(200_001 + i) for i in range(ROWS + 3)],
        "Unix seconds": [str(1_701_010_100 + 60 * i) for i in range(ROWS + 3)],
    }
)


def train(runner, columns, **data):
    rows = len(next(iter(columns.values())))
    return runner.train(config_of(runner, columns | {"y": wave(rows)}, **({"window": {"lags": 12}} | data)) | QUICK)


@pytest.mark.parametrize("form", FORMS)
def test_times_have_no_gap_and_go_on_as_they_were_written(runner, form):
    run = train(runner, {"t": FORMS[form][:ROWS]})
    assert run.summary["rows"] == {"train": 96, "validation": 12, "test": 0}
    assert [row["t"] for row in forecast(runner, run, 3)[0]] == FORMS[form][ROWS:]


@pytest.mark.parametrize(
    ("times", "forms"),
    [
        (months(2005), {"year": "%Y", "month": "%-m"}),
        (months(2005), {"Month": "%B", "Year": "%Y"}),
        (WEEKS, {"year": "%G", "week_of_year": "%-V"}),
        (DAYS, {"a": "%Y", "b": "%-m", "c": "%-d"}),
        (HOURS, {"date": "%Y-%m-%d", "hour": "%-H"}),
        (HOURS, {"Date": "%d/%m/%Y", "Time": "%H:%M:%S"}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_time_in_several_columns(runner, times, forms):
    run = train(runner, {name: written(times[:ROWS], form) for name, form in forms.items()}, time=list(forms))
    assert run.summary["rows"] == {"train": 96, "validation": 12, "test": 0}
    rows, _ = forecast(runner, run, 3)
    for name, form in forms.items():
        assert [row[name] for row in rows] == written(times[ROWS:], form)


def test_a_group_in_several_columns(runner):
    # Joined as text, the first two would be one series.
    keys = [("1", "11"), ("11", "1"), ("11", "2")]
    columns = {"store": np.repeat([key[0] for key in keys], 40), "item": np.repeat([key[1] for key in keys], 40)}
    run = train(runner, columns | {"t": np.tile(days(40), 3)}, group=["store", "item"], validation=0)
    assert run.summary["rows"]["train"] == 3 * 28
    rows, _ = forecast(runner, run, 1)
    assert [(row["store"], row["item"], row["t"]) for row in rows] == [(*key, "2024-02-10") for key in keys]


def test_holidays_make_no_gap_but_a_lost_month_does(runner):
    holidays = ["2023-01-16", "2023-02-20", "2023-04-07", "2023-04-10", "2023-05-29"]
    open_days = np.busday_offset("2023-01-03", range(150), holidays=holidays)
    run = train(runner, {"t": open_days}, validation=0)
    assert run.summary["rows"]["train"] == 150 - 12
    assert "5 working days" in run.stderr
    run = train(runner, {"t": np.delete(open_days, range(70, 90))}, validation=0)
    assert run.summary["rows"]["train"] == 130 - 2 * 12
    assert "gaps: ignore" in run.stderr


@pytest.mark.parametrize(
    ("form", "test", "rows"),
    [
        ("{y}-Q{q}", {"from": "2018-Q1"}, 8),
        ("%Y%m", {"from": 2013, "to": 2014}, 24),
        ("%Y%m%d", {"from": 20231220}, 12),
        ("a zone", {"from": "2024-01-14"}, 24),
        ("a zone", {"from": "2024-01-14T00:30Z"}, 18),
    ],
)
def test_a_range_of_times_is_in_the_files_own_form_and_zone(runner, form, test, rows):
    assert train(runner, {"t": FORMS[form][:ROWS]}, test=test).summary["rows"]["test"] == rows


def test_a_later_file_may_write_its_times_otherwise(runner):
    run = train(runner, {"t": FORMS["%d/%m/%Y"][:ROWS]})
    expected = numbers(forecast(runner, run, 1)[0])
    for form in ("%Y%m%d", "%B %-d, %Y"):
        later = write_csv(runner.folder / "later.csv", {"t": FORMS[form][:ROWS], "y": wave(ROWS)})
        rows, _ = predict(runner, run, later, "--steps", 1)
        assert (rows[0]["t"], numbers(rows)) == (FORMS[form][ROWS], expected)
    # No day of these is past the 12th, so only the training file tells their order.
    later = write_csv(runner.folder / "later.csv", {"t": [f"{day:02}/03/2024" for day in range(1, 13)], "y": wave(12)})
    assert predict(runner, run, later, "--steps", 1)[0][0]["t"] == "13/03/2024"


@pytest.mark.parametrize(
    ("times", "causes"),
    [
        ([*FORMS["{y}-Q{q}"][:50], "2002-Q5"], ["series.csv:52", "'2002-Q5'", "2024-Q1"]),
        ([*FORMS["%Y%m%d"][:50], "20231032"], ["series.csv:52", "'20231032'"]),
        (written(months(2005), "%d/%m/%Y"), ["data.date_order"]),
        (written(DAYS, "%b-%d"), ["without its year"]),
    ],
    ids=["quarter", "day", "order", "no year"],
)
def test_a_time_that_cannot_be_read_is_shown(runner, times, causes):
    message = runner.error(*runner.training(config_of(runner, {"t": times, "y": wave(len(times))}), out="run"))
    assert [cause for cause in causes if cause not in message] == []
