#!/usr/bin/env python3
"""Forecast the end of every series in some sets with the automatic choices, and print the MASE and the coverage.

FOLDER has NAME.csv.gz for each set, with the columns series, time and y, and series.tsv with each set's name, horizon
and season. The last horizon of each series is held back, and Lamina is told only the horizon.
"""

import argparse
import csv
import gzip
import io
import json
import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import add_runner_option

Rows = dict[str, list[dict[str, str]]]


def by_series(text: str) -> Rows:
    series: Rows = defaultdict(list)
    for row in csv.DictReader(io.StringIO(text)):
        series[row["series"]].append(row)
    return series


def forecast(series: Rows, horizon: int, options: argparse.Namespace) -> tuple[Rows, float]:
    """The forecasts, and the seconds that training and forecasting took as whole processes."""
    data = {"train": "past.csv", "target": "y", "time": "time", "group": "series", "window": {"horizon": horizon}}
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "past.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["series", "time", "y"])
            writer.writeheader()
            writer.writerows(row for rows in series.values() for row in rows[:-horizon])
        Path(folder, "config.yaml").write_text(json.dumps({"data": data}))

        def run(words: str) -> str:
            command = [options.runner, *words.split(), "--quiet", "--device", options.device]
            return subprocess.check_output(command, cwd=folder, text=True)

        start = time.perf_counter()
        run("--config config.yaml --out run")
        printed = run(f"predict --model run --input past.csv --steps {horizon} --interval 0.8")
        return by_series(printed), time.perf_counter() - start


def score(name: str, horizon: int, season: int, options: argparse.Namespace) -> dict[str, str | float]:
    series = by_series(gzip.decompress((options.folder / f"{name}.csv.gz").read_bytes()).decode())
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    forecasts, seconds = forecast(series, horizon, options)
    errors, naive_errors, covered = [], [], []
    for key, rows in series.items():
        past, truth = np.split(np.array([float(row["y"]) for row in rows]), [-horizon])
        values, lower, upper = (
            np.array([float(row[column]) for row in forecasts[key]]) for column in ("prediction", "lower", "upper")
        )
        covered.append((lower <= truth) & (truth <= upper))
        if scale := np.abs(past[season:] - past[:-season]).mean():
            errors.append(np.abs(values - truth).mean() / scale)
            naive_errors.append(np.abs(np.resize(past[-season:], horizon) - truth).mean() / scale)
    figures = {
        "mase": np.mean(errors),
        "seasonal_naive": np.mean(naive_errors),
        "covered": np.mean(covered),
        "covered_first": np.mean(covered, axis=0)[0],
        "covered_last": np.mean(covered, axis=0)[-1],
        "seconds": seconds,
        "cpu_seconds": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
    }
    return {"set": name, **{key: round(float(value), 3) for key, value in figures.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    add_runner_option(parser)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    with (options.folder / "series.tsv").open() as file:
        for about in csv.DictReader(file, delimiter="\t"):
            if not options.names or about["name"] in options.names:
                figures = score(about["name"], int(about["horizon"]), int(about["season"]), options)
                print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
