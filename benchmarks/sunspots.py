#!/usr/bin/env python3
"""Train configs/sunspots.yaml with 10 seeds, and fail where the mean NMSE is above its ceiling.

NMSE here is the original's: the squared error over that of predicting the mean of the years 1700 to 1979.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import ROOT, add_runner_option

SEEDS = 10
YEARS = {"train": range(1730, 1880), "validation": range(1880, 1960), "test": range(1960, 1980)}
CEILINGS = {"validation": 0.14, "test": 0.21}


def trivial_errors() -> dict[str, float]:
    with (ROOT / "configs" / "data" / "sunspots.csv").open() as file:
        spots = {int(row["YEAR"]): float(row["SUNACTIVITY"]) for row in csv.DictReader(file)}
    mean = statistics.fmean(spots[year] for year in range(1700, 1980))
    return {part: statistics.fmean((spots[year] - mean) ** 2 for year in years) for part, years in YEARS.items()}


def train(options: argparse.Namespace, folder: Path, setting: str) -> dict[str, Any]:
    command = [options.runner, "--config", ROOT / "configs" / "sunspots.yaml", "--device", options.device]
    command += ["--set", setting, "--out", folder, "--json", "--quiet"]
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def show(label: str, part: str, rmses: list[float]) -> float:
    errors = [rmse**2 / trivial_errors()[part] for rmse in rmses]
    spread = f" ± {statistics.stdev(errors):.3f}" if len(errors) > 1 else ""
    print(f"{label:<12} {YEARS[part][0]}-{YEARS[part][-1]}  {statistics.fmean(errors):.3f}{spread}")
    return statistics.fmean(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    add_runner_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runs = [train(options, Path(scratch) / str(seed), f"seed={seed}") for seed in range(1, SEEDS + 1)]
    means = {part: show("network", part, [run[part]["rmse"] for run in runs]) for part in YEARS}
    show("closed loop", "test", [run["test"]["closed_loop"]["rmse"] for run in runs])
    for baseline in ("linear", "last_value"):
        for part in YEARS:
            show(baseline, part, [runs[0]["baseline"][part][baseline]["rmse"]])
    seconds, steps = (sum(run[key] for run in runs) for key in ("seconds", "steps"))
    print(f"A run takes {seconds / SEEDS:.2f} s: {1e6 * seconds / steps:.2f} us for each step, all else included.")
    print(f"The steps alone take {statistics.median(run['us_per_step'] for run in runs):.2f} us.")
    return int(any(means[part] > ceiling for part, ceiling in CEILINGS.items()))


if __name__ == "__main__":
    sys.exit(main())
