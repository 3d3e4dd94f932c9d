import contextlib
import ctypes
import random
import resource
import signal
import time

import pytest
import samples
from support import CONFIGS, Run, stamp, wait_for_write, without_unnamed_files

MLP = CONFIGS / "mlp.yaml"
CHECKPOINT = "checkpoint.safetensors"
EVERY_STEP = "train.checkpoint_seconds=0"
# Dropout, running statistics, a schedule, a short last batch and best weights all have to survive.
LONG_RUN = ["model.hidden.units=16", "model.1=BatchNorm", "train.batch_size=300", "train.epochs=1500"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.safetensors")}


def test_a_run_killed_again_and_again_ends_as_one_left_alone(runner, device):
    alone = runner.train(MLP, *LONG_RUN, device=device)
    folder = runner.folder / "killed"
    partial = folder / f".{CHECKPOINT}.0.partial"
    # Only a file that has a name shows when it is being written.
    runner.environment |= without_unnamed_files(runner)
    arguments = runner.training(MLP, *LONG_RUN, EVERY_STEP, out=folder, device=device)
    chance, inside_a_write = random.Random(0), 0
    for kill in range(50 if device == "cpu" else 9):
        # In turn: while it trains, while it writes a checkpoint, and while it starts.
        awaited, longest_delay = [(folder / CHECKPOINT, 0.03), (partial, 0), (None, 0.05)][kill % 3]
        old_partial, old_stamp = stamp(partial), awaited and stamp(awaited)
        with runner.start(*arguments, "--resume") as process:
            try:
                if awaited:
                    wait_for_write(process, awaited, old_stamp)
                if longest_delay:
                    time.sleep(chance.uniform(0, longest_delay))
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
        inside_a_write += stamp(partial) not in (None, old_partial)
    resumed = runner.train(MLP, *LONG_RUN, device=device, out=folder, resume=True)
    assert inside_a_write > 0
    assert "Resuming after step" in resumed.stderr
    assert resumed.model_bytes == alone.model_bytes
    assert resumed.epochs == alone.epochs
    assert [epoch["epoch"] for epoch in resumed.epochs] == list(range(1, 1501))
    assert not list(folder.glob("*.partial"))


@contextlib.contextmanager
def endless_run(runner, device="cpu"):
    """A process that is inside its training loop, and has saved no checkpoint."""
    arguments = runner.training(MLP, "train.epochs=100000000", "schedule=Constant", out="run", device=device)
    metrics = runner.folder / "run" / "metrics.jsonl"
    with runner.start(*arguments) as process:
        try:
            while not (metrics.exists() and metrics.stat().st_size):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_a_checkpoint(runner, device, number, code):
    with endless_run(runner, device) as process:
        process.send_signal(number)
        assert process.wait(60) == code
        assert "--resume" in process.stderr.read()
    settings = [f"train.epochs={len(Run(runner.folder / 'run').epochs) + 2}", "schedule=Constant"]
    resumed = runner.train(MLP, *settings, device=device, out="run", resume=True)
    assert "Resuming after step" in resumed.stderr
    assert resumed.model_bytes == runner.train(MLP, *settings, device=device).model_bytes


def test_two_processes_cannot_write_one_folder(runner):
    with endless_run(runner):
        assert "Another process" in runner.error(*runner.training(MLP, out="run"), "--resume")


def test_a_folder_with_a_run_needs_resume(runner):
    run = runner.train(MLP, "train.epochs=1", out="run", resume=True)
    assert "starts afresh" in run.stderr
    before = contents(run.folder)
    assert "already holds a run" in runner.error(*runner.training(MLP, out="run"))
    assert contents(run.folder) == before
    runner("--resume", "--out", "run", "--device=cpu")
    assert run.model_bytes == before["model.safetensors"]
    (run.folder / CHECKPOINT).unlink()
    assert "no checkpoint" in runner.error(*runner.training(MLP, out="run"), "--resume")


@pytest.mark.parametrize("name", ["trials.csv", "out_of_fold.csv", "metrics.jsonl", "best.yaml", "report.html"])
def test_resuming_afresh_replaces_no_file_of_the_user(runner, name):
    mine = runner.write(f"project/{name}", "mine")
    assert f"{name}', which Lamina did not write" in runner.error(*runner.training(MLP, out="project"), "--resume")
    assert mine.read_text() == "mine"


def test_a_users_own_config_yaml_is_never_replaced(runner):
    config = runner.write("config.yaml", samples.regression(runner)[0])
    assert "did not write" in runner.error(*runner.training(config, out="."), "--resume")


def test_more_epochs_extend_a_finished_run(runner, device):
    config, _ = samples.regression(runner)
    runner.train(config, device=device, out="run")
    extended = runner.train(config, "train.epochs=9", device=device, out="run", resume=True)
    assert "Constant schedule does not depend on that" in extended.stderr
    assert extended.model_bytes == runner.train(config, "train.epochs=9", device=device).model_bytes
    assert "past that point" in runner.error(*runner.training(config, out="run", device=device), "--resume")


def test_extending_keeps_automatic_choices_and_tells_of_the_schedule(runner):
    config = {"data": samples.regression(runner)[0]["data"]}
    first = runner.train(config, "train.epochs=300", out="run").config
    extended = runner.train(config, "train.epochs=600", out="run", resume=True)
    assert "Cosine schedule now spans 600 epochs, so the rate jumps from 0 to" in extended.stderr
    assert extended.config["optimizer"] == first["optimizer"]
    assert len(extended.epochs) == 600


def test_extending_keeps_the_automatic_average(runner):
    config = {"data": samples.regression(runner, rows=1500)[0]["data"]}
    decay = runner.train(config, "train.epochs=2", out="run").config["train"]["ema"]
    assert decay == pytest.approx(1 - 13 / 34, abs=0.01)
    assert runner.train(config, "train.epochs=3", out="run", resume=True).config["train"]["ema"] == decay


def test_a_run_that_stopped_early_goes_on_only_with_more_patience(runner):
    config, _ = samples.classification(runner)
    epochs = runner.train(config, "train.epochs=500", "train.patience=2", out="run").summary["epochs"]
    again = runner.train(config, "train.epochs=600", "train.patience=2", out="run", resume=True)
    assert "raise train.patience" in again.stderr
    assert again.summary["epochs"] == epochs
    patient = runner.train(config, "train.epochs=600", "train.patience=9", out="run", resume=True)
    assert patient.epochs == runner.train(config, "train.epochs=600", "train.patience=9").epochs


@pytest.mark.parametrize(
    ("setting", "told"),
    [
        ("model.0.units=8", "model.0.units was 16, and is now 8"),
        ("optimizer.lr=0.5", "optimizer.lr was 0.01, and is now 0.5"),
        ("data.train=fewer.csv", "the data had 140 train rows"),
        ("data.train=other.csv", "the data files hold other values"),
        ("train.precision=fp64", "train.precision was fp32, and is now fp64"),
        ("data.split_seed=4", "data.split_seed was 0, and is now 4"),
    ],
)
def test_resume_says_what_changed(runner, setting, told):
    config, _ = samples.regression(runner)
    samples.regression(runner, "fewer.csv", rows=150)
    samples.regression(runner, "other.csv", seed=1)
    run = runner.train(config, out="run")
    before = contents(run.folder), run.config, run.epochs
    assert told in runner.error(*runner.training(config, setting, out="run"), "--resume")
    assert (contents(run.folder), run.config, run.epochs) == before


def test_the_data_may_move_and_the_precision_change(runner):
    config, _ = samples.regression(runner)
    runner.train(config, out="run")
    config["data"]["train"].rename(runner.folder / "moved.csv")
    run = runner.train(config, "data.train=moved.csv", "train.epochs=6", "train.precision=bf16", out="run", resume=True)
    assert "Warning: The result may differ by rounding" in run.stderr
    assert len(run.epochs) == 6


@pytest.mark.gpu
def test_a_gpu_run_resumes_on_the_cpu(runner):
    runner.train(MLP, "train.epochs=2", device="cuda", out="run")
    run = runner.train(MLP, "train.epochs=4", device="cpu", out="run", resume=True)
    assert "device was" in run.stderr
    assert run.epochs[3]["train"]["loss"] < run.epochs[1]["train"]["loss"]


def flip(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "truncated"),
        (lambda content: content[:100], "truncated"),
        (lambda content: content[:-1], "truncated"),
        (lambda content: content + b"\0", "checksum"),
        (lambda content: flip(content, len(content) - 9), "checksum"),
        (lambda content: content.replace(b'\\"best_epoch\\":5', b'\\"best_epoch\\":4'), "checksum"),
        (lambda content: content.replace(b'"format_version":"1"', b'"format_version":"2"'), "newer Lamina"),
    ],
)
def test_a_damaged_checkpoint_is_refused(runner, damage, cause):
    config, _ = samples.regression(runner)
    checkpoint = runner.train(config, "data.validation=0.5", out="run").folder / CHECKPOINT
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    before = contents(checkpoint.parent)
    message = runner.error("--resume", "--out", "run")
    assert CHECKPOINT in message
    assert cause in message
    assert contents(checkpoint.parent) == before


