#!/usr/bin/env python3
"""Train the sample configs with several seeds, and fail where the mean test accuracy is below its floor."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common import ROOT, add_runner_option, fashion_mnist_flags

FLOORS = {"mlp": 0.97, "mse": 0.96, "binary": 0.96, "fashion_mnist": 0.892}


def train(options: argparse.Namespace, name: str, seed: int) -> tuple[float, float]:
    """The test accuracy and the seconds of one run."""
    command = [options.runner, "--config", ROOT / "configs" / f"{name}.yaml", "--device", options.device]
    command += ["--set", f"seed={seed}", "--json", "--quiet"]
    if name == "fashion_mnist" and options.fashion:
        command += fashion_mnist_flags(options.fashion)
    with tempfile.TemporaryDirectory() as folder:
        summary = json.loads(subprocess.run([*command, "--out", folder], check=True, stdout=subprocess.PIPE).stdout)
    return summary["test"]["accuracy"], summary["seconds"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", nargs="+", choices=FLOORS, default=list(FLOORS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int, default=1, help="runs at one time")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fashion", type=Path, metavar="FOLDER", help="the folder of Fashion-MNIST's four IDX files")
    add_runner_option(parser)
    options = parser.parse_args()

    failures = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = {name: pool.map(partial(train, options, name), range(options.seeds)) for name in options.configs}
        for name, results in runs.items():
            accuracies, seconds = zip(*results, strict=True)
            mean = statistics.mean(accuracies)
            failures += mean < FLOORS[name]
            verdict = "below" if mean < FLOORS[name] else "meets"
            print(
                f"{name:14} mean {mean:.4f}, from {min(accuracies):.4f} to {max(accuracies):.4f}, "
                f"{statistics.median(seconds):.2f} s a run: {verdict} {FLOORS[name]}",
                flush=True,
            )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
