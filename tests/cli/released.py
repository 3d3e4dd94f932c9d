"""What a release wrote and offered, stored in tests/compatibility/VERSION for every later release to be held to.

Run this file once for each release, on its build: PYTHONPATH=build/python python3 tests/cli/released.py
"""

import inspect
import json
import pickle
import re
import shutil
import signal
import tempfile
from pathlib import Path

import lamina
import numpy as np
import pandas
import samples
import yaml
from scipy.io import wavfile
from support import BUILD, ROOT, Runner

STORE = ROOT / "tests" / "compatibility"
# Run folders hold absolute paths, so the stored ones are made in a place that says nothing of their maker.
WORKSHOP = Path("/tmp/lamina-release")


def embedded(*layers):
    """A regression on the table, whose model starts with these layers."""
    return {
        "data": {"train": "table.csv", "target": "size", "missing": [-200]},
        "model": [*layers, {"type": "Linear", "units": 4, "bias": False}, "BatchNorm", "Tanh", "Dropout", "Linear"],
        "loss": "MSE",
        "optimizer": {"type": "AdamW", "lr": 0.02},
        "train": {"epochs": 12, "batch_size": 8, "precision": "fp64"},
    }


CATEGORIES = {"type": "Embedding", "embedding_dim": 2}
CONFIGS = {
    "table": {
        "data": {"train": "table.csv", "target": "label", "test": 0.2, "missing": [-200], "weight": "weight"},
        "model": [
            {"type": "Embedding", "embedding_dim": 2},
            {"type": "Linear", "units": 6, "name": "hidden", "bias": False},
            "BatchNorm",
            {"type": "Residual", "layers": ["LayerNorm", "PReLU", "Dropout", "Linear"]},
            "Linear",
            "Softmax",
        ],
        "loss": {"type": "CrossEntropy", "class_weights": "balanced"},
        "optimizer": {"type": "AdamW", "lr": 0.02},
        "schedule": {"type": "Cosine", "warmup_epochs": 1},
        "train": {"epochs": 12, "batch_size": 8, "precision": "fp32"},
    },
    "streamed": {
        "data": {"train": "table.csv", "target": "fresh", "chunk_rows": 16},
        "model": [{"type": "Linear", "units": 3}, "GELU", "Linear"],
        "loss": "BinaryCrossEntropy",
        "optimizer": {"type": "SGD", "lr": 0.1},
        "train": {"epochs": 12, "batch_size": 8, "precision": "fp64"},
    },
    "series": {
        "data": {
            "train": "series.csv",
            "target": "units",
            "time": "day",
            "group": "shop",
            "window": {"lags": 4, "horizon": 2},
            "validation": 0.2,
            "test": 0.2,
            "normalize": "MinMax",
        },
        "model": [{"type": "Linear", "units": 4}, "Tanh", "Linear"],
        "loss": {"type": "Quantile", "quantiles": [0.2, 0.5]},
        "optimizer": {"type": "SGD", "lr": 0.05, "momentum": 0.9},
        "train": {"epochs": 12, "batch_size": 4, "precision": "fp64"},
    },
    "sweep": {
        "data": {"train": "table.csv", "target": "size", "test": 0.2, "normalize": "Quantile", "missing": [-200]},
        "model": [{"type": "Linear", "units": 2}, "Tanh", "Linear"],
        "loss": "MSE",
        "optimizer": "Adam",
        "train": {"epochs": 40, "batch_size": 8, "precision": "fp64"},
        "sweep": {
            "method": "tpe",
            "trials": 16,
            "round_size": 4,
            "space": {"optimizer.lr": {"log_uniform": [1e-3, 0.1]}, "model.1": ["Tanh", "SiLU"]},
            "ensemble": 2,
        },
    },
    "sound": {
        "data": {
            "train": {"clean": "clean", "noise": "noise.wav"},
            "validation": 0.34,
            "audio": {"frame": 16, "context": 1, "target": "gain", "snr": [5], "mixes": 1, "lead_in": 0.02},
        },
        "model": [{"type": "Linear", "units": 4}, "Tanh", "Linear", "Sigmoid"],
        "loss": "MSE",
        "optimizer": {"type": "Adam", "lr": 0.01},
        "train": {"epochs": 12, "batch_size": 32, "precision": "fp32"},
    },
    "periodic": embedded(CATEGORIES, {"type": "PeriodicEmbedding", "embedding_dim": 3, "frequencies": 2}),
    "piecewise": embedded(CATEGORIES, {"type": "PiecewiseLinearEmbedding", "embedding_dim": 3, "bins": 4}),
    "fourier": embedded({"type": "FourierFeatures", "frequencies": 3, "sigma": 0.1}),
    "automatic": {
        "data": {"train": "table.csv", "target": "fresh", "missing": [-200], "validation": 0.4, "positive": "no"},
        "model": {"width": 4, "depth": 1, "members": 2},
        "threshold": "f1",
        "train": {"epochs": 12, "patience": 12, "batch_size": 8, "precision": "fp64"},
    },
    "portfolio": {
        "data": {"train": "table.csv", "target": "size", "missing": [-200], "normalize": "Robust"},
        "model": [{"type": "Linear", "units": 4}, "SwiGLU", "Linear"],
        "loss": "MSE",
        "optimizer": "RMSprop",
        "train": {"epochs": 40, "batch_size": 8, "precision": "fp64"},
        "sweep": {
            "folds": 2,
            "ensemble": "greedy",
            "portfolio": [{"optimizer.lr": 0.003 * i, "model.0.units": 2 * i} for i in range(1, 7)],
        },
    },
    "graph": {
        "data": {"train": "table.csv", "target": ["depth", "label"], "missing": [-200]},
        "model": [
            {"type": "Linear", "units": 4, "name": "first"},
            {"type": "Tanh", "name": "left"},
            {"type": "Linear", "share": "first", "from": "input"},
            {"type": "SiLU", "name": "right"},
            {"type": "Concat", "from": ["left", "right"], "name": "both"},
            {"type": "Linear", "name": "value"},
            {"type": "Linear", "name": "kind", "from": "both"},
        ],
        "loss": [
            {"type": "GaussianNLL", "output": "value", "target": "depth"},
            {"type": "Focal", "output": "kind", "target": "label", "weight": 0.5},
        ],
        "optimizer": {"type": "Lion", "lr": 0.005, "groups": [{"layers": ["first"], "lr_scale": 0.5}]},
        "train": {"epochs": 12, "batch_size": 8, "precision": "fp64", "ema": 0.8},
    },
    "autoencoder": {
        "data": {"train": "table.csv", "task": "reconstruction", "missing": [-200]},
        "model": [{"type": "Linear", "units": 6}, "Tanh", {"type": "Linear", "units": 3, "name": "code"}, "Linear"],
        "loss": "MSE",
        "optimizer": {"type": "Muon", "lr": 0.02},
        "schedule": {"type": "Plateau", "patience": 1},
        "train": {"epochs": 12, "batch_size": 8, "precision": "fp64"},
    },
    "forecast": {
        "data": {
            "train": "series.csv",
            "target": "units",
            "time": "day",
            "group": "shop",
            "window": {"lags": 7, "horizon": 2, "scale": "window"},
            "validation": 0.3,
        },
        "model": [{"type": "Linear", "units": 4}, "Tanh", "Linear"],
        "loss": "MSE",
        "optimizer": {"type": "Adam", "lr": 0.01},
        "train": {"epochs": 12, "batch_size": 4, "precision": "fp64"},
    },
}
# A later release may choose otherwise for these, so only the config that a run has pinned must repeat it.
AUTOMATIC = ["automatic"]
# The input of each prediction, and the name of its output.
PREDICTIONS = {
    "table": (["--input", "new.csv", "--keep", "colour"], "prediction.csv"),
    "streamed": (["--input", "new.csv"], "prediction.csv"),
    "series": (["--input", "series.csv", "--steps", "5"], "prediction.csv"),
    "sweep": (["--input", "new.csv"], "prediction.csv"),
    "sound": (["--input", "noisy.wav"], "prediction.wav"),
    **dict.fromkeys(["periodic", "piecewise", "fourier"], (["--input", "new.csv"], "prediction.csv")),
    **dict.fromkeys(["automatic", "graph"], (["--input", "new.csv"], "prediction.csv")),
    "portfolio": (["--input", "new.csv", "--interval", "0.8"], "prediction.csv"),
    "autoencoder": (["--input", "new.csv", "--layer", "code"], "prediction.csv"),
    "forecast": (["--input", "series.csv", "--steps", "5", "--interval", "0.8"], "prediction.csv"),
}
# Commands whose --json output keeps its keys. They run in a copy of the release's folder.
REPORTS = [
    "check --config table.yaml",
    "check --config sweep.yaml",
    "bench --config table.yaml",
    "predict --model table/finished --input new.csv",
    "predict --model table/finished --input new.csv --output out.csv",
    "evaluate --model table/finished --input table.csv",
    "evaluate --model series/finished --input series.csv",
    "evaluate --model sweep/finished --input table.csv",
    "evaluate --model sound/finished --input clean --noise noise.wav",
    "evaluate --model automatic/finished --input table.csv",
    "evaluate --model graph/finished --input table.csv",
    "explain --model table/finished --input table.csv",
    "explain --model table/finished --input new.csv --rows --output out.csv",
    "compare periodic/finished piecewise/finished",
    "export --model table/finished --onnx out.onnx",
    "plugins",
    "plugins new fresh",
    "plugins check {build}/layers/relu.so",
]


