#!/usr/bin/env python3
"""Scores the automatic choices on public tables, from configs that hold only a `data` section.

FOLDER holds the files as they were published; docs/defaults.md says where to get them.
The exit code is 1 if a mean misses its goal.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import ROOT, add_runner_option


@dataclass(frozen=True)
class Case:
    train: str
    target: str | int
    metric: str
    goal: float
    seeds: int
    test: str | None = None
    settings: tuple[str, ...] = ()
    recipe: Path | None = None

    def is_met(self, score: float) -> bool:
        return score <= self.goal if self.metric == "rmse" else score >= self.goal


ADULT_LABELS = 'data.label_map={"<=50K.": "<=50K", ">50K.": ">50K"}'
CASES = {
    "housing_embeddings": Case(
        "housing.csv", "median_house_value", "rmse", 49_000, 5, recipe=ROOT / "configs/recipes/housing.yaml"
    ),
    "housing": Case("housing.csv", "median_house_value", "rmse", 52_500, 5),
    "adult": Case("adult.data", -1, "accuracy", 0.854, 5, "adult.test", (ADULT_LABELS,)),
    "optdigits": Case("optdigits.tra", -1, "accuracy", 0.975, 5, "optdigits.tes"),
    "penguins": Case("penguins.csv", "species", "accuracy", 0.975, 20),
    "iris": Case("iris.csv", -1, "accuracy", 0.94, 20),
    "heart_scale": Case("heart_scale", "label", "accuracy", 0.80, 20),
}


def train(case: Case, seed: int, options: argparse.Namespace) -> tuple[float, float]:
    """The test score and the seconds of one run."""
    folder = options.folder.resolve()
    data = {"train": str(folder / case.train), "target": case.target}
    data_settings = [f"data.{key}={json.dumps(value)}" for key, value in data.items()]
    test = json.dumps(str(folder / case.test) if case.test else 0.2)
    settings = [*data_settings, f"data.test={test}", f"seed={seed}", *case.settings, *options.set]
    with tempfile.TemporaryDirectory() as scratch:
        empty = Path(scratch, "config.yaml")
        empty.write_text("data: {}\n")
        command = [options.runner, "--config", case.recipe or empty, "--out", Path(scratch, "run")]
        command += ["--device", options.device, "--json", "--quiet", *(f"--set={setting}" for setting in settings)]
        threads = {"LAMINA_THREADS": "1"} if options.jobs > 1 else {}
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    summary = json.loads(result.stdout)
    return summary["test"][case.metric], summary["seconds"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time, each on one core")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, help="instead of each table's own 5 or 20")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to every run")
    add_runner_option(parser)
    options = parser.parse_args()

    all_met = True
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = {
            name: [pool.submit(train, CASES[name], seed, options) for seed in range(options.seeds or CASES[name].seeds)]
            for name in options.only
        }
        for name, futures in runs.items():
            case = CASES[name]
            scores, seconds = zip(*(future.result() for future in futures), strict=True)
            mean = statistics.mean(scores)
            all_met &= case.is_met(mean)
            print(
                f"{name:<19} {case.metric:<8} {mean:>7.5g} ± {statistics.pstdev(scores):<7.3g} over {len(scores):>2} "
                f"seeds, {statistics.mean(seconds):5.1f} s a run; goal {case.goal:g}: "
                f"{'met' if case.is_met(mean) else 'MISSED'}",
                flush=True,
            )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
