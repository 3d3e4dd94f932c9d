"""Tiny made-up files under the names that the docs' examples use."""

import gzip
import re
import shutil
import struct

import numpy as np
import samples
from scipy.io import wavfile
from support import CONFIGS, DIGITS

# The runs that a page may take for granted.
RUNS = {
    "digits": "configs/mlp.yaml",
    "houses": {"data": {"train": "houses.csv", "target": "price"}},
    "fashion": {"data": {"train": {"inputs": "images.gz", "targets": "labels.gz"}}},
    "speech": "configs/speech.yaml",
    "example": {
        "data": {"train": "houses.csv", "target": "price", "features": ["rooms", "area", "age"]},
        "model": [{"type": "Linear", "units": 16}, "ReLU", "Linear"],
    },
}


def train_runs_named_in(runner, text):
    for name in re.findall(r"runs/(\w+)", text):
        if not (runner.folder / "runs" / name).exists():
            runner.train(RUNS[name], "train.epochs=1", out=f"runs/{name}")


def write_tables(runner, random):
    folder, rows = runner.folder, 60
    (folder / "FOLDER").mkdir()
    houses = dict(zip(["rooms", "area", "age"], random.uniform(1, 9, (3, rows)).round(2), strict=True))
    houses |= {"id": np.arange(rows), "town": random.choice(["Ash", "Elm"], rows)}
    prices = 1000 * houses["area"] + random.normal(size=rows)
    samples.write_csv(folder / "new.csv", houses)
    samples.write_csv(folder / "houses.csv", houses | {"price": prices})
    samples.write_csv(folder / "labelled.csv", houses | {"price": prices})
    samples.write_csv(folder / "FOLDER/housing.csv", houses | {"median_house_value": prices})
    for name, end in {"adult.data": "", "adult.test": "."}.items():
        runner.write(
            name, "".join(f"{20 + i % 37}, {'AB'[i % 2]}, {'<=50K' if i % 3 else '>50K'}{end}\n" for i in range(rows))
        )
    (folder / "clicks").mkdir()
    for shard in range(2):
        samples.write_csv(folder / f"clicks/day-{shard}.csv", houses | {"clicked": random.integers(0, 2, rows)})
    day = np.tile(np.arange(400), 2)
    sales = {"day": np.datetime64("2023-01-01") + day, "shop": np.repeat(["a", "b"], 400), "units": 30 + day % 7 * 1.5}
    samples.write_csv(folder / "sales.csv", sales)
    samples.write_csv(folder / "promotions.csv", sales | {"promo": day % 5 // 4, "region": sales["shop"]})
    for name in ("digits.csv", "new_labels.csv"):
        shutil.copy(DIGITS, folder / name)


def write_images(runner, random):
    images, labels = random.integers(0, 256, (40, 4, 4), np.uint8), np.arange(40, dtype=np.uint8) % 2
    for name, values in {"images.gz": images, "labels.gz": labels}.items():
        header = struct.pack(f">HBB{values.ndim}i", 0, 8, values.ndim, *values.shape)
        for prefix in ("", "train-"):
            runner.write(prefix + name, gzip.compress(header + values.tobytes()))
    np.savez(runner.folder / "digits.npz", x_test=images, y_test=labels)
    np.save(runner.folder / "configs/bench/data/tabular_inputs.npy", images)
    np.save(runner.folder / "configs/bench/data/tabular_targets.npy", labels)


def write_sounds(runner, random):
    corpus = [f"speech/train/{i}" for i in range(3)] + ["speech/test/a", "noise/train/a", "noise/known/a"]
    for name in ["noisy", "noisy/a", "clean/a", "speech/a", "noise/a", *(f"configs/corpus/{name}" for name in corpus)]:
        path = runner.folder / f"{name}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(path, 8000, random.normal(0, 0.1, 2000).astype(np.float32))


def fill(runner):
    configs = shutil.copytree(
        CONFIGS, runner.folder / "configs", ignore=shutil.ignore_patterns("corpus", "runs", "*.np*")
    )
    (runner.folder / "data").symlink_to(configs / "data")
    (configs / "bench/data").mkdir(exist_ok=True)
    for name, slow, quick in [("speech.yaml", "units: 1536", "units: 16"), ("sweep.yaml", "epochs: 40", "epochs: 1")]:
        (configs / name).write_text((configs / name).read_text().replace(slow, quick))
    random = np.random.default_rng(0)
    for write in (write_tables, write_images, write_sounds):
        write(runner, random)
