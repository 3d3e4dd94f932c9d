"""The small table that every case trains on."""

import numpy as np
import torch

ROWS, STEPS = 18, 20
torch.set_default_dtype(torch.float64)


def make_table():
    random = np.random.default_rng(1)
    table = {name: random.normal(size=ROWS).round(2) for name in ("a", "b", "c", "y1", "y2")}
    for name, count in {"label": 3, "yes1": 2, "yes2": 2, "count": 5, "colour": 3, "size": 2}.items():
        table[name] = random.permutation(np.r_[np.arange(count), random.integers(count, size=ROWS - count)])
    table["weight"] = random.uniform(0.2, 3, ROWS).round(2)
    # The first batch of four rows has no value at all. Each row has one of the two.
    table["some_y"] = np.where(np.isin(np.arange(ROWS), [0, 1, 2, 3, 9, 17]), np.nan, table["y1"])
    table["some_label"] = np.where(np.isin(np.arange(ROWS), [4, 5, 6, 12]), np.nan, table["label"])
    return table


TABLE = make_table()


def columns(names):
    return torch.tensor(np.column_stack([TABLE[name] for name in np.atleast_1d(names)]).astype(float))
