"""Plugins that were built against the headers of version 1 must load, fuse and give the same numbers for good."""

import hashlib
import json
import re
import subprocess

import numpy as np
import onnxruntime
import pytest
import samples
from support import ROOT, read_csv

ABI1 = ROOT / "tests" / "compatibility" / "abi1"
PLUGINS = {"formulas": ["Medley", "Coin", "Jitter", "Level", "Shares", "Surprise", "Expectile"], "general": ["Mixer"]}
LAYERS = [
    {"type": "Mixer", "units": 8},
    {"type": "Medley", "width": 3, "waves": 1, "shape": "hard"},
    "Coin",
    {"type": "Mixer", "units": 3, "init": {"type": "Uniform", "low": -0.3, "high": 0.3}},
    {"type": "Jitter", "layers": ["Level"]},
    "Linear",
]
# What version 1.0.0 computed. The data is arithmetic, so that no library's generator has a part in it.
ROWS = np.arange(96)
COLUMNS = {"a": ROWS * 7 % 11, "b": ROWS * 5 % 13, "c": ROWS * 3 % 17}
TASKS = {
    "classes": (
        np.array(list("xxyz"))[COLUMNS["a"] // 3],
        ["Shares"],
        {"type": "Surprise", "weights": "balanced"},
        1.028863624371013,
    ),
    "values": (COLUMNS["a"] * COLUMNS["b"] / 50, [], "Expectile", 0.04455816866327673),
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("abi1")
    for name in PLUGINS:
        flags = ["-shared", "-std=c++20", "-fPIC", "-fvisibility=hidden", f"-I{ABI1 / 'vendor'}"]
        subprocess.run(["c++", *flags, ABI1 / f"{name}.cpp", "-o", folder / f"{name}.so"], check=True)
    return {name: folder / f"{name}.so" for name in PLUGINS}


def config_for(runner, libraries, task):
    target, last, loss, _ = TASKS[task]
    return {
        "plugins": list(libraries.values()),
        "data": {"train": samples.write_csv(runner.folder / "t.csv", COLUMNS | {"y": target}), "target": "y"},
        "model": LAYERS + last,
        "loss": loss,
        "optimizer": {"type": "SGD", "lr": 0.05},
        "train": {"epochs": 3, "batch_size": 32, "precision": "fp64"},
    }


def test_the_frozen_headers_are_unchanged():
    digest = hashlib.sha256(b"".join(header.read_bytes() for header in sorted(ABI1.rglob("*.h"))))
    assert digest.hexdigest() == "264f26a5a54c0cbda208d543fdafe48341e687f0968424ab72ad02e458b75af5"


def test_every_field_and_constant_is_pinned():
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "core/include/lamina/abi.h").read_text(), flags=re.DOTALL)
    pins = [f"({name} == " for enum in re.findall(r"enum \{[^}]*", header) for name in re.findall(r"LAMINA_\w+", enum)]
    for struct, body in re.findall(r"typedef struct (\w+) \{([^}]*)", header):
        fields = re.findall(r"\(\*(\w+)\)[^;]*;|(\w+)(?:\[\d\])?;", body)
        pins += [f"PIN({struct}, {function or value}," for function, value in fields]
    layout = (ROOT / "core/registry/abi_layout.cpp").read_text()
    assert len(pins) > 150
    assert [pin for pin in pins if pin not in layout] == []


def test_each_kind_passes_the_checks(runner, device, libraries):
    """On the CPU too, this has NVRTC fuse their source into today's kernels."""
    skipped = {}
    for name, library in libraries.items():
        report = runner.json("plugins", "check", library, "--device", device)
        assert sorted(plugin["name"] for plugin in report["plugins"]) == sorted(PLUGINS[name])
        checks = [check for plugin in report["plugins"] for check in plugin["checks"]]
        skipped |= {check["name"]: check["detail"] for check in checks if check["status"] != "passed"}
    if device == "cpu":
        del skipped["GPU against CPU"]
    if list(skipped) == ["GPU compilation"]:
        pytest.skip(skipped["GPU compilation"])
    assert skipped == {}


def test_they_train_to_the_released_numbers_and_export(runner, device, libraries):
    for task, (*_, expected) in TASKS.items():
        config = config_for(runner, libraries, task)
        plan = runner.json("check", "--config", runner.write("plan.yaml", config), "--device", device)
        assert any("Medley" in stage and "Coin" in stage for stage in plan["stages"]), json.dumps(plan["stages"])
        run = runner.train(config, device=device)
        assert run.summary["train"]["loss"] == pytest.approx(expected, rel=1e-8)

        model = ["--model", run.folder, *(f"--plugin={library}" for library in libraries.values())]
        runner("predict", *model, "--input", "t.csv", "--output", "p.csv", "--device", device)
        rows = [
            [cell for name, cell in row.items() if name != "prediction"] for row in read_csv(runner.folder / "p.csv")
        ]
        runner("export", *model, "--onnx", "m.onnx")
        session = onnxruntime.InferenceSession(runner.folder / "m.onnx")
        (exported,) = session.run(None, {"features": samples.matrix(COLUMNS)})
        np.testing.assert_allclose(exported, np.array(rows, float), atol=1e-4)
