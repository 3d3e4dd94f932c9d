#!/usr/bin/env python3
"""Measures what an 80% interval covers on the regressions of a folder of tables, laid out as for quality.py.

It needs pandas, scikit-learn and the package (PYTHONPATH=build/python).
"""

import argparse
import time
from pathlib import Path

import lamina
import pandas as pd
from sklearn.model_selection import train_test_split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    options = parser.parse_args()
    tables = pd.read_csv(options.folder / "tables.tsv", sep="\t", keep_default_na=False)
    for about in tables[tables.task == "regression"].itertuples():
        table = pd.read_csv(options.folder / f"{about.name}.csv.gz", low_memory=False)
        train, test = train_test_split(table, test_size=0.2, random_state=options.seed)
        coded = about.categorical.split(",") if about.categorical else None
        data = {"target": about.target, "task": "regression", "categorical": coded}
        start = time.process_time()
        model = lamina.train({"effort": options.effort, "data": data}, train, device=options.device, verbose=False)
        seconds = time.process_time() - start
        bounds = model.predict(test, interval=0.8)
        covered = test[about.target].between(bounds.lower, bounds.upper).mean()
        errors = (test[about.target] - bounds.prediction).abs()
        by_width = errors.iloc[(bounds.upper - bounds.lower).to_numpy().argsort()].to_numpy()
        quarter = len(test) // 4
        print(
            f"{about.name}: covers {covered:.1%}. The widest quarter errs "
            f"{by_width[-quarter:].mean() / by_width[:quarter].mean():.1f} times as much as the narrowest. "
            f"Training took {seconds:.0f} s of CPU time.",
            flush=True,
        )


if __name__ == "__main__":
    main()
