"""Twenty steps in fp64 end within 1e-9 of PyTorch, whose results parity/make_fixtures.py stored."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

FIXTURES = Path(__file__).parent / "parity"
TABLE = FIXTURES / "table.csv"
CASES = [json.loads(line) for line in (FIXTURES / "cases.jsonl").read_text().splitlines()]
SETTINGS = [
    f"data.train={TABLE}",
    "data.validation=0",
    "data.normalize=None",
    "train.precision=fp64",
    "train.shuffle=false",
    "train.init_from=start.safetensors",
]


def assert_close(actual, expected, what):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9, err_msg=what)


def test_every_layer_without_noise_has_a_case(runner):
    compared = json.dumps([case["config"] for case in CASES])
    missing = {plugin["name"] for plugin in runner.json("plugins")["plugins"] if f'"{plugin["name"]}"' not in compared}
    assert missing == {"Binary", "Dropout", "GaussianNoise"}


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_training_matches_pytorch(runner, device, case):
    save_file({name: np.array(values) for name, values in case["start"].items()}, runner.folder / "start.safetensors")
    run = runner.train(case["config"], *SETTINGS, "data.normalize_target=None", device=device)

    assert run.summary["steps"] == 20
    assert run.weights.keys() == case["end"].keys()
    for name, values in run.weights.items():
        assert_close(values, case["end"][name], name)
    assert_close(run.summary["train"]["loss"], case["loss"], "the loss at inference")

    if "predictions" in case:
        output = runner("predict", "--model", run.folder, "--input", TABLE, "--device", device).stdout
        expected = np.array(case["predictions"])
        rows = list(csv.reader(output.splitlines()))[1 : 1 + len(expected)]
        assert_close([[float(cell) for cell in row[-expected.shape[1] :]] for row in rows], expected, "predictions")
