#!/usr/bin/env python3
"""Measures `explain --rows`: its error against exact Shapley values, and its time beside shap's permutation explainer.

It needs pandas, the package (PYTHONPATH=build/python) and, for --shap-rows above 0, shap.
"""

import argparse
import time
from typing import Any

import lamina
import numpy as np
import pandas as pd


def table(rows: int, columns: int, seed: int) -> tuple[Any, Any]:
    """The target has interactions of two and of three columns."""
    x = np.random.default_rng(seed).normal(size=(rows, columns))
    y = x @ np.linspace(1, 0, columns) + x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + np.tanh(x[:, 3] * x[:, 4] * x[:, 5])
    return pd.DataFrame(x).add_prefix("x"), y


def fit(columns: int, options: argparse.Namespace) -> Any:
    return lamina.Regressor(effort=options.effort, device=options.device, verbose=False).fit(*table(5000, columns, 0))


def measure_error(options: argparse.Namespace) -> None:
    model, rows = fit(8, options).model_, table(options.rows, 8, 1)[0]
    # So few rows are enumerated, as the tests check.
    exact = model.explain(rows[:10], rows=True, background=rows)
    errors = (model.explain(rows, rows=True)[:10] - exact).abs().to_numpy() / model.predict(rows).prediction.std()
    print(f"8 columns: the largest error is {errors.max():.2%} of the predictions' deviation", flush=True)


def measure_time(options: argparse.Namespace) -> None:
    regressor, rows = fit(20, options), table(options.rows, 20, 1)[0]
    spread = regressor.predict(rows).std()
    start, start_cpu = time.perf_counter(), time.process_time()
    values = regressor.model_.explain(rows, rows=True)
    seconds, cpu = time.perf_counter() - start, time.process_time() - start_cpu
    close = regressor.model_.explain(rows[:10], rows=True, background=rows, orders=8 * options.rows).to_numpy()[:, 1:]
    error = np.sqrt(np.mean((values.to_numpy()[:10, 1:] - close) ** 2)) / spread
    print(f"20 columns, Lamina: {seconds:.2f} s, {cpu:.2f} s of CPU time, a typical error of {error:.2%}", flush=True)
    if options.shap_rows == 0:
        return
    import shap

    explainer = shap.PermutationExplainer(regressor.predict, rows, seed=0)
    explainer(rows[-1:], silent=True)  # The first call compiles.
    start, start_cpu = time.perf_counter(), time.process_time()
    theirs = explainer(rows[: options.shap_rows], silent=True).values
    scale = options.rows / options.shap_rows
    seconds, cpu = scale * (time.perf_counter() - start), scale * (time.process_time() - start_cpu)
    error = np.sqrt(np.mean((theirs[:10] - close[: len(theirs)]) ** 2)) / spread
    print(f"20 columns, shap (scaled): {seconds:.2f} s, {cpu:.2f} s of CPU time, a typical error of {error:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--effort", default="quick")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--shap-rows", type=int, default=50)
    options = parser.parse_args()
    measure_error(options)
    measure_time(options)


if __name__ == "__main__":
    main()