def keys_of(value, path=""):
    """The dotted path of each value that is not null, with its kind. All items of a list have one path."""
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in keys_of(item, f"{path}.{name}".lstrip("."))}
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    kinds = {bool: "boolean", str: "text", int: "number", float: "number"}
    return set() if value is None else {f"{path}: {kinds[type(value)]}"}


def report_keys(runner, command):
    arguments = [word.format(build=BUILD) for word in command.split()]
    if "--device" in runner(*arguments, "--help").stdout:
        arguments += ["--device", "cpu"]
    return keys_of(runner.json(*arguments))


def flags(runner):
    commands = {"", "schema"} | {re.match(r"plugins (new|check)|\w+", line)[0] for line in REPORTS}
    helps = {command: runner(*command.split(), "--help").stdout for command in commands}
    option = re.compile(r"^ +(?:-h, *)?(--[a-z-]+)", re.MULTILINE)
    return {f"{command} {flag}".strip() for command, text in helps.items() for flag in option.findall(text)}


def settings(schema, owner=""):
    """Each key of the config with its default, and each word that it takes, under its section or component."""
    if isinstance(schema, list):
        return {setting for item in schema for setting in settings(item, owner)}
    if not isinstance(schema, dict):
        return set()
    found = {f"{owner} takes {json.dumps(word)}" for word in schema.get("enum", [])}
    if "default" in schema:
        found.add(f"{owner} = {json.dumps(schema['default'])}")
    properties = schema.get("properties", {})
    component = re.findall(r'"(?:const|enum)": \[?"(\w+)"', json.dumps(properties.get("type")))
    for name, item in (properties | schema.get("definitions", {})).items():
        if name != "type":
            path = ".".join(filter(None, [owner, *component[:1], name]))
            found |= {path} | settings(item, path)
    return found.union(*(settings(schema.get(key), owner) for key in ("anyOf", "oneOf", "allOf", "items", "then")))


