"""Runs whose files, terminals and pipes change under them."""

import os
import pty
import shutil
import signal
import subprocess
import threading

import numpy as np
import pytest
import samples
from support import CONFIGS, Run, wait_for_write
from test_outputs import PREDICT, STREAMED, long_table, stopped_while_writing
from test_resume import CHECKPOINT, MLP, endless_run


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGXCPU, signal.SIGUSR1, signal.SIGUSR2])
def test_a_hang_up_or_a_warning_of_a_limit_saves(runner, number):
    with endless_run(runner) as process:
        process.send_signal(number)
        assert process.wait() == 128 + number
    assert (runner.folder / "run" / CHECKPOINT).exists()


def test_a_hang_up_under_nohup_is_ignored(runner):
    arguments = runner.training(MLP, "train.epochs=200", out="run")
    with runner.start(*arguments, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        wait_for_write(process, runner.folder / "run" / "config.yaml", None)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 0


def test_a_closed_pipe_ends_only_the_results(runner):
    reader, writer = os.pipe()
    os.close(reader)
    runner(*runner.training(MLP, "train.epochs=2", out="run"), stderr=writer)
    assert Run(runner.folder / "run").summary["epochs"] == 2
    result = runner(
        *PREDICT, "--input", CONFIGS / "data" / "digits.csv", "--quiet", stdout=writer, code=-signal.SIGPIPE
    )
    assert all(line.startswith("Warning: ") for line in result.stderr.splitlines())
    os.close(writer)


def test_no_file_takes_the_place_of_a_closed_stream(runner):
    config, _ = samples.regression(runner)
    run = runner.train(config, "train.epochs=1", out="run", preexec_fn=lambda: os.close(2))
    assert (run.folder / ".lock").read_text() == ""
    predict = [*PREDICT, "--input", config["data"]["train"]]
    runner(*predict, "--output", "p.csv", preexec_fn=lambda: os.close(2))
    assert (runner.folder / "p.csv").read_text() == runner(*predict).stdout
    assert "Cannot write to standard output" in runner.error(*predict, code=1, preexec_fn=lambda: os.close(1))


@pytest.mark.parametrize("touched", ["train.npy", "validation.npy"])
def test_a_streamed_run_saves_when_its_file_is_touched(runner, device, touched):
    for name in ("train.npy", "validation.npy"):
        np.save(runner.folder / name, np.random.default_rng(len(name)).random((3000, 4)))
    config = {
        "data": {"train": "train.npy", "validation": "validation.npy", "target": -1, "chunk_rows": 500},
        "model": [{"type": "Linear", "units": 8}, "Tanh", "Linear"],
        "optimizer": "Adam",
        "schedule": "Constant",
        "train": {"epochs": 10**8, "batch_size": 100},
    }
    stopped = Run(runner.folder / "run")
    with runner.start(*runner.training(config, out="run", device=device)) as process:
        try:
            while not (stopped.folder / "metrics.jsonl").exists() or not (stopped.folder / "metrics.jsonl").read_text():
                assert process.poll() is None, process.stderr.read()
            os.utime(runner.folder / touched, (0, 0))
            assert process.wait(timeout=100) == 1
        finally:
            process.kill()
        assert f"{touched}': It has changed since the run began. The run is saved" in process.stderr.read()
    epochs = f"train.epochs={len(stopped.epochs) + 2}"
    resumed = runner.train(config, epochs, out="run", resume=True, device=device)
    alone = runner.train(config, epochs, device=device)
    assert "Resuming after step" in resumed.stderr
    assert (resumed.model_bytes, resumed.epochs) == (alone.model_bytes, alone.epochs)


@pytest.mark.parametrize("change", ["cut short", "overwritten", "replaced"])
def test_an_input_that_changes_while_it_is_read(runner, change):
    runner.train(samples.regression(runner)[0], "train.epochs=1", out="run")
    table, other = long_table(runner, "long.csv", 1), long_table(runner, "other.csv", 2)
    outputs = runner.folder / "outputs"
    outputs.mkdir()
    with stopped_while_writing(
        runner, outputs, *PREDICT, STREAMED, "--input", table, "--output", outputs / "p"
    ) as process:
        if change == "replaced":
            other.rename(table)
        else:
            table.write_bytes(other.read_bytes()[: 10 if change == "cut short" else None])
        process.send_signal(signal.SIGCONT)
        message = process.communicate()[1]
    if change == "replaced":
        assert process.returncode == 0 and np.ptp(np.loadtxt(outputs / "p", skiprows=1)) < 1e-4
    else:
        assert process.returncode == 1 and "long.csv': It has changed since the run began." in message
        assert list(outputs.iterdir()) == []


@pytest.mark.parametrize("source", ["/dev/stdin", "fifo"])
def test_a_sweep_over_the_data_reads_a_pipe_once(runner, source):
    config, _ = samples.regression(runner)
    config["sweep"] = {"space": {"data.normalize": ["Standard", "Quantile", "MinMax"]}}
    os.mkfifo(runner.folder / "fifo")
    content = config["data"]["train"].read_bytes()
    if source == "fifo":
        threading.Thread(target=(runner.folder / "fifo").write_bytes, args=[content], daemon=True).start()
    with subprocess.Popen(["cat", config["data"]["train"]], stdout=subprocess.PIPE) as cat:
        piped = runner.train(config, f"data.train={source}", stdin=cat.stdout)
    assert piped.trials == runner.train(config).trials


def test_a_sweep_never_ranks_trials_on_two_files(runner):
    config, columns = samples.regression(runner)
    config["sweep"] = {"trials": 1000, "round_size": 2, "space": {"data.max_categories": {"int_uniform": [1, 10**5]}}}
    other = samples.write_csv(runner.folder / "other.csv", columns | {"a": columns["y"]})
    with runner.start(*runner.training(config, out="run")) as process:
        wait_for_write(process, runner.folder / "run" / "trials.csv", None)
        other.rename(config["data"]["train"])
        message = process.communicate()[1]
    assert process.returncode == 1 and "It has changed since the run began" in message
    assert (runner.folder / "run" / CHECKPOINT).exists()


@pytest.mark.parametrize("setting", ["data.chunk_rows=0", "data.chunk_rows=50"])
def test_class_weights_that_leave_no_row_are_refused(runner, setting):
    config, _ = samples.classification(runner)
    runner.environment["LAMINA_CACHE"] = str(runner.folder)
    config["loss"] = {"type": "CrossEntropy", "class_weights": [0, 0, 0]}
    assert "every training row weighs 0" in runner.error(*runner.training(config, setting, out="run"))
    runner.train(config, setting, "loss.class_weights=[0, 1, 0]", "train.epochs=1")


def test_control_characters_reach_no_terminal(runner):
    red = "\x1b[31m\x9b"
    rows = "".join(f"{i % 7}.5,{i % 5}.5,1,{red}{i % 2}\n" for i in range(60))
    data = {"train": runner.write("red.csv", f"a{red},b,c{red},y\n{rows}"), "target": "y"}
    config = {"data": data, "model": ["Linear"], "train": {"epochs": 1}}
    check = ["check", "--device=cpu", "--config"]
    results = [
        runner(*runner.training(config, out="run")),
        runner("export", "--model", "run", "--onnx", "m.onnx"),
        runner(*check, runner.write("z.yaml", config | {"data": data | {"target": f"z{red}"}}), code=2),
        runner(*runner.training(config | {"sweep": {"space": {"data.features": [[f"a{red}"], ["b"]]}}}, out="sweep")),
    ]
    ours, theirs = pty.openpty()
    runner(*PREDICT, "--input", runner.write("one.csv", f"a{red},b\n1,2\n"), stdout=theirs)
    texts = [result.stdout + result.stderr for result in results] + [os.read(ours, 4096).decode()]
    texts += [(runner.folder / name / "report.html").read_text() for name in ("run", "sweep")]
    for text in texts:
        assert "\\x1b[31m" in text and "\x1b" not in text and "\x9b" not in text
    assert red in runner(*PREDICT, "--input", "one.csv").stdout


def test_a_moved_project_is_told_how_to_go_on(runner):
    config, _ = samples.regression(runner)
    (runner.folder / "old").mkdir()
    runner.train(
        config, f"data.train={shutil.copy(config['data']['train'], runner.folder / 'old/t.csv')}", out="old/run"
    )
    (runner.folder / "old").rename(runner.folder / "new")
    resume = ["--out", "new/run", "--resume", "--device=cpu", "--set=train.epochs=50"]
    assert "goes on with --set data.train=NEW_PATH" in runner.error(*resume)
    assert "Resuming after step" in runner(*resume, "--set=data.train=new/t.csv").stderr
