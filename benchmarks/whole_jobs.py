#!/usr/bin/env python3
"""Times whole processes with a cold kernel cache: training on a large table, predicting it, and a new small table.

Beside them stands the time that pyarrow takes only to read the large file. It needs NumPy and pyarrow.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import add_runner_option

COLUMNS = 28
SMALL_ROWS = 5000


def write_table(file: Path, rows: int, columns: int) -> None:
    """Numbers with four decimals, and a label that depends on a few of them."""
    random = np.random.default_rng(0)
    x = {f"x{i}": random.standard_normal(rows).round(4) for i in range(columns)}
    score = x["x0"] * x["x1"] + np.sin(2 * x["x2"]) + random.standard_normal(rows)
    pyarrow.csv.write_csv(pa.table(x | {"label": (score > 0).astype(np.int8)}), file)


def run_cold(options: argparse.Namespace, scratch: Path, *words: object) -> tuple[float, str]:
    """The seconds and the output of one process, for which neither Lamina nor the driver has compiled anything."""
    caches = tempfile.mkdtemp(dir=scratch)
    environment = os.environ | {"LAMINA_CACHE": f"{caches}/kernels", "CUDA_CACHE_PATH": f"{caches}/driver"}
    command = [str(word) for word in (options.runner, *words, "--device", options.device, "--quiet")]
    start = time.perf_counter()
    output = subprocess.check_output(command, cwd=scratch, env=environment, text=True)
    return time.perf_counter() - start, output


def train(options: argparse.Namespace, scratch: Path, name: str, folder: str) -> float:
    (scratch / "config.yaml").write_text(f"effort: quick\ndata: {{train: {name}, target: label}}\n")
    seconds, output = run_cold(options, scratch, "--config", "config.yaml", "--out", folder, "--json")
    stages = ", ".join(f"{stage} {spent:.2f}" for stage, spent in json.loads(output)["timing"].items() if spent)
    print(f"  {name}: {seconds:.2f} s ({stages})", flush=True)
    return seconds


def read_with_pyarrow(file: Path) -> float:
    start = time.perf_counter()
    pyarrow.csv.read_csv(file)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cuda")
    add_runner_option(parser)
    options = parser.parse_args()
    repeats = range(options.repeats)

    def report(job: str, times: list[float]) -> None:
        print(f"{job}: {statistics.median(times):.2f} s", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_table(scratch / "large.csv", options.rows, COLUMNS)
        write_table(scratch / "small.csv", SMALL_ROWS, COLUMNS)
        print(f"{options.rows:,} rows by {COLUMNS}: {(scratch / 'large.csv').stat().st_size / 1e9:.2f} GB", flush=True)
        report("pyarrow reads it", [read_with_pyarrow(scratch / "large.csv") for _ in repeats])
        report("Training on it", [train(options, scratch, "large.csv", f"large-{i}") for i in repeats])
        predict = ("predict", "--model", "large-0", "--input", "large.csv", "--output")
        report("Predicting it", [run_cold(options, scratch, *predict, f"{i}.csv")[0] for i in repeats])
        report("Training on a small table", [train(options, scratch, "small.csv", f"small-{i}") for i in repeats])


if __name__ == "__main__":
    main()
