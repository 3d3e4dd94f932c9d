"""Random runs on tables with awkward names. Each file that they write is read back, by Lamina and by another reader."""

import json
import os
import random

import numpy as np
import pytest
import samples
import yaml
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import Runner, read_csv

SEED = os.environ.get("LAMINA_PROPERTY_SEED", "0")
CASES = 4 * int(os.environ.get("LAMINA_PROPERTY_SCALE", "1"))
ROWS = 60

# Each means something to YAML, JSON or CSV.
WORDS = [
    "a,b",
    'say "x"',
    "two\nlines",
    "off",
    "1e3x",
    "é漢😀",
    "k: v",
    "# c",
    "back\\slash",
    "it's",
    "a;b",
    "[x]",
    "*y",
]
WORDS += ["=1+1", "~z", "next\x85line", "line \u2028 end", "del\x7fete", "c1\x9f", "no\xa0break", "no\uffffne"]

LAYERS = ["ReLU", "GELU", "PReLU", "LayerNorm", "BatchNorm", "Dropout", {"type": "Residual", "layers": ["Linear"]}]
FIRST_LAYERS = ["Embedding", "PeriodicEmbedding", "PiecewiseLinearEmbedding", "GaussianNoise"]


def draw_config(runner, case):
    dice = random.Random(f"{SEED} {case}")
    number, word, target = dice.sample(WORDS, 3)
    labels = dice.sample(WORDS, dice.choice([2, 3]))
    is_regression = case % 2 == 0
    for name in ("train.csv", "test.csv"):
        sizes = [dice.gauss(0, 1) for _ in range(ROWS)]
        columns = {
            number: ["" if dice.random() < 0.1 else size * 10.0 ** (case % 7 - 3) for size in sizes],
            word: dice.choices(WORDS, k=ROWS),
            target: [size + dice.random() if is_regression else dice.choice(labels) for size in sizes],
        }
        samples.write_csv(runner.folder / name, columns)
    hidden = {"type": "Linear", "units": dice.randint(2, 9), "name": dice.choice(WORDS)}
    data = {"train": "train.csv", "test": "test.csv", "target": target, "missing": [f"no {word}" for word in WORDS]}
    return {
        "seed": dice.getrandbits(62),
        "data": data | {"normalize": dice.choice(["Standard", "MinMax", "Quantile"])},
        "model": [dice.choice(FIRST_LAYERS), hidden, *dice.sample(LAYERS, 3), "Linear"],
        "loss": dice.choice(["MSE", "Huber", "Quantile"] if is_regression else ["CrossEntropy"]),
        "optimizer": {"type": dice.choice(["SGD", "Adam", "AdamW", "Lion", "RMSprop"]), "lr": dice.uniform(1e-5, 1e-2)},
        "schedule": {"type": dice.choice(["Constant", "Exponential"]), "warmup_epochs": dice.random()},
        "train": {
            "epochs": 4,
            "batch_size": dice.choice([6, 16, 100]),
            "validate_every": dice.randint(1, 2),
            "precision": dice.choice(["fp64", "fp32", "bf16"]),
        },
    }


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def assert_same_tensors(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, err_msg=name, strict=True)


@pytest.fixture(scope="module", params=range(CASES))
def trained(request, tmp_path_factory):
    runner = Runner(tmp_path_factory.mktemp("round_trips"))
    config = draw_config(runner, request.param)
    return runner, config, runner.train(config)


def test_config_yaml_holds_what_was_given_and_repeats_the_run(trained):
    runner, config, run = trained
    assert run.config["seed"] == config["seed"]
    assert all(run.config["data"][key] == config["data"][key] for key in ("target", "missing"))
    assert run.config["optimizer"].items() >= config["optimizer"].items()
    assert run.config["model"][1].items() >= config["model"][1].items()
    again = runner.train(run.folder / "config.yaml")
    assert again.model_bytes == run.model_bytes
    assert again.config == run.config


def test_the_model_gives_the_summary_after_another_program_saved_it(trained):
    runner, _, run = trained
    with safe_open(run.folder / "model.safetensors", "np") as file:
        save_file(run.weights, runner.folder / "copy.safetensors", file.metadata())
    found = runner.json("evaluate", "--model=copy.safetensors", "--input=test.csv", "--device=cpu")
    expected = strict_json((run.folder / "summary.json").read_text())["test"]
    assert "loss" in expected
    assert {name: found[name] for name in expected} == expected


def test_a_checkpoint_holds_the_metrics_and_all_that_a_run_needs(trained):
    runner, config, run = trained
    saved = load_file(run.folder / "checkpoint.safetensors")
    with (run.folder / "metrics.jsonl").open() as lines:
        epochs = [strict_json(line) for line in lines]
    rows = [[each["train"]["loss"], each.get("validation", {}).get("loss", np.nan), each["lr"]] for each in epochs]
    np.testing.assert_array_equal(rows, saved["trials.0.history"])

    runner.train(config, "train.epochs=2", out="halves")
    resumed = runner.train(config, out="halves", resume=True)
    assert_same_tensors(load_file(resumed.folder / "checkpoint.safetensors"), saved)
    assert (resumed.model_bytes, resumed.epochs) == (run.model_bytes, run.epochs)


def test_predictions_read_back_exactly(trained):
    runner, _, run = trained
    given = read_csv(runner.folder / "test.csv")
    kept = list(given[0])[1]
    command = ["predict", "--model", run.folder, "--input=test.csv", "--device=cpu", "--verbatim", "--keep", kept]
    runner(*command, "--output=predictions.csv")
    rows = read_csv(runner.folder / "predictions.csv")
    columns = runner.json(*command)["columns"]
    assert list(rows[0]) == list(columns)
    assert columns[kept] == [row[kept] for row in given]
    for name, cells in columns.items():
        assert [row[name] if isinstance(cells[0], str) else float(row[name]) for row in rows] == cells


def test_the_files_of_a_sweep_agree(trained):
    runner, config, _ = trained
    activations = [{"type": "LeakyReLU", "negative_slope": 1e-7}, {"type": "GELU", "approximate": "tanh"}]
    space = {"optimizer.lr": {"log_uniform": [1e-5, 1e-2]}, "model.2": activations}
    config = config | {"sweep": {"trials": 3, "space": space}}
    sweep = runner.train(config, out="sweep")
    trials, model = sweep.trials, sweep.model_bytes
    best = yaml.safe_load((sweep.folder / "best.yaml").read_text())
    (row,) = [row for row in trials if yaml.safe_load(row["optimizer.lr"]) == best["optimizer"]["lr"]]
    assert yaml.safe_load(row["model.2"]) == best["model"][2]
    assert float(row["validation.loss"]) == pytest.approx(sweep.summary["validation"]["loss"], rel=1e-5)
    assert runner.train(sweep.folder / "best.yaml").model_bytes == model
    assert runner.train(sweep.folder / "config.yaml").trials == trials

    # The checkpoint alone brings the others back.
    for name in ("trials.csv", "model.safetensors", "best.yaml"):
        (sweep.folder / name).unlink()
    runner.train(config, out="sweep", resume=True)
    assert (sweep.trials, sweep.model_bytes) == (trials, model)
