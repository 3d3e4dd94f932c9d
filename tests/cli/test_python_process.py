"""The package among threads, signals, forks, other libraries and notebooks. Most tests start an interpreter."""

import importlib.util
import os
import pty
import signal
import subprocess
import sys
import threading

import lamina
import nbclient
import nbformat
import numpy as np
import pytest
from support import ROOT

START = """
import numpy as np
import lamina
data = np.random.default_rng(0).random((600, 40))
config = {"data": {"target": -1}, "model": [{"type": "Linear", "units": 256}, "ReLU", "Linear"], "train": {"epochs": 1}}
def train(**options):
    return lamina.train(config, train=data, device="cpu", n_jobs=2, **options)
"""
ENDLESS = "settings={'train.epochs': 10**6}"


def python(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_importing_loads_nothing():
    code = "import sys, lamina; print([*sys.modules], open('/proc/self/maps').read())"
    assert [name for name in ("numpy", "sklearn", "liblamina", "libcuda") if name in python(code)] == []


def test_frames_need_no_arrow_library():
    code = "import sys; sys.modules['pyarrow'] = None\nimport lamina, pandas\n"
    code += "frame = pandas.DataFrame({'a': ['x', 'y', None] * 9, 'b': [0.5, 1.5, 2.5] * 9})\n"
    assert python(code + "print(lamina.train({'data': {'target': 'b'}}, frame, device='cpu').inputs)") == "['a']\n"


def test_a_file_that_is_cut_short_while_it_is_read_is_an_exception(tmp_path):
    """The notice of the title comes after the file is opened, and before its rows are read."""
    (tmp_path / "t.csv").write_text("A title\n\na,b,y\n" + "1,2,3\n4,5,7\n" * 3000)
    code = f"""
import os, lamina
from lamina import _library
path = {str(tmp_path / "t.csv")!r}
# A logger would hear of the title while the library reads on. Its own callback makes it wait.
cutter = _library.OnMessage(lambda _, severity, text: os.truncate(path, 0) if b"title" in text else None)
_library.OnMessage = lambda _: cutter
try:
    lamina.train({{"data": {{"train": path, "target": "y"}}}}, device="cpu")
except lamina.RunError as error:
    print(error)
"""
    assert "t.csv': It has changed since the run began." in python(code)


OTHERS = {
    "torch": "import torch; assert float((torch.ones(300, 300) @ torch.ones(300, 300))[0, 0]) == 300",
    "pyarrow": "import pyarrow.compute; assert pyarrow.compute.sum(pyarrow.array([1, 2])).as_py() == 3",
    "lightgbm": "import lightgbm as lg; lg.train({'verbose': -1, 'num_threads': 1}, lg.Dataset(data, data[:, 0]), 2)",
    "onnx": "import onnx; onnx.checker.check_node(onnx.helper.make_node('Relu', ['x'], ['y']))",
}


@pytest.mark.parametrize("names", ["pyarrow lightgbm onnx", "torch"])
def test_it_works_beside_other_libraries_imported_before_or_after(names):
    if not all(map(importlib.util.find_spec, names.split())):
        pytest.skip(f"could not import '{names}'")
    other = "".join(OTHERS[name] + "\n" for name in names.split())
    own = "model = train(); model.export_onnx('/dev/null'); print(model.summary['train']['loss'])\n"
    losses = (python(START + other + own + other) + python(START + own + other + own)).split()
    assert len(losses) == 3 and len(set(losses)) == 1


def test_a_forked_worker_trains_and_predicts_as_its_parent_does():
    code = """
import multiprocessing
model = train()
def work(_):
    return [each.predict(data)["prediction"].tolist() for each in (model, train())]
expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(2)) == [expected] * 2)
"""
    assert python(START + code) == "True\n"


def test_ctrl_c_stops_training_saves_it_and_leaves_the_interpreter_working(tmp_path):
    code = f"""
try:
    train({ENDLESS}, out={str(tmp_path / "run")!r})
except KeyboardInterrupt as interrupt:
    print(interrupt.__notes__, train().task)
"""
    # On a terminal a bar shows that training is under way.
    terminal, far_end = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", START + code], stdout=subprocess.PIPE, stderr=far_end) as process:
        try:
            os.close(far_end)
            shown = b""
            while b"] epoch " not in shown:
                shown += os.read(terminal, 1000)
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=120)[0].decode()
        finally:
            process.kill()
            os.close(terminal)
    assert "and saved" in printed and printed.endswith("regression\n")
    assert (tmp_path / "run" / "checkpoint.safetensors").exists()


def test_python_runs_while_the_library_trains(tmp_path):
    # The library reads its data from a pipe that only this thread can fill, so holding the GIL would hang.
    os.mkfifo(tmp_path / "pipe")
    models = []
    config = {"data": {"train": tmp_path / "pipe", "target": "y"}, "train": {"epochs": 1}}
    thread = threading.Thread(target=lambda: models.append(lamina.train(config, device="cpu", n_jobs=1)))
    thread.start()
    (tmp_path / "pipe").write_text("x,y\n" + "".join(f"{x},{x * x}\n" for x in np.linspace(0, 1, 50)))
    thread.join()
    assert models[0].inputs == ["x"]


def test_the_notebook_runs_and_shows_progress_and_a_report(tmp_path, monkeypatch):
    monkeypatch.setenv("LAMINA_THREADS", "1")
    notebook = nbformat.read(ROOT / "examples" / "tables.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(START + "train(verbose=True, settings={'train.epochs': 300});"))
    client = nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}})
    messages = []
    handle = client.process_message
    client.process_message = lambda message, *rest: (messages.append(str(message["content"])), handle(message, *rest))[
        1
    ]
    client.execute()
    assert any("<progress" in message for message in messages)
    assert any("<iframe" in message and "roc_auc" in message for message in messages)
