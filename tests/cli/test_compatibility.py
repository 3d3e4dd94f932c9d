"""Every release's files must still open, and its commands, keys and defaults must still exist."""

import json
import shutil

import numpy as np
import pytest
import released
from released import keys_of
from scipy.io import wavfile
from support import Run, read_csv

RELEASES = sorted(path.parent.name for path in released.STORE.glob("*/interface.json"))
CASES = [(name, config.stem) for name in RELEASES for config in sorted(released.STORE.glob(f"{name}*/*.yaml"))]
each_case = pytest.mark.parametrize(("release", "case"), CASES, indirect=["release"])


@pytest.fixture
def release(request, runner):
    """Fills the test's folder with a copy of the release's, and gives its interface.

    A folder VERSION-TOPIC holds further cases, which that release wrote later on.
    """
    for folder in (released.STORE / request.param, *released.STORE.glob(f"{request.param}-*")):
        shutil.copytree(folder, runner.folder, dirs_exist_ok=True)
    for config in runner.folder.glob("*/*/config.yaml"):
        config.write_text(config.read_text().replace(str(released.WORKSHOP), str(runner.folder)))
    return json.loads((runner.folder / "interface.json").read_text())


def assert_same_table(rows, stored, tolerance):
    """A later release may add columns."""
    assert len(rows) == len(stored) > 0
    for row, old in zip(rows, stored, strict=True):
        for name, cell in old.items():
            if isinstance(cell, dict):
                assert_same_table([row[name]], [cell], tolerance)
            elif row[name] != cell:
                assert float(row[name]) == pytest.approx(float(cell), rel=tolerance, abs=tolerance)


def assert_ends_as(run, stored):
    tolerance = 1e-7 if stored.summary["precision"] == "fp64" else 2e-3
    assert run.weights.keys() == stored.weights.keys()
    for name, values in stored.weights.items():
        np.testing.assert_allclose(run.weights[name], values, rtol=tolerance, atol=tolerance, err_msg=name)
    assert keys_of(stored.summary) - keys_of(run.summary) <= {"us_per_step: number"}
    assert keys_of(stored.config) <= keys_of(run.config)
    if (stored.folder / "trials.csv").exists():
        assert_same_table(run.trials, stored.trials, tolerance)
    else:
        assert_same_table(run.epochs, stored.epochs, tolerance)


def test_this_release_is_stored(runner):
    assert runner("--version").stdout.split()[1] in RELEASES, "See tests/cli/released.py."


@each_case
def test_a_model_predicts_what_it_did(runner, device, release, case):
    arguments, output = released.PREDICTIONS[case]
    runner(
        "predict", "--model", f"{case}/finished/model.safetensors", *arguments, "--output", output, "--device", device
    )
    now, then = runner.folder / output, runner.folder / case / output
    if now.suffix == ".wav":
        np.testing.assert_allclose(wavfile.read(now)[1], wavfile.read(then)[1], atol=2)
    else:
        assert list(read_csv(now)[0]) == list(read_csv(then)[0])
        assert_same_table(read_csv(now), read_csv(then), 1e-5)


@each_case
def test_a_stopped_run_resumes_to_the_same_end(runner, device, release, case):
    run = runner.train(f"{case}.yaml", out=f"{case}/stopped", resume=True, device=device)
    assert "Resuming" in run.stderr
    assert_ends_as(run, Run(runner.folder / case / "finished"))


@each_case
def test_a_config_repeats_its_run(runner, release, case):
    for config in [f"{case}/finished/config.yaml"] + [f"{case}.yaml"] * (case not in released.AUTOMATIC):
        assert_ends_as(runner.train(config), Run(runner.folder / case / "finished"))


@pytest.mark.parametrize("release", RELEASES, indirect=True)
def test_flags_keys_and_defaults_remain(runner, release, is_built_with_cuda):
    release.pop("python", None)  # test_python_compatibility.py checks those names.
    assert set(release.pop("flags")) - released.flags(runner) == set()
    assert set(release.pop("settings")) - released.settings(runner.json("schema")) == set()
    for command, keys in release.items():
        promised = {key for key in keys if is_built_with_cuda or not key.startswith("gpu_preview.")}
        assert promised - released.report_keys(runner, command) == set(), command
