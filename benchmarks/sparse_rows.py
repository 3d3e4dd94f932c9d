#!/usr/bin/env python3
"""Trains on 20,000 LIBSVM rows of 71 values each, on one thread of the CPU, and predicts them."""

import argparse
import functools
import random
from pathlib import Path

from common import add_runner_option
from scaling import PREDICT, SMALL, TRAIN, Commands, measure

ROWS = 20_000
VALUES = 71
MODELS = {"A layer of 16 units, one epoch": SMALL, "The defaults": ""}


def job(model: str, features: int) -> Commands:
    with Path("d.svm").open("w") as file:
        for _ in range(ROWS):
            indices = sorted(random.sample(range(1, features + 1), VALUES))
            label = int(2 * sum(index % 2 for index in indices) > VALUES)
            print(label, *(f"{index}:{random.uniform(0.1, 1):.4f}" for index in indices), file=file)
    Path("c.yaml").write_text(f"data: {{train: d.svm}}\n{model}")
    return [TRAIN, [*PREDICT, "p.csv", "--input", "d.svm"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", type=int, default=[47_236], help="The highest index")
    add_runner_option(parser)
    options = parser.parse_args()
    print("| Features | Model | Seconds | Peak MB |\n|---|---|---|---|")
    for features in options.features:
        for name, model in MODELS.items():
            seconds, megabytes = measure(options.runner, functools.partial(job, model), features)
            print(f"| {features:,} | {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
