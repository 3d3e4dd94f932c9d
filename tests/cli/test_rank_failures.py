"""A job of several ranks ends as one, whatever befalls a rank, and can be resumed on any number."""

import json
import os
import shutil
import signal

import mpi
import pytest
import samples
from safetensors import safe_open
from support import CONFIGS, wait_for_write

pytestmark = mpi.needs_mpi

MLP = CONFIGS / "mlp.yaml"
CHECKPOINT = "checkpoint.safetensors"
ENDLESS = "train.epochs=100000000"


def only_error(launcher, *arguments, **options):
    message = launcher.error(*arguments, **options)
    assert message.count("Error: ") == 1, message
    return message


def assert_run_can_be_finished(runner, finisher, config, **options):
    """The checkpoint may be ahead of the log, so the end is set from the former."""
    with safe_open(runner.folder / "run" / CHECKPOINT, "numpy") as checkpoint:
        epochs = f"train.epochs={json.loads(checkpoint.metadata()['trials'])[0]['epochs'] + 3}"
    resumed = finisher.train(config, epochs, out="run", resume=True, **options)
    assert "Resuming after step" in resumed.stderr
    mpi.assert_same_run(resumed, runner.train(config, epochs))
    return resumed


@pytest.mark.parametrize(("ranks", "victim", "ranks_after", "chunk_rows"), [(3, 2, 2, 0), (2, 0, 3, 40)])
def test_a_killed_rank_ends_a_run_and_other_ranks_finish_it(runner, launcher, ranks, victim, ranks_after, chunk_rows):
    config = mpi.hard_run(runner, rows=88)
    config["data"]["chunk_rows"] = chunk_rows
    for each in (runner, launcher):
        each.environment["LAMINA_CACHE"] = str(runner.folder / "cache")
    with launcher.running(
        *runner.training(config, ENDLESS, "train.checkpoint_seconds=0", out="run"), ranks=ranks
    ) as job:
        wait_for_write(job, runner.folder / "run" / CHECKPOINT, None)
        os.kill(mpi.rank_pids(job)[victim], signal.SIGKILL)
        job.communicate(timeout=45)
    assert job.returncode != 0
    resumed = assert_run_can_be_finished(runner, launcher, config, ranks=ranks_after)
    assert f"ranks was {ranks}, and is now {ranks_after}" in resumed.stderr


def long_sweep(runner):
    config, _ = samples.regression(runner)
    config["train"] |= {"epochs": 9000, "precision": "fp64", "checkpoint_seconds": 0.02}
    sweep = {"trials": 18, "space": {"optimizer.lr": {"log_uniform": [1e-3, 0.1]}}, "prune": "halving", "ensemble": 2}
    return config | {"optimizer": "SGD", "sweep": sweep}


@pytest.mark.parametrize(("number", "code", "ranks_after"), [(signal.SIGKILL, 137, 2), (signal.SIGINT, 130, 1)])
def test_a_signal_to_one_rank_ends_a_sweep_and_other_ranks_finish_it(runner, launcher, number, code, ranks_after):
    config = long_sweep(runner)
    with launcher.running(*runner.training(config, out="run"), ranks=3) as job:
        wait_for_write(job, runner.folder / "run" / CHECKPOINT, None)
        os.kill(mpi.rank_pids(job)[1], number)
        _, stderr = job.communicate(timeout=45)
    assert job.returncode == code
    assert number == signal.SIGKILL or "Interrupted with" in stderr
    assert not (runner.folder / "run" / "summary.json").exists()
    resumed = launcher.train(config, out="run", resume=True, ranks=ranks_after)
    assert "Resuming with" in resumed.stderr
    mpi.assert_same_sweep(resumed, runner.train(config))


@pytest.mark.parametrize(("victim", "number", "code"), [(0, signal.SIGINT, 130), (1, signal.SIGTERM, 143)])
def test_a_signal_to_any_rank_saves_a_run(runner, launcher, victim, number, code):
    config = mpi.hard_run(runner, rows=88)
    with launcher.running(*runner.training(config, ENDLESS, out="run")) as job:
        mpi.wait_for_an_epoch(job, runner.folder / "run")
        os.kill(mpi.rank_pids(job)[victim], number)
        _, stderr = job.communicate(timeout=45)
    assert job.returncode == code
    assert stderr.count("Interrupted after step") == 1
    assert_run_can_be_finished(runner, runner, config)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_rank_that_goes_silent_ends_the_job(runner, launcher, victim):
    """The launcher sees nothing wrong with a stopped process, as with a machine that has lost its network."""
    arguments = runner.training(MLP, ENDLESS, "schedule=Constant", out="run")
    with launcher.running(*arguments, env={"LAMINA_RANK_TIMEOUT": "2"}) as job:
        mpi.wait_for_an_epoch(job, runner.folder / "run")
        os.kill(mpi.rank_pids(job)[victim], signal.SIGSTOP)
        _, stderr = job.communicate(timeout=45)
    assert job.returncode == 1
    assert f"Nothing has come from rank {victim}" in stderr


def test_an_error_of_all_ranks_is_told_once(runner, launcher):
    assert "optimizer" in only_error(launcher, *runner.training(MLP, "optimizer.rate=1", out="run"), ranks=3)
    assert "--confg" in only_error(launcher, "--confg")


def test_divergence_names_the_step_that_one_rank_names(runner, launcher):
    config = samples.regression(runner)[0] | {"optimizer": {"type": "SGD", "lr": 1e3}}
    config["train"]["precision"] = "fp64"
    alone = runner.error(*runner.training(config, out="alone"), code=1).removeprefix("Error: ")
    assert alone in only_error(launcher, *runner.training(config, out="run"), code=1)


def test_an_error_of_rank_0_alone_ends_all(runner, launcher):
    runner.train(MLP, "train.epochs=1", out="run")
    assert "already holds a run" in only_error(launcher, *runner.training(MLP, out="run"))


@pytest.mark.parametrize("settings", [[], ["sweep.seeds=4"]])
def test_a_rank_with_other_data_or_none_is_named(runner, launcher, settings):
    """A path that is given on the command line is relative to each rank's own folder."""
    config, _ = samples.regression(runner)
    elsewhere = runner.folder / "elsewhere"
    elsewhere.mkdir()
    arguments = runner.training(config, "data.train=values.csv", *settings, out="run")
    ranks = [[], ["--wdir", elsewhere]]
    message = only_error(launcher, *arguments, ranks=ranks)
    assert "On rank 1" in message
    assert "elsewhere/values.csv" in message
    samples.regression(runner, name="elsewhere/values.csv", seed=1)
    assert "other values than those of rank 0" in only_error(launcher, *arguments, ranks=ranks)
    shutil.copy(runner.folder / "values.csv", elsewhere)
    launcher(*arguments, ranks=ranks)


@pytest.mark.parametrize("sweep", [None, {"space": {"train.batch_size": [16, 14_000]}}])
def test_a_rank_that_runs_out_of_memory_ends_all(runner, launcher, sweep):
    config, _ = samples.regression(runner, rows=20_000)
    config |= {"model": [{"type": "Linear", "units": 10_000}, "ReLU", "Linear"], "sweep": sweep}
    config["train"] = {"epochs": 100_000, "batch_size": 14_000}
    limited = ["prlimit", f"--data={1 << 29}"]
    message = only_error(launcher, *runner.training(config, out="run"), ranks=[[], limited], code=1)
    assert "On rank 1" in message
    assert "not enough memory" in message
    assert sweep is None or (runner.folder / "run" / CHECKPOINT).exists()