def python_names():
    """Each public name of the package, each public member of its classes, and each of their arguments."""
    model = lamina.load(STORE / "1.0.0" / "table" / "finished", device="cpu")
    names = {f"Model.{name}" for name in vars(model) if not name.startswith("_")}
    for name in lamina.__all__:
        found = getattr(lamina, name)
        members = dict(inspect.getmembers(found)) if inspect.isclass(found) else {}
        names.add(name)
        for path, member in ({name: found} | {f"{name}.{key}": value for key, value in members.items()}).items():
            # What scikit-learn and Python's own classes pass down is not Lamina's to keep.
            owner = getattr(getattr(member, "fget", member), "__module__", None) or ""
            if "._" in path or not owner.startswith("lamina"):
                continue
            names.add(path)
            if inspect.isfunction(member) or hasattr(member, "get_params"):
                arguments = inspect.signature(member).parameters.values()
                names |= {f"{path}({argument_text(place, argument)})" for place, argument in enumerate(arguments)}
    return names


def argument_text(place, argument):
    position = f"{place}: " if argument.kind == argument.POSITIONAL_OR_KEYWORD else ""
    return position + argument.name + ("" if argument.default is argument.empty else f"={argument.default!r}")


def new_rows(folder):
    return pandas.read_csv(folder / "new.csv", na_values=[-200])[["size", "depth", "fresh"]]


