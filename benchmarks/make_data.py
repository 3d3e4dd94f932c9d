#!/usr/bin/env python3
"""Write the seeded random data that the configs in configs/bench/ train on."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import ROOT

FOLDER = ROOT / "configs/bench/data"


class Shape(NamedTuple):
    rows: int
    inputs: int
    outputs: int
    has_labels: bool
    levels: tuple[int, ...] = ()  # Of each categorical column. These columns follow the `inputs` numbers.
    values: int = 0  # Further targets after the labels, for a second head.

    def cut_to(self, max_rows: int | None) -> "Shape":
        rows = min(self.rows, max_rows or self.rows)
        return self._replace(rows=rows, levels=tuple(min(count, rows) for count in self.levels))


LEVELS = (4, 7, 12, 16, 40, 100, 300, 1000)
SHAPES = {
    "sunspots": Shape(150, 30, 1, has_labels=False),
    "tabular": Shape(65536, 64, 10, has_labels=True),
    "two-heads": Shape(65536, 64, 10, has_labels=True, values=1),
    "fashion": Shape(60000, 784, 10, has_labels=True),
    "speech": Shape(102400, 1799, 257, has_labels=False),
    "narrow": Shape(262144, 32, 16, has_labels=False),
    "categorical": Shape(32768, 12, 2, has_labels=True, levels=LEVELS),
    "periodic": Shape(32768, 20, 1, has_labels=False),
    "piecewise": Shape(32768, 20, 2, has_labels=True, levels=LEVELS),
    "tabm": Shape(32768, 20, 2, has_labels=True),
    "numbers-3": Shape(32768, 3, 1, has_labels=False),
    "numbers-160": Shape(32768, 160, 1, has_labels=False),
    "numbers-200": Shape(32768, 200, 1, has_labels=False),
    "numbers-384": Shape(32768, 384, 2, has_labels=True),
    "levels-3": Shape(32768, 12, 2, has_labels=True, levels=(3,) * 8),
    "levels-5000": Shape(32768, 37, 2, has_labels=True, levels=(5000,)),
    "levels-100000": Shape(262144, 12, 2, has_labels=True, levels=(*LEVELS[:-1], 100_000)),
}


def write(name: str, folder: Path = FOLDER, max_rows: int | None = None) -> None:
    """Normal inputs, with uniform labels or with targets uniform in [0, 1). Every level of a category occurs."""
    rows, inputs, outputs, has_labels, levels, values = SHAPES[name].cut_to(max_rows)
    random = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    numbers = random.standard_normal((rows, inputs), np.float32)
    codes = [(random.permutation(rows) % count).astype(np.float32) for count in levels]
    np.save(folder / f"{name}_inputs.npy", np.column_stack([numbers, *codes]) if codes else numbers)
    targets = random.integers(outputs, size=rows) if has_labels else random.random((rows, outputs), np.float32)
    further = random.random((rows, values))
    np.save(folder / f"{name}_targets.npy", np.column_stack([targets, further]) if values else targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SHAPES)}; by default all (1.2 GB)")
    for name in parser.parse_args().names or SHAPES:
        if name not in SHAPES:
            parser.error(f"there is no data named '{name}'")
        write(name)


if __name__ == "__main__":
    main()
