"""Starts the runner as several ranks on this machine, which talk through shared memory and the loopback alone."""

import contextlib
import ctypes
import importlib.util
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import samples
from support import BUILD, PROGRAM, Runner

AVAILABLE = shutil.which("mpirun") and (BUILD / "core" / "ranks" / "mpi.so").exists()
needs_mpi = pytest.mark.skipif(not AVAILABLE, reason="needs Open MPI")

SETTINGS = {
    "plm": "isolated",
    "pml": "ob1",
    "btl": "self,vader",
    "btl_vader_single_copy_mechanism": "none",
    "oob_tcp_if_include": "lo",
    "rmaps_base_oversubscribe": "1",
    "hwloc_base_binding_policy": "none",
    "mpi_yield_when_idle": "1",
}
ENVIRONMENT = {f"OMPI_MCA_{name}": value for name, value in SETTINGS.items()} | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


class Launcher(Runner):
    """A Runner that goes through mpirun. `ranks` is their number, or a list with mpirun's own options for each."""

    def start(self, *arguments, ranks=2, env=None, mpirun=(), executable=PROGRAM, **options):
        program = [executable, *arguments]
        each = [[]] * ranks if isinstance(ranks, int) else ranks
        command = ["mpirun", *mpirun, *[word for own in each for word in (":", "-n", 1, *own, *program)][1:]]
        # Two jobs that make the same session folder at once may fail.
        session = {"OMPI_MCA_orte_tmpdir_base": tempfile.mkdtemp(dir=self.folder)}
        defaults = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "text": True}
        defaults |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = self.environment | ENVIRONMENT | session | (env or {})
        return subprocess.Popen(list(map(str, command)), env=environment, **(defaults | options))

    @contextlib.contextmanager
    def running(self, *arguments, **options):
        with self.start(*arguments, **options) as job:
            try:
                yield job
            finally:
                for pid in rank_pids(job).values():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                job.kill()

    def _new_name(self, stem):
        return super()._new_name(f"mpi-{stem}")


def rank_pids(job):
    """The processes of a job that are still there, by rank."""
    pids = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, KeyError):
            if int((process / "stat").read_text().rpartition(")")[2].split()[1]) == job.pid:
                variables = dict(
                    entry.partition(b"=")[::2] for entry in (process / "environ").read_bytes().split(b"\0")
                )
                pids[int(variables[b"OMPI_COMM_WORLD_RANK"])] = int(process.name)
    return pids


def nccl_environment():
    """Lets the runner find NCCL: the system's, or else the one that came with PyTorch."""
    with contextlib.suppress(OSError):
        ctypes.CDLL("libnccl.so.2")
        return {}
    package = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nccl")
    if not package:
        pytest.skip("needs NCCL")
    folders = [f"{folder}/lib" for folder in package.submodule_search_locations]
    return {"LD_LIBRARY_PATH": ":".join([*folders, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])}


def wait_for_an_epoch(job, folder):
    metrics, deadline = folder / "metrics.jsonl", time.monotonic() + 120
    while not (metrics.exists() and metrics.stat().st_size):
        assert job.poll() is None, job.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def hard_run(runner, rows=77):
    """A config with every feature that combines a batch's rows, and a batch that 2 or 3 ranks cannot split evenly."""
    config, columns = samples.classification(runner, rows=rows)
    samples.write_csv(config["data"]["train"], columns | {"w": np.random.default_rng(1).uniform(0, 3, rows)})
    validation = shutil.copy(config["data"]["train"], runner.folder / "validation.csv")
    config["data"] |= {"weight": "w", "test": 0, "validation": validation}
    dropout = {"type": "Dropout", "p": 0.2}
    config["model"] = [{"type": "Linear", "units": 20, "bias": False}, "BatchNorm", "Tanh", dropout, "Linear"]
    config["loss"] = {"type": "CrossEntropy", "class_weights": [1, 2, 0.5]}
    config["train"] = {"epochs": 12, "batch_size": 25, "clip_norm": 0.3, "precision": "fp64"}
    return config


def assert_same_weights(found, expected, tolerance):
    assert found.weights.keys() == expected.weights.keys()
    for name, values in expected.weights.items():
        np.testing.assert_allclose(found.weights[name], values, rtol=0, atol=tolerance, err_msg=name)


def assert_same_run(found, expected, tolerance=1e-9):
    assert_same_weights(found, expected, tolerance)
    for part in ("train", "validation"):
        losses = [[epoch[part]["loss"] for epoch in run.epochs] for run in (found, expected)]
        np.testing.assert_allclose(*losses, rtol=0, atol=tolerance)
    assert found.summary["best_epoch"] == expected.summary["best_epoch"]


def assert_same_sweep(found, expected):
    assert len(found.trials) == len(expected.trials)
    for row, expected_row in zip(found.trials, expected.trials, strict=True):
        for key, cell in expected_row.items():
            is_metric = key.startswith(("train.", "validation.", "test.")) and cell
            assert float(row[key]) == pytest.approx(float(cell), abs=1e-9) if is_metric else row[key] == cell, key
    assert found.summary["sweep"]["members"] == expected.summary["sweep"]["members"]
    assert_same_weights(found, expected, 1e-9)
