import random
import re
import signal
import time

import pytest
import samples
from support import Run, read_csv, stamp, wait_for_write

CHECKPOINT = "checkpoint.safetensors"
SPACE = {"optimizer.lr": {"log_uniform": [1e-3, 3]}, "model.0.units": [0, 8, 16, 16], "train.patience": [100, 10_000]}


def long_sweep(runner, **sweep):
    """Some of its trials are invalid, some diverge and some stop early."""
    config, _ = samples.regression(runner)
    config |= {"optimizer": "SGD", "schedule": "Cosine", "sweep": {"trials": 36, "space": SPACE, "ensemble": 3} | sweep}
    config["train"]["epochs"] = 900
    return config


@pytest.mark.parametrize("sweep", [{}, {"method": "tpe", "prune": "halving", "folds": 2, "round_size": 12}])
def test_a_sweep_killed_again_and_again_ends_as_one_left_alone(runner, device, sweep):
    config = long_sweep(runner, **sweep)
    config["train"] |= {"checkpoint_seconds": 0.02, "epochs": 900 if device == "cpu" else 6000}
    alone = runner.train(config, device=device)
    assert {row["status"] for row in alone.trials} >= {"finished", "failed"}
    folder = runner.folder / "killed"
    arguments = runner.training(config, out=folder, device=device)
    chance, rows_seen, kills = random.Random(0), [], 0
    while kills < (12 if device == "cpu" else 3) and not (folder / "summary.json").exists():
        old_stamp = stamp(folder / CHECKPOINT)
        with runner.start(*arguments, "--resume") as process:
            try:
                wait_for_write(process, folder / CHECKPOINT, old_stamp)
                time.sleep(chance.uniform(0, 0.05))
            finally:
                process.kill()
        kills += 1
        rows_seen += [row for row in read_csv(folder / "trials.csv") if row["error"] is not None]
    assert kills > 1

    # The checkpoint is all that it needs.
    for file in folder.iterdir():
        if file.name != CHECKPOINT:
            file.unlink()
    resumed = runner.train(config, device=device, out=folder, resume=True)
    assert resumed.trials == alone.trials
    assert resumed.model_bytes == alone.model_bytes
    # A trial that was trained again would have another time.
    final_rows = read_csv(folder / "trials.csv")
    assert all(row in final_rows for row in rows_seen)


def test_an_interrupt_saves_and_the_folder_alone_resumes_under_other_threads(runner):
    config = long_sweep(runner)
    alone = runner.train(config)
    folder = runner.folder / "stopped"
    with runner.start(*runner.training(config, out=folder)) as process:
        wait_for_write(process, folder / CHECKPOINT, None)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 130
    done = int(re.search(r"Interrupted with (\d+) of 36", stderr)[1])
    assert 0 < done < 36
    result = runner("--resume", "--out", folder, "--device", "cpu", env={"LAMINA_THREADS": "3"})
    assert f"Resuming with {done} of 36" in result.stderr
    assert Run(folder).trials == alone.trials
    assert Run(folder).model_bytes == alone.model_bytes


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sweep.seeds=3", "sweep.seeds was 2"),
        ("sweep.space.optimizer.lr=[0.1, 0.3]", "sweep.space.optimizer.lr"),
        ("train.epochs=6", "train.epochs 5"),
        ("sweep=null", "this is a sweep"),
    ],
)
def test_another_sweep_cannot_resume_it(runner, setting, message):
    config, _ = samples.regression(runner)
    run = runner.train(config | {"sweep": {"seeds": 2, "space": {"optimizer.lr": [0.1, 0.2]}}})
    table = (run.folder / "trials.csv").read_bytes()
    assert message in runner.error("--resume", "--out", run.folder, "--device", "cpu", "--set", setting)
    assert (run.folder / "trials.csv").read_bytes() == table


def test_a_single_run_cannot_resume_as_a_sweep(runner):
    run = runner.train(samples.regression(runner)[0])
    assert "single run" in runner.error("--resume", "--out", run.folder, "--device", "cpu", "--set", "sweep.seeds=2")
