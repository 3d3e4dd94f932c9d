#!/usr/bin/env python3
"""Time plugins that are built outside the checkout against the built-ins, and fail if one is over 10% slower."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import make_data
from common import ROOT, add_runner_option, plugin_build_command

LIMIT = 1.10


class Pair(NamedTuple):
    source: str
    own: str
    built_in: str
    keys: tuple[str, ...]  # Where the config names the plugin.
    workloads: tuple[str, ...]


PAIRS = [
    Pair("examples/swish.cpp", "Swish", "SiLU", ("model.1", "model.3"), ("tabular",)),
    Pair("examples/swiglu.cpp", "MySwiGLU", "SwiGLU", ("model.1", "model.3"), ("tabular",)),
    Pair(
        "examples/bump_embedding.cpp",
        "{type: BumpEmbedding, embedding_dim: 8, bumps: 32}",
        "{type: PeriodicEmbedding, embedding_dim: 8, frequencies: 16}",
        ("model.0",),
        ("periodic",),
    ),
    Pair("benchmarks/own_adam.cpp", "OwnAdam", "Adam", ("optimizer.type",), ("tabular", "sweep")),
]


def bench(options: argparse.Namespace, library: Path, workload: str, keys: tuple[str, ...], name: str) -> float:
    command = [options.runner, "bench", "--config", ROOT / "configs/bench" / f"{workload}.yaml", "--json", "--quiet"]
    command += ["--device", options.device, "--plugin", library, *(f"--set={key}={name}" for key in keys)]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(f"{name:8} {result['us_per_step']:8.2f} us on {result['device_description']}, path {result['path']}")
    return float(result["us_per_step"])


def ratios_of(pair: Pair, options: argparse.Namespace, folder: Path) -> list[float]:
    library = folder / f"{Path(pair.source).stem}.so"
    subprocess.run(plugin_build_command(ROOT / pair.source, library), check=True)
    subprocess.run([options.runner, "plugins", "check", library, "--device", options.device], check=True)
    ratios = []
    for workload in pair.workloads:
        # Each pair runs back to back, so that a drift in the machine's speed touches both.
        rounds = [
            [bench(options, library, workload, pair.keys, name) for name in (pair.own, pair.built_in)]
            for _ in range(options.rounds)
        ]
        ratios.append(statistics.median(own / built_in for own, built_in in rounds))
        print(f"On {workload}, {pair.own} takes {ratios[-1]:.3f} times as long as {pair.built_in}.", flush=True)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=3, help="the median of so many pairs counts")
    add_runner_option(parser)
    options = parser.parse_args()
    for name in ("tabular", "periodic"):
        make_data.write(name)
    with tempfile.TemporaryDirectory() as folder:
        ratios = [ratio for pair in PAIRS for ratio in ratios_of(pair, options, Path(folder))]
    return 0 if max(ratios) <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
