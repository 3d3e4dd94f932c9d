import functools
import os
import signal
import subprocess
import sys
import tempfile

import pytest
from mpi import Launcher
from support import BUILD, CONFIGS, PROGRAM, Runner

# The tests, and the interpreters that they start, import the build's package.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")]))

# Under nohup, or in a script's background, the programs that the tests signal would inherit that these are ignored.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


@functools.cache
def why_no_gpu():
    """Empty where the runner can open a GPU. Any other failure shows in the tests themselves."""
    with tempfile.TemporaryDirectory() as folder:
        command = [PROGRAM, "check", "--config", CONFIGS / "mlp.yaml", "--device", "cuda", "--quiet"]
        stderr = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
    return stderr.strip() if "No such GPU can be used" in stderr else ""


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        pytest.skip(why_no_gpu())


@pytest.fixture
def is_built_with_cuda():
    return "this build has no CUDA back end" not in why_no_gpu()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


@pytest.fixture
def launcher(tmp_path):
    return Launcher(tmp_path)
