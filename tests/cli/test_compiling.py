"""How the GPU's kernels get compiled: by a program of their own, and for a large table while it is read."""

import gzip
import signal
import subprocess

import numpy as np
import pytest
from support import BUILD, copy_of_program

WORKER = BUILD / "core" / "cuda" / "nvrtc_worker"
CHECK = ["plugins", "check", BUILD / "losses" / "mse.so", "--device=cpu"]

pytestmark = pytest.mark.skipif(not WORKER.exists(), reason="This Lamina has no CUDA compiler.")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "lacks lib/lamina/nvrtc_worker"),
        ("kill -KILL $$", "NVRTC ended before it had compiled"),
        (f"'{WORKER}' \"$@\" | head -c 1000", "NVRTC ended before it had compiled"),
        (f"shift; exec '{WORKER}' absent.so \"$@\"", "NVRTC failed: absent.so"),
    ],
    ids=["absent", "killed", "cut-short", "no-library"],
)
def test_a_compiler_that_fails_is_named_and_leaves_nothing_in_the_cache(runner, script, message):
    program = copy_of_program(runner.folder)
    if script:
        runner.write(WORKER.relative_to(BUILD), f"#!/bin/sh\n{script}\n").chmod(0o755)
    command = [program, *CHECK]
    environment = runner.environment | {"LAMINA_CACHE": str(runner.folder / "cache")}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1 and message in result.stdout + result.stderr
    assert not list(runner.folder.glob("cache/*"))


def test_it_compiles_for_a_program_that_ignores_its_children(runner):
    runner.environment["LAMINA_CACHE"] = str(runner.folder / "cache")
    runner(*CHECK, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert list(runner.folder.glob("cache/*.kernels"))


@pytest.mark.gpu
@pytest.mark.parametrize("is_sorted", [False, True])
def test_compiling_while_a_table_is_read_changes_nothing_and_wastes_no_kernel(runner, is_sorted):
    """A gzipped file is not previewed. The preview of a sorted one has only one class, and fails."""
    x = np.random.default_rng(0).standard_normal(1_500_000).round(4)
    text = "x,label\n" + "".join(
        f"{value},{'yes' if value > 0 else 'no'}\n" for value in (np.sort(x) if is_sorted else x)
    )
    outcomes = []
    for file in runner.write("plain.csv", text), runner.write("packed.csv.gz", gzip.compress(text.encode(), 1)):
        cache = runner.folder / f"cache-{file.name}"
        config = {"effort": "quick", "data": {"train": file, "target": "label"}, "train": {"epochs": 1}}
        run = runner.train(config, device="cuda", env={"LAMINA_CACHE": str(cache), "LAMINA_THREADS": "4"})
        kernels = sorted(kernel.name for kernel in cache.iterdir())
        outcomes.append((kernels, run.summary["validation"], run.stderr.count("The task is")))
    assert outcomes[0] == outcomes[1]
