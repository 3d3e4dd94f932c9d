#!/usr/bin/env python3
"""Times the loading of a large CSV against pandas.read_csv, at a tenth of the size and at full size.

Lamina's figures are of the whole `runner check` process, which also splits and standardises the rows.
The time for pandas is of the call alone. The exit code is 1 if a goal is missed.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import Cost, add_runner_option, run_measured

COLUMNS = 50

# Both run as processes of their own, since a child's peak memory starts at its parent's.
WRITE = """
import sys, numpy
path, rows, columns, style = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
random = numpy.random.default_rng(0)
with open(path, "w") as file:
    print(",".join(f"x{i}" for i in range(columns)), file=file)
    for start in range(0, rows, 10_000):
        numpy.savetxt(file, random.normal(size=(min(10_000, rows - start), columns)), style, ",")
"""
READ = """
import sys, time, pandas
wall, cpu = time.perf_counter(), time.process_time()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def describe(cost: Cost) -> str:
    return f"{cost.seconds:6.2f} s, {cost.cpu_seconds:6.2f} s of CPU, {cost.peak_bytes / 1e6:5.0f} MB at the peak"


def compare(rows: int, options: argparse.Namespace) -> tuple[Cost, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        table, config = Path(scratch, "table.csv"), Path(scratch, "config.yaml")
        subprocess.run([sys.executable, "-c", WRITE, table, str(rows), str(COLUMNS), options.style], check=True)
        config.write_text("data: {train: table.csv, target: x0}\n")
        lamina, _ = run_measured("Lamina", [options.runner, "check", "--config", config, "--device", "cpu", "--quiet"])
        pandas, output = run_measured("pandas", [sys.executable, "-c", READ, table])
        pandas.seconds, pandas.cpu_seconds = map(float, output.split())
        print(f"{rows:,} rows by {COLUMNS}, {table.stat().st_size / 1e6:.0f} MB")
        print(f"  Lamina {describe(lamina)}\n  pandas {describe(pandas)}")
    return lamina, pandas


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--style", default="%.6f", help="how each number is written")
    add_runner_option(parser)
    options = parser.parse_args()

    tenth, _ = compare(options.rows // 10, options)
    full, pandas = compare(options.rows, options)
    ratios = [
        ("time, over that of pandas", full.seconds / pandas.seconds, 1),
        ("peak memory, over the float32 matrix", full.peak_bytes / (options.rows * COLUMNS * 4), 3),
        ("CPU time, over that at a tenth", full.cpu_seconds / tenth.cpu_seconds, 13),
        ("peak memory, over that at a tenth", full.peak_bytes / tenth.peak_bytes, 13),
    ]
    for name, ratio, goal in ratios:
        print(f"{name}: {ratio:.2f} (at most {goal}: {'met' if ratio <= goal else 'MISSED'})")
    return 0 if all(ratio <= goal for _, ratio, goal in ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
