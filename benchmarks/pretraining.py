#!/usr/bin/env python3
"""Train a deep sigmoid network on the digits with and without pre-training, and print its test accuracy."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from common import ROOT, add_runner_option

SEEDS = 5
CONFIG = {
    "data": {"train": str(ROOT / "configs/data/digits.csv"), "target": "label", "test": 0.2, "normalize": "MinMax"},
    "model": [*[{"type": "Linear", "units": 64}, "Sigmoid"] * 4, "Linear"],
    "loss": "CrossEntropy",
    "train": {"epochs": 50, "batch_size": 32},
}
OPTIMIZERS = ({"type": "SGD", "lr": 0.1, "momentum": 0.9}, {"type": "Adam", "lr": 0.003})
PRETRAIN = {"epochs": 10, "batch_size": 32, "lr": 0.05, "momentum": 0.9, "visible": "bernoulli"}


def accuracy(options: argparse.Namespace, changes: dict[str, object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "deep.yaml"
        config.write_text(json.dumps(CONFIG | changes))
        command = [options.runner, "--config", config, "--device", options.device, "--out", Path(folder) / "run"]
        summary = subprocess.run([*command, "--json", "--quiet"], check=True, stdout=subprocess.PIPE).stdout
    return float(json.loads(summary)["test"]["accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    add_runner_option(parser)
    options = parser.parse_args()
    for optimizer in OPTIMIZERS:
        for label, pretrain in (("random start", None), ("pre-trained", PRETRAIN)):
            changes = {"optimizer": optimizer, "pretrain": pretrain}
            scores = [accuracy(options, {**changes, "seed": seed}) for seed in range(SEEDS)]
            print(f"{optimizer['type']:<5} {label:<13} {statistics.fmean(scores):.3f} ± {statistics.stdev(scores):.3f}")


if __name__ == "__main__":
    main()