def test_a_model_file_of_a_newer_format_is_refused(runner):
    content = runner.train(MLP, "train.epochs=1").model_bytes
    newer = runner.write("newer.safetensors", content.replace(b'"format_version":"1"', b'"format_version":"9"'))
    assert "newer Lamina" in runner.error("export", "--model", newer, "--onnx", "model.onnx")
    assert "newer Lamina" in runner.error("check", "--config", MLP, "--set", f"train.init_from={newer}")


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


def obey_permissions():
    """Root would write to a read-only folder, so the runner starts without that right."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


@pytest.mark.parametrize("cause", ["File too large", "Permission denied"])
def test_the_last_good_files_survive_a_failed_write(runner, cause):
    run = runner.train(MLP, "train.epochs=1", out="run")
    before = contents(run.folder)
    run.folder.chmod(0o555 if cause == "Permission denied" else 0o755)
    restrict = limit_file_size if cause == "File too large" else obey_permissions
    message = runner.error(*runner.training(MLP, "train.epochs=2", out="run"), "--resume", code=1, preexec_fn=restrict)
    run.folder.chmod(0o755)
    assert cause in message
    assert contents(run.folder) == before
    assert not list(run.folder.glob("*.partial"))
    assert len(runner.train(MLP, "train.epochs=2", out="run", resume=True).epochs) == 2
