#!/usr/bin/env python3
"""Times the loading of a large Parquet file against pyarrow.parquet.read_table.

`runner check` is timed twice: up to where it has loaded the table, which a target that the table lacks makes its last
step, and to its end, with the rows split and standardised. The time for pyarrow is of the call alone.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import add_runner_option

WRITE = """
import sys, numpy, pyarrow, pyarrow.parquet
random = numpy.random.default_rng(0)
columns = {f"x{i}": random.standard_normal(int(sys.argv[2]), numpy.float32) for i in range(28)}
pyarrow.parquet.write_table(pyarrow.table(columns), sys.argv[1])
"""
READ = """
import sys, time, pyarrow.dataset, pyarrow.parquet
wall, cpu = time.perf_counter(), time.process_time()
pyarrow.parquet.read_table(sys.argv[1])
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_runner(runner: Path, table: Path, target: str, expected: str) -> tuple[float, float]:
    config = table.with_name("config.yaml")
    config.write_text(f"data: {{train: {table.name}, target: {target}}}\nmodel: [Linear]\n")
    wall, cpu = time.perf_counter(), children_seconds()
    result = subprocess.run([runner, "check", "--config", config, "--device", "cpu"], capture_output=True, text=True)
    if expected not in result.stdout + result.stderr:
        sys.exit(result.stderr)
    return time.perf_counter() - wall, children_seconds() - cpu


def time_pyarrow(table: Path) -> tuple[float, float]:
    wall, cpu = subprocess.check_output([sys.executable, "-c", READ, table], text=True).split()
    return float(wall), float(cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000)
    add_runner_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "table.parquet")
        subprocess.run([sys.executable, "-c", WRITE, table, str(options.rows)], check=True)
        best = {
            "pyarrow": min(time_pyarrow(table) for _ in range(3)),
            "Lamina, loading": min(time_runner(options.runner, table, "absent", "no column") for _ in range(3)),
            "Lamina, all": time_runner(options.runner, table, "x0", "Rows:"),
        }
    for name, (wall, cpu) in best.items():
        print(f"{name:16} {wall:6.2f} s, {cpu:6.2f} s of CPU")


if __name__ == "__main__":
    main()
