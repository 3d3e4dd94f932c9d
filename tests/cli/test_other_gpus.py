"""GPUs unlike the one at hand. tests/hosts has the rules that need no program."""

import re

import pytest
import samples
from support import PROGRAM


def test_each_major_architecture_has_machine_code():
    found = set(re.findall(rb"-arch sm_(\d+) ", PROGRAM.read_bytes()))
    if not found:
        pytest.skip("This Lamina has no CUDA compiler.")
    assert found >= {b"75", b"80", b"90", b"100", b"120"}


@pytest.mark.gpu
@pytest.mark.parametrize("settings", [[], ["data.chunk_rows=50"], ["sweep={space: {optimizer.lr: [0.01, 0.02]}}"]])
def test_a_gpu_trains_without_memory_pools(runner, settings):
    config, _ = samples.regression(runner)
    runner.environment |= {"LAMINA_PORTABLE": "1", "LAMINA_CACHE": str(runner.folder)}
    settings = ["train.precision=fp64", "train.epochs=2", *settings]
    on_gpu, on_cpu = (runner.train(config, *settings, device=device).summary for device in ("cuda", "cpu"))
    assert on_gpu["validation"]["loss"] == pytest.approx(on_cpu["validation"]["loss"])
