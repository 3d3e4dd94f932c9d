import ctypes.util
import json
import os
import pty
import re
from pathlib import Path

import pytest
from support import CONFIGS, Run

MLP = CONFIGS / "mlp.yaml"


def test_help_and_version(runner):
    assert re.fullmatch(r"Lamina \d+\.\d+\.\d+\n", runner("--version").stdout)
    assert all(word in runner("--help").stdout for word in ["--config", "check", "predict", "export", "bench"])
    assert "--onnx" in runner("export", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--config"),
        (["--confg", "x.yaml"], "Did you mean '--config'?"),
        (["mlp.yaml"], "Did you mean '--config mlp.yaml'?"),
        (["chek"], "Did you mean 'check'?"),
        (["--config", MLP, "--device", "gpu"], "auto, cpu, cuda or cuda:N"),
        (["--config", MLP, "--device", "cuda:99"], "No such GPU can be used"),
        (["--config", MLP, "--resume"], "--out"),
        (["--resume", "check", "--config", MLP], "does not take --resume"),
        (["plugins", "Lineer"], "Did you mean 'Linear'?"),
        (["export", "--model", "m"], "--onnx is required"),
    ],
)
def test_wrong_arguments(runner, arguments, cause):
    assert cause in runner.error(*arguments)


@pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="This machine has NVIDIA's driver")
def test_a_missing_driver_is_reported_before_the_data_is_read(runner):
    assert "No such GPU" in runner.error("--config", MLP, "--set", "data.train=absent.csv", "--device", "cuda")


def test_the_automatic_device_is_explained(runner):
    stderr = runner("check", "--config", MLP, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    assert re.search(r"Device: cpu \(.+\), since no GPU can be used: \w", stderr)


def test_json_is_the_summary_and_quiet_is_silent(runner):
    result = runner("--config", MLP, "--set", "train.epochs=1", "--device=cpu", "--json", "--quiet")
    (folder,) = (runner.folder / "runs").iterdir()
    assert json.loads(result.stdout) == Run(folder).summary
    assert result.stderr == ""


def test_a_terminal_gets_a_bar_and_a_pipe_plain_text(runner):
    arguments = ["--config", MLP, "--set", "train.epochs=30", "--set", "train.checkpoint_seconds=0.01"]
    assert not re.search("[\r\x1b]", runner(*arguments).stderr)
    reader, terminal = pty.openpty()
    runner(*arguments, stderr=terminal, env={"TERM": "xterm"})
    shown = b""
    while not shown.endswith(b"\x1b[K"):
        shown += os.read(reader, 1 << 16)
    os.close(reader)
    os.close(terminal)
    assert re.search(rb"\[[#.]{20}\] epoch \d+/30", shown)


def test_output_that_cannot_be_written_is_a_failure(runner):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in runner("plugins", stdout=full, code=1).stderr


def test_check_counts_parameters_and_trains_nothing(runner, device):
    report = runner.json("check", "--config", MLP, "--device", device)
    inputs = report["layers"][0]["inputs"]
    assert [layer["parameters"] for layer in report["layers"]] == [(inputs + 1) * 128, 0, 0, 129 * 10, 0]
    assert sum(report["rows"].values()) == 1797
    text = runner("check", "--config", MLP, "--device", device).stdout
    assert all(part in text for part in ["pixel63", "hidden", f"{report['parameters']:,}", *report["stages"]])
    assert not list(runner.folder.iterdir())


def test_plugins_shows_options(runner):
    assert re.search(r"^Dropout +pointwise", runner("plugins").stdout, re.MULTILINE)
    assert re.search(r"^p +number +0.5 +at least 0 and below 1", runner("plugins", "dropout").stdout, re.MULTILINE)
    assert runner.json("plugins", "Dropout") in runner.json("plugins")["plugins"]


def test_bench_times_the_path_that_training_takes(runner, device):
    result = runner.json("bench", "--config", MLP, "--device", device)
    assert 0 < result["us_per_step_min"] <= result["us_per_step"] <= result["us_per_step_max"]
    assert result["path"] == runner.train(MLP, "train.epochs=1", device=device).summary["path"]
