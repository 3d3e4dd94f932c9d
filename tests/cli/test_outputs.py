"""Every file is written whole or not at all, and never in the place of something that is still needed."""

import contextlib
import json
import os
import resource
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import samples
from support import CONFIGS, DIGITS, PROGRAM, without_unnamed_files

PREDICT = ["predict", "--device=cpu", "--model", "run"]
STREAMED = "--set=data.memory=8MB"


@pytest.fixture
def table(runner):
    """Trains the run `run`, and gives its table."""
    config, _ = samples.regression(runner)
    runner.train(config, "train.epochs=1", out="run")
    return config["data"]["train"]


@pytest.fixture(params=["unnamed", "named"])
def outputs(request, runner):
    """An empty folder, on each kind of file system."""
    if request.param == "named":
        runner.environment |= without_unnamed_files(runner)
    (runner.folder / "outputs").mkdir()
    return runner.folder / "outputs"


def long_table(runner, name, value):
    return runner.write(name, "a,b,c\n" + f"{value},0.25,1.5\n" * 400_000)


@contextlib.contextmanager
def stopped_while_writing(runner, folder, *arguments):
    """A process that is paused with some of its output written."""

    def has_written(process):
        with contextlib.suppress(FileNotFoundError):
            opened = Path(f"/proc/{process.pid}/fd").iterdir()
            return any(file.readlink().parent == folder and file.stat().st_size for file in opened)

    with runner.start(*arguments) as process:
        try:
            while not has_written(process):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
            yield process
        finally:
            process.kill()


def test_of_two_writers_the_later_wins_whole(runner, table, outputs):
    output, slow = outputs / "p.csv", long_table(runner, "long.csv", 1)
    with stopped_while_writing(runner, outputs, *PREDICT, STREAMED, "--input", slow, "--output", output) as first:
        runner(*PREDICT, "--input", table, "--output", output)
        assert output.read_text() == runner(*PREDICT, "--input", table).stdout
        first.send_signal(signal.SIGCONT)
        assert first.wait() == 0
    lines = output.read_text().splitlines()
    assert len(lines) == 400_001 and np.ptp(np.array(lines[1:], float)) < 1e-4
    assert list(outputs.iterdir()) == [output]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_the_old_file(runner, table, outputs, ending):
    output, slow = outputs / "p.csv", long_table(runner, "long.csv", 1)
    output.write_text("old")
    with stopped_while_writing(runner, outputs, *PREDICT, STREAMED, "--input", slow, "--output", output) as process:
        process.send_signal(ending)
        process.send_signal(signal.SIGCONT)
        assert process.wait() != 0
    assert output.read_text() == "old"
    if "LD_PRELOAD" in runner.environment:
        assert (outputs / ".p.csv.0.partial").exists()
        runner(*PREDICT, "--input", table, "--output", output)
    assert list(outputs.iterdir()) == [output]


def test_a_file_keeps_its_mode_and_its_links(runner, table, outputs):
    output, link = outputs / ("long" * 62 + ".csv"), runner.folder / "link.csv"
    link.symlink_to(output)
    runner(*PREDICT, "--input", table, "--output", link, umask=0o022)
    assert link.is_symlink() and output.stat().st_mode & 0o777 == 0o644
    output.chmod(0o600)
    runner(*PREDICT, "--input", table, "--output", link, umask=0o022)
    assert output.stat().st_mode & 0o777 == 0o600


def test_no_output_replaces_what_is_needed(runner, table):
    np.savez(runner.folder / "z.npz", x=np.ones((9, 3)), other=np.arange(9))
    os.link(table, runner.folder / "twin.csv")
    runner.write("locked.csv", "mine").chmod(0o444)
    before = {file: file.read_bytes() for file in runner.folder.rglob("*") if file.is_file()}
    for command in (PREDICT, ["evaluate", *PREDICT[1:]]):
        for source, output, cause in [
            ("z.npz:x", "z.npz", "which this command reads"),
            (table, "twin.csv", "which this command reads"),
            ("-", table, "which this command reads"),
            (table, "run/checkpoint.safetensors", "of the model's run"),
            (table, "run/../run/summary.json", "of the model's run"),
            (table, "run/.lock", "of the model's run"),
            (table, "locked.csv", "read-only"),
        ]:
            with table.open() as stdin:
                assert cause in runner.error(*command, "--input", source, "--output", output, stdin=stdin)
    export = ["export", "--model", "run/model.safetensors", "--onnx"]
    assert "of the model's run" in runner.error(*export, "run/config.yaml")
    assert "read-only" in runner.error(*export, "locked.csv")
    assert before == {file: file.read_bytes() for file in runner.folder.rglob("*") if file.is_file()}
    runner(*PREDICT, "--input", table, "--output", "run/predictions.csv")


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("log", ["metrics.jsonl", "trials.csv"])
def test_a_resume_that_cannot_write_its_log_keeps_the_old_one(runner, outputs, log):
    config, _ = samples.regression(runner)
    config["train"]["epochs"] = 100 if log == "metrics.jsonl" else 1
    if log == "trials.csv":
        config["sweep"] = {"seeds": 100, "space": {"optimizer.lr": [0.01]}}
    runner.train(config, out=outputs)
    before = {file: file.read_bytes() for file in outputs.iterdir()}
    resume = ["--out", outputs, "--resume", "--device=cpu"]
    assert f"{log}': File too large" in runner.error(*resume, code=1, preexec_fn=limit_files_to(5000))
    assert before == {file: file.read_bytes() for file in outputs.iterdir()}


def test_a_log_that_cannot_grow_ends_with_a_whole_line(runner):
    arguments = runner.training(samples.regression(runner)[0], "train.epochs=100000", out="run")
    assert "metrics.jsonl': File too large" in runner.error(*arguments, code=1, preexec_fn=limit_files_to(300_001))
    lines = (runner.folder / "run" / "metrics.jsonl").read_text().splitlines(keepends=True)
    assert json.loads(lines[-1])["epoch"] == len(lines) and lines[-1].endswith("\n")


def test_a_full_file_system_loses_nothing(runner, outputs):
    """The file system is a small tmpfs, which only this test's own processes see."""
    private = ["unshare", "--map-root-user", "--mount"]
    mount = f"mount -t tmpfs -o size=4m tmpfs {shlex.quote(str(outputs))}"
    if subprocess.run([*private, "sh", "-c", mount], capture_output=True).returncode != 0:
        pytest.skip("This machine allows no private mounts.")
    train = shlex.join(map(str, [PROGRAM, *runner.training(CONFIGS / "mlp.yaml", out="run")]))
    predict = shlex.join(map(str, [PROGRAM, *PREDICT, "--input", DIGITS, "--output", "p.csv"]))
    script = f"""
        {mount}
        cd outputs
        {train} --set train.epochs=1
        {predict}
        listing() {{ find . -type f | sort; cksum p.csv run/*; }}
        cat /dev/zero > filler 2> /dev/null || true
        before=$(listing)
        {train} --set train.epochs=2 --resume || echo "status $?" >&2
        {predict} || echo "status $?" >&2
        test "$(listing)" = "$before"
        rm filler
        {train} --set train.epochs=2 --resume
        test "$(wc -l < run/metrics.jsonl)" = 2
    """
    result = subprocess.run(
        [*private, "bash", "-ec", script], cwd=runner.folder, env=runner.environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("No space left on device.\nstatus 1\n") == 2
