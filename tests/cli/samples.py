"""Small seeded data sets and configs."""

import csv

import numpy as np


def write_csv(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def small_config(file, target):
    return {
        "data": {"train": file, "target": target, "test": 0.2},
        "model": [{"type": "Linear", "units": 16}, "ReLU", "Linear"],
        "optimizer": {"type": "Adam", "lr": 0.01},
        "train": {"epochs": 5, "batch_size": 32},
    }


def regression(runner, name="values.csv", rows=200, seed=0, shift=0):
    """A config, and its columns: y is a noisy function of a, b and c, far from zero."""
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows)).astype(np.float32)
    columns = {"a": a + shift, "b": 10 * b + 100, "c": c, "y": 1000 + 50 * (a + b * c) + random.normal(size=rows)}
    return small_config(write_csv(runner.folder / name, columns), "y"), columns


def classification(runner, classes=("cat", "dog", "eel"), name="labels.csv", rows=200):
    """A config, and its columns: the label is that of the largest of some noisy sums of a, b and c."""
    random = np.random.default_rng(len(classes))
    inputs = random.normal(size=(rows, 3)).astype(np.float32)
    scores = inputs @ np.eye(3, len(classes)) + 0.5 * random.normal(size=(rows, len(classes)))
    columns = dict(zip("abc", inputs.T, strict=True)) | {"label": np.array(classes)[scores.argmax(1)]}
    return small_config(write_csv(runner.folder / name, columns), "label"), columns


def matrix(columns, names="abc"):
    return np.stack([columns[name] for name in names], axis=1).astype(np.float32)
