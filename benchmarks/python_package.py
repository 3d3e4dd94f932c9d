#!/usr/bin/env python3
"""Measures the Python package: its import, one row beside LightGBM, and the memory that a large fit takes.

It imports whichever `lamina` the interpreter finds. The exit code is 1 if a goal is missed.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import lamina
import lightgbm
import numpy as np

COLUMNS = 28
IMPORT = "import time; start = time.perf_counter(); import lamina; print(time.perf_counter() - start)"


def import_is_quick() -> bool:
    seconds = statistics.median(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5))
    print(f"import lamina: {seconds:.3f} s")
    return seconds < 0.2


def make_data(rows: int) -> tuple[Any, Any]:
    X = np.random.default_rng(0).standard_normal((rows, COLUMNS), np.float32)
    return X, (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(np.int64)


def microseconds(predict: Callable[[Any], Any], X: Any) -> float:
    """The mean processor time for each of these rows, of all threads together."""
    start = time.process_time()
    for row in range(len(X)):
        predict(X[row : row + 1])
    return (time.process_time() - start) / len(X) * 1e6


def one_row_is_quick() -> bool:
    X, y = make_data(7000)
    own = lamina.Classifier(device="cpu", verbose=False).fit(X[:5000], y[:5000])
    peer = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(X[:5000], y[:5000])
    calls: dict[str, Callable[[Any], Any]] = {
        "lamina.Classifier.predict": own.predict,
        "LGBMClassifier.predict": peer.predict,
        "lightgbm.Booster.predict": lambda row: peer.booster_.predict(row, num_threads=1),
    }
    rounds = [[microseconds(call, X[5000:]) for call in calls.values()] for _ in range(5)]
    medians = np.median(rounds, axis=0)
    for name, median in zip(calls, medians, strict=True):
        print(f"{name}, one row: {median:.0f} us")
    return bool(medians[0] <= medians[1])


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def fit_is_lean(rows: int) -> bool:
    classifier = lamina.Classifier(device="cpu", verbose=False, config={"train": {"epochs": 1}})
    X, y = make_data(rows)
    with open("/proc/self/statm") as statm:  # noqa: PTH123
        before = int(statm.read().split()[1]) * resource.getpagesize()
    classifier.fit(X, y)
    further = peak_bytes() - before
    print(f"fit, {rows:,} x {COLUMNS}: {further / 1e6:.0f} MB more, {further / X.nbytes:.2f} times the array")
    return bool(further <= 1.5 * X.nbytes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="of the large fit; 0 leaves it out")
    rows = parser.parse_args().rows
    return 0 if all([import_is_quick(), one_row_is_quick(), rows == 0 or fit_is_lean(rows)]) else 1


if __name__ == "__main__":
    sys.exit(main())
