"""Plugins that were built against the headers of a release must load, fuse and give the same numbers for good."""

import hashlib
import json
import re
import subprocess

import numpy as np
import onnxruntime
import pytest
import samples
from support import ROOT, read_csv

STORE = ROOT / "tests" / "compatibility"
PLUGINS = {
    "abi1": {
        "formulas": ["Medley", "Coin", "Jitter", "Level", "Shares", "Surprise", "Expectile"],
        "general": ["Mixer"],
    },
    "abi2": {
        "layers": ["Hashed", "Terraces", "Ripples", "Gate", "Centred", "Blend", "Siblings"],
        "training": ["Logistic", "Damped", "Upright"],
    },
}
HEADER_DIGESTS = {
    "abi1": "264f26a5a54c0cbda208d543fdafe48341e687f0968424ab72ad02e458b75af5",
    "abi2": "829b04022d0c214b4c7ed98f926225e6e8fbc74acdb540fde359328a1fc4c90d",
}
FIRST_LAYERS = [
    {"type": "Mixer", "units": 8},
    {"type": "Medley", "width": 3, "waves": 1, "shape": "hard"},
    "Coin",
    {"type": "Mixer", "units": 3, "init": {"type": "Uniform", "low": -0.3, "high": 0.3}},
    {"type": "Jitter", "layers": ["Level"]},
    "Linear",
]
SECOND_LAYERS = [
    {"type": "Linear", "units": 6},
    {"type": "Centred", "name": "first"},
    {"type": "Linear", "units": 12},
    {"type": "Gate", "name": "second"},
    {"type": "Blend", "from": ["second", "first"]},
    "Siblings",
    "Linear",
]
# Neighbours that must share a stage.
FUSED = {"abi1": ("Medley", "Coin"), "abi2": ("Gate", "Blend")}
# The data is arithmetic, so that no library's generator has a part in it.
ROWS = np.arange(96)
COLUMNS = {"a": ROWS * 7 % 11, "b": ROWS * 5 % 13, "c": ROWS * 3 % 17}
CLASSES = np.array(list("xxyz"))[COLUMNS["a"] // 3]
VALUES = COLUMNS["a"] * COLUMNS["b"] / 50
SGD = {"type": "SGD", "lr": 0.05}
# The columns of the table, the model, the loss, the optimizer, and the training loss that the release computed.
TASKS = {
    "abi1": [
        (
            {"y": CLASSES},
            [*FIRST_LAYERS, "Shares"],
            {"type": "Surprise", "weights": "balanced"},
            SGD,
            1.028863624371013,
        ),
        ({"y": VALUES}, FIRST_LAYERS, "Expectile", SGD, 0.04455816866327673),
    ],
    "abi2": [
        (
            {"kind": CLASSES, "y": VALUES},
            ["Hashed", "Terraces", *SECOND_LAYERS],
            "Logistic",
            "Damped",
            1.3856210025103346,
        ),
        ({"y": CLASSES}, ["Ripples", *SECOND_LAYERS], "CrossEntropy", "Upright", 1.0557304358660808),
    ],
}


@pytest.fixture(scope="module", params=PLUGINS)
def abi(request):
    return request.param


@pytest.fixture(scope="module")
def libraries(tmp_path_factory, abi):
    folder = tmp_path_factory.mktemp(abi)
    for name in PLUGINS[abi]:
        flags = ["-shared", "-std=c++20", "-fPIC", "-fvisibility=hidden", f"-I{STORE / abi / 'vendor'}"]
        subprocess.run(["c++", *flags, STORE / abi / f"{name}.cpp", "-o", folder / f"{name}.so"], check=True)
    return {name: folder / f"{name}.so" for name in PLUGINS[abi]}


def test_the_frozen_headers_are_unchanged(abi):
    digest = hashlib.sha256(b"".join(header.read_bytes() for header in sorted((STORE / abi).rglob("*.h"))))
    assert digest.hexdigest() == HEADER_DIGESTS[abi]


def test_every_field_and_constant_is_pinned():
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "core/include/lamina/abi.h").read_text(), flags=re.DOTALL)
    pins = [f"({name} == " for enum in re.findall(r"enum \{[^}]*", header) for name in re.findall(r"LAMINA_\w+", enum)]
    for struct, body in re.findall(r"typedef struct (\w+) \{([^}]*)", header):
        fields = re.findall(r"\(\*(\w+)\)[^;]*;|(\w+)(?:\[\d\])?;", body)
        pins += [f"PIN({struct}, {function or value}," for function, value in fields]
    layout = (ROOT / "core/registry/abi_layout.cpp").read_text()
    assert len(pins) > 150
    assert [pin for pin in pins if pin not in layout] == []


def test_each_kind_passes_the_checks(runner, device, abi, libraries):
    """On the CPU too, this has NVRTC fuse their source into today's kernels."""
    skipped = {}
    for name, library in libraries.items():
        report = runner.json("plugins", "check", library, "--device", device)
        assert sorted(plugin["name"] for plugin in report["plugins"]) == sorted(PLUGINS[abi][name])
        checks = [check for plugin in report["plugins"] for check in plugin["checks"]]
        skipped |= {check["name"]: check["detail"] for check in checks if check["status"] != "passed"}
    if device == "cpu":
        del skipped["GPU against CPU"]
    if list(skipped) == ["GPU compilation"]:
        pytest.skip(skipped["GPU compilation"])
    assert skipped == {}


def test_they_train_to_the_released_numbers_and_export(runner, device, abi, libraries):
    for columns, layers, loss, optimizer, expected in TASKS[abi]:
        config = {
            "plugins": list(libraries.values()),
            "data": {"train": samples.write_csv(runner.folder / "t.csv", COLUMNS | columns), "target": "y"},
            "model": layers,
            "loss": loss,
            "optimizer": optimizer,
            "train": {"epochs": 3, "batch_size": 32, "precision": "fp64"},
        }
        plan = runner.json("check", "--config", runner.write("plan.yaml", config), "--device", device)
        assert any(all(name in stage for name in FUSED[abi]) for stage in plan["stages"]), json.dumps(plan["stages"])
        run = runner.train(config, device=device)
        assert run.summary["train"]["loss"] == pytest.approx(expected, rel=1e-8)

        model = ["--model", run.folder, *(f"--plugin={library}" for library in libraries.values())]
        runner("predict", *model, "--input", "t.csv", "--output", "p.csv", "--device", device)
        # The graph gives a classifier's probabilities, without the predicted class.
        first = 1 if columns["y"] is CLASSES else 0
        rows = [list(row.values())[first:] for row in read_csv(runner.folder / "p.csv")]
        runner("export", *model, "--onnx", "m.onnx")
        session = onnxruntime.InferenceSession(runner.folder / "m.onnx")
        inputs = {"features": samples.matrix(COLUMNS), "categories": CLASSES.astype(object)[:, np.newaxis]}
        (exported,) = session.run(None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()})
        np.testing.assert_allclose(exported, np.array(rows, float), atol=1e-4)
