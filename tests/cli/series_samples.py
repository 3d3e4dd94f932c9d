"""Small seeded time series, and the commands that the tests of forecasts share."""

import csv
import io

import numpy as np
from samples import write_csv

# Where only the reading of a file is tested, the network need not learn.
QUICK = {"model": ["Linear"], "train": {"epochs": 1}}


def wave(rows, seed=0):
    return np.round(50 + 10 * np.sin(np.arange(rows) / 3) + np.random.default_rng(seed).normal(size=rows), 3)


def seasonal(rows, season, seed=0, noise=0.02):
    """Around 1, with a pattern of 20% either way."""
    pattern = 1 + 0.2 * np.sin(2 * np.pi * np.arange(rows) / season)
    return pattern * (1 + noise * np.random.default_rng(seed).normal(size=rows))


def days(rows, start="2024-01-01"):
    return np.datetime64(start) + np.arange(rows)


def stacked(series, times=np.arange):
    """The columns id, t and y of a dictionary of series."""
    return {
        "id": [name for name, values in series.items() for _ in values],
        "t": np.concatenate([times(len(values)) for values in series.values()]),
        "y": np.concatenate(list(series.values())),
    }


def config_of(runner, columns, name="series.csv", **data):
    """Leaves all choices to Lamina."""
    keys = {"target": "y", "time": "t", "window": {}} | ({"group": "id"} if "id" in columns else {})
    return {"data": {"train": write_csv(runner.folder / name, columns)} | keys | data}


def predict(runner, run, file, *flags, device="cpu"):
    result = runner("predict", "--model", run.folder, "--input", file, "--device", device, *flags)
    return list(csv.DictReader(io.StringIO(result.stdout))), result.stderr


def forecast(runner, run, steps, *flags, device="cpu"):
    """Continues the run's own training file."""
    return predict(runner, run, run.config["data"]["train"], "--steps", steps, *flags, device=device)


def numbers(rows, column="prediction"):
    return np.array([float(row[column] or "nan") for row in rows])
