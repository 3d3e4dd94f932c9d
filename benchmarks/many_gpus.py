#!/usr/bin/env python3
"""Model the step of one run on several GPUs, from step times on one GPU and assumed links, and print the table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import make_data
from common import ROOT, add_runner_option
from report import figure, table
from workloads import STANDARD

NAMES = ("tabular", "speech", "wide", "narrow")
GRADIENT_BYTES = 4


class Link(NamedTuple):
    name: str
    gpus: int
    gigabytes_per_second: float  # In one direction.
    hop_microseconds: float


LINKS = (
    Link("NVLink", 2, 450, 2),
    Link("NVLink", 8, 450, 2),
    Link("InfiniBand", 8, 50, 5),
    Link("Ethernet", 8, 3.125, 30),
)


def sum_microseconds(parameters: int, link: Link) -> float:
    """A ring passes one GPU's part of the gradient on, twice for each other GPU."""
    part = GRADIENT_BYTES * parameters / link.gpus
    return 2 * (link.gpus - 1) * (link.hop_microseconds + part / (1e3 * link.gigabytes_per_second))


def command_for(folder: Path, name: str, gpus: int) -> list[str]:
    """The arguments of a run that has only one GPU's share of the batch."""
    workload = STANDARD[name]
    files = {part: str(folder / f"{workload.data}_{part}.npy") for part in ("inputs", "targets")}
    settings = [f"data.train={json.dumps(files)}", f"train.batch_size={workload.batch // gpus}", "train.epochs=1"]
    config = ROOT / "configs" / "bench" / f"{name}.yaml"
    return ["--config", str(config), "--device=cuda", *(f"--set={setting}" for setting in settings)]


def run_as_rank(options: argparse.Namespace, arguments: list[str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as session:
        environment = os.environ | {"LAMINA_MPI": "1", "TMPDIR": session}
        command = ["mpirun", "-n", "1", "--bind-to", "none", options.runner, *arguments]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode != 0 or "through MPI" in result.stderr:
        sys.exit(f"The step cannot be timed with NCCL.\n{result.stderr}")
    return result


def measure_shares(options: argparse.Namespace) -> dict[tuple[str, int], float]:
    """Microseconds for one GPU's part of a data-parallel step, by workload and number of GPUs."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for data in {STANDARD[name].data for name in options.only}:
            batches = [workload.batch for workload in STANDARD.values() if workload.data == data]
            make_data.write(data, folder, max_rows=max(*batches, 4096))
        cases = sorted({(name, link.gpus) for name in options.only for link in LINKS})
        commands = [command_for(folder, *case) for case in cases]
        # The kernels compile side by side, and are then timed one at a time.
        with ThreadPoolExecutor(len(cases)) as pool:
            warm_ups = [[*command, "--out", f"{folder}/run{i}"] for i, command in enumerate(commands)]
            list(pool.map(lambda arguments: run_as_rank(options, arguments), warm_ups))
        results = [json.loads(run_as_rank(options, ["bench", *command, "--json"]).stdout) for command in commands]
    return {case: result["us_per_step"] for case, result in zip(cases, results, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", action="store_true", help="time each GPU's part, instead of dividing the step")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    add_runner_option(parser)
    options = parser.parse_args()
    results = json.loads((ROOT / "benchmarks" / "results.json").read_text())["results"]
    shares = measure_shares(options) if options.measure else {}
    rows = []
    for name in options.only:
        alone, parameters = results[f"steps/{name}/lamina"]["us_per_step"], STANDARD[name].parameters
        rows.append([name, f"{parameters:,}", f"{STANDARD[name].batch:,}", figure(alone)])
        for link in LINKS:
            share, exchange = shares.get((name, link.gpus), alone / link.gpus), sum_microseconds(parameters, link)
            rows[-1].append(f"{figure(share)} + {figure(exchange)}: **{alone / (share + exchange):.2f}x**")
    header = ["Workload", "Weights", "Batch", "One GPU", *(f"{link.gpus} on {link.name}" for link in LINKS)]
    note = "timed on one rank" if options.measure else "the step divided by their number, so each speed-up is a ceiling"
    print(table(header, rows, f"Microseconds for a GPU's own work and for the sum. The GPUs' own work is {note}."))


if __name__ == "__main__":
    main()