def write_pickle(folder):
    """A fitted estimator, with its probabilities for the new rows."""
    table = pandas.read_csv(folder / "table.csv", na_values=[-200])
    estimator = lamina.Classifier(effort="quick", device="cpu").fit(table[new_rows(folder).columns], table["label"])
    (folder / "classifier.pickle").write_bytes(pickle.dumps((estimator, estimator.predict_proba(new_rows(folder)))))


def write_data(folder):
    random = np.random.default_rng(0)
    for name, rows in {"table.csv": 60, "new.csv": 8}.items():
        size = random.normal(50, 10, rows).round(1)
        colours = ["red", "green", "blå", ""] + ["unseen"] * (name == "new.csv")
        columns = {
            "size": size,
            "depth": np.where(random.random(rows) < 0.2, random.choice(["", "-200"], rows), (size / 7).round(2)),
            "colour": np.resize(colours, rows),
            "fresh": random.choice(["yes", "no"], rows),
            "seen": np.datetime64("2020-01-01") + random.integers(0, 1000, rows),
            "weight": random.integers(1, 4, rows),
            "label": np.array(["small", "medium", "large"])[np.digitize(size, [45, 55])],
        }
        samples.write_csv(folder / name, columns)
    day = np.tile(np.arange(40), 2)
    series = {
        "day": np.datetime64("2024-01-01") + day,
        "shop": np.repeat(["north", "south"], 40),
        "price": random.uniform(1, 2, 80).round(2),
        "units": (20 + 5 * np.sin(day) + random.normal(size=80)).round(1),
    }
    samples.write_csv(folder / "series.csv", series)
    (folder / "clean").mkdir()
    sounds = {f"clean/{i}.wav": 6000 * np.sin(np.arange(600) * (0.3 + 0.2 * i)) * np.hanning(600) for i in range(3)}
    sounds["noise.wav"] = random.normal(0, 1000, 1200)
    sounds["noisy.wav"] = sounds["clean/1.wav"] + random.normal(0, 500, 600)
    for name, wave in sounds.items():
        wavfile.write(folder / name, 8000, wave.astype(np.int16))


def stop_part_way(runner, name):
    """Says whether the run was stopped before its end, which on a busy machine it may not be."""
    folder = runner.folder / name / "stopped"
    shutil.rmtree(folder, ignore_errors=True)
    log = folder / ("trials.csv" if "sweep" in CONFIGS[name] else "metrics.jsonl")
    # A portfolio's trials are one round, so their lines all come at its end.
    lines = {"sweep": 2, "portfolio": 1}.get(name, 3)
    saved = folder / "checkpoint.safetensors"
    with runner.start(*runner.training(f"{name}.yaml", "train.checkpoint_seconds=0", out=folder)) as process:
        while process.poll() is None and not (saved.exists() and log.exists() and log.read_text().count("\n") >= lines):
            pass
        process.send_signal(signal.SIGINT)
        process.wait()
    whole = (runner.folder / name / "finished" / log.name).read_text()
    return log.read_text().count("\n") < whole.count("\n")


def write_case(runner, name):
    runner.write(f"{name}.yaml", yaml.safe_dump(CONFIGS[name], sort_keys=False, default_flow_style=None))
    run = runner.train(f"{name}.yaml", out=f"{name}/finished")
    assert any(stop_part_way(runner, name) for _ in range(20)), f"{name} ends too soon to be stopped."
    arguments, output = PREDICTIONS[name]
    runner("predict", "--model", run.folder, *arguments, "--output", f"{name}/{output}", "--device", "cpu")
    for unused in ("*/report.html", "*/.lock", "finished/checkpoint.safetensors"):
        for file in (runner.folder / name).glob(unused):
            file.unlink()


def main():
    shutil.rmtree(WORKSHOP, ignore_errors=True)
    WORKSHOP.mkdir()
    runner = Runner(WORKSHOP)
    target = STORE / runner("--version").stdout.split()[1]
    assert not target.exists(), f"{target} is released, and stays as it is."
    write_data(WORKSHOP)
    for name in CONFIGS:
        write_case(runner, name)
    write_pickle(WORKSHOP)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Runner(shutil.copytree(WORKSHOP, Path(scratch) / "copy"))
        interface = {command: report_keys(copy, command) for command in REPORTS}
    interface |= {"flags": flags(runner), "settings": settings(runner.json("schema")), "python": python_names()}
    runner.write("interface.json", json.dumps(interface, indent=1, default=sorted) + "\n")
    shutil.move(WORKSHOP, target)


if __name__ == "__main__":
    main()
