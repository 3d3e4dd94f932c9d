#!/usr/bin/env python3
"""Time the tutorial's Swish against the built-in SiLU on the tabular workload, and fail if it is over 10% slower."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import make_data

ROOT = Path(__file__).resolve().parents[1]
LIMIT = 1.10


def bench(options: argparse.Namespace, library: Path, activation: str) -> float:
    command = [options.runner, "bench", "--config", ROOT / "configs" / "bench" / "tabular.yaml", "--json", "--quiet"]
    command += [
        "--device",
        options.device,
        "--plugin",
        library,
        f"--set=model.1={activation}",
        f"--set=model.3={activation}",
    ]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(f"{activation:6} {result['us_per_step']:8.2f} us on {result['device_description']}, path {result['path']}")
    return float(result["us_per_step"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--runner", type=Path, default=ROOT / "build" / "runner" / "runner")
    options = parser.parse_args()
    make_data.write("tabular")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / "swish"
        library = folder / "swish.so"
        subprocess.run([options.runner, "plugins", "new", folder], check=True, stdout=subprocess.DEVNULL)
        subprocess.run(["make", "-s", "-C", folder], check=True)
        subprocess.run([options.runner, "plugins", "check", library, "--device", options.device], check=True)
        # Each pair runs back to back, so that a drift in the machine's speed touches both.
        ratios = [bench(options, library, "Swish") / bench(options, library, "SiLU") for _ in range(options.rounds)]
    ratio = statistics.median(ratios)
    print(f"The plugin takes {ratio:.3f} times as long as the built-in (median of {options.rounds} pairs).")
    return 0 if ratio <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
