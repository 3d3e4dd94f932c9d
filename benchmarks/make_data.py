#!/usr/bin/env python3
"""Write the seeded random data that the configs in configs/bench/ train on."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

FOLDER = Path(__file__).resolve().parents[1] / "configs" / "bench" / "data"


class Shape(NamedTuple):
    rows: int
    inputs: int
    outputs: int
    has_labels: bool


SHAPES = {
    "sunspots": Shape(150, 30, 1, has_labels=False),
    "tabular": Shape(65536, 64, 10, has_labels=True),
    "fashion": Shape(60000, 784, 10, has_labels=True),
    "speech": Shape(102400, 1799, 257, has_labels=False),
    "narrow": Shape(262144, 32, 16, has_labels=False),
}


def write(name: str, folder: Path = FOLDER, max_rows: int | None = None) -> None:
    """Normal inputs, with uniform labels or with targets uniform in [0, 1)."""
    rows, inputs, outputs, has_labels = SHAPES[name]
    rows = min(rows, max_rows or rows)
    random = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    np.save(folder / f"{name}_inputs.npy", random.standard_normal((rows, inputs), np.float32))
    targets = random.integers(outputs, size=rows) if has_labels else random.random((rows, outputs), np.float32)
    np.save(folder / f"{name}_targets.npy", targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SHAPES)}; by default all (1.1 GB)")
    for name in parser.parse_args().names or SHAPES:
        if name not in SHAPES:
            parser.error(f"there is no data named '{name}'")
        write(name)


if __name__ == "__main__":
    main()
