"""Runs and sweeps on several ranks give what one process gives."""

import json
import shutil

import mpi
import pytest
import samples
from mpi import assert_same_run, assert_same_sweep, hard_run
from support import CONFIGS, PROGRAM, ROOT, Run
from test_plugins import build

pytestmark = mpi.needs_mpi

MLP = CONFIGS / "mlp.yaml"


# The last batches have 2, 1 and 13 rows.
@pytest.mark.parametrize(("ranks", "rows"), [(3, 77), (2, 76), (2, 88), (3, 88)])
def test_a_run_matches_one_rank(runner, launcher, ranks, rows):
    config = hard_run(runner, rows)
    shared = launcher.train(config, ranks=ranks)
    assert shared.summary["ranks"] == ranks
    assert_same_run(shared, runner.train(config))


def test_members_parts_and_a_general_layer_match_one_rank(runner, launcher):
    config = hard_run(runner)
    config["plugins"] = [build(runner, "centre", (ROOT / "tests" / "plugins" / "centre.cpp").read_text())]
    members = [{"type": "Members", "count": 3}, {"type": "MemberScale", "deviation": 0.5}]
    config["model"] = ["PeriodicEmbedding", *members, *config["model"][:-1], "SwiGLU", "Centre", "MemberLinear"]
    config["train"]["epochs"] = 3
    assert_same_run(launcher.train(config, ranks=2), runner.train(config))


def test_branches_and_shared_weights_match_one_rank(runner, launcher):
    config = hard_run(runner)
    left = [{"type": "Linear", "units": 5, "name": "first"}, {"type": "Tanh", "name": "left"}]
    right = [{"type": "Dropout", "from": "input"}, {"type": "Linear", "share": "first", "name": "right"}]
    config["model"] = [*left, *right, {"type": "Concat", "from": ["left", "right"]}, "Linear"]
    config["train"]["epochs"] = 3
    assert_same_run(launcher.train(config, ranks=2), runner.train(config))


def test_a_streamed_run_and_sweep_match_one_rank(runner, launcher):
    config = hard_run(runner, rows=202)
    config["data"]["chunk_rows"] = 50
    cache = {"LAMINA_CACHE": str(runner.folder / "cache")}
    streamed = launcher.train(config, ranks=3, env=cache)
    assert "streamed in chunks of 50" in streamed.stderr
    assert_same_run(streamed, runner.train(config, env=cache))
    config["sweep"] = {"space": {"optimizer.lr": [0.01, 0.02, 0.03]}}
    runs = [each.train(config, env=cache) for each in (launcher, runner)]
    assert_same_sweep(*runs)


def test_a_run_repeats_bit_for_bit_and_speaks_once(launcher):
    first = launcher.train(MLP, "train.epochs=3", ranks=3)
    result = launcher(*launcher.training(MLP, "train.epochs=3", out="again"), "--json", ranks=3)
    assert json.loads(result.stdout) == Run(launcher.folder / "again").summary
    assert result.stderr.count("Training ") == result.stderr.count("on 3 ranks") == 1
    assert Run(launcher.folder / "again").model_bytes == first.model_bytes


def test_ranks_start_from_pretrained_weights_and_stop_early_together(runner, launcher):
    config, _ = samples.classification(runner)
    config |= {"model": [{"type": "Linear", "units": 8}, "Sigmoid", "Linear"], "pretrain": {"epochs": 2}}
    config["optimizer"]["lr"] = 0.1
    config["train"] |= {"epochs": 500, "patience": 2, "precision": "fp64"}
    shared = launcher.train(config)
    assert shared.summary["stopped_early"]
    assert_same_run(shared, runner.train(config))


SPACE = {"optimizer.lr": {"log_uniform": [1e-3, 30]}, "model.0.units": [0, 8, 16, 16]}
SWEEPS = {
    "grid": {"method": "grid", "space": {"optimizer.lr": [0.01, 0.03], "model.0.units": [4, 8]}, "seeds": 2},
    "random-folds": {"trials": 8, "space": SPACE, "folds": 3, "ensemble": 4},
    "tpe-halving": {"method": "tpe", "trials": 36, "round_size": 12, "space": SPACE, "prune": "halving", "ensemble": 2},
    "fewer-trials-than-ranks": {"space": {"optimizer.lr": [0.01]}},
}


def sweep_config(runner, name):
    config, _ = samples.regression(runner)
    config["train"] |= {"epochs": 9, "precision": "fp64"}
    return config | {"optimizer": "SGD", "sweep": SWEEPS[name]}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_matches_one_rank(runner, launcher, name):
    config = sweep_config(runner, name)
    alone = runner.train(config)
    for ranks in (2, 3):
        shared = launcher.train(config, ranks=ranks)
        assert shared.summary["ranks"] == ranks
        assert_same_sweep(shared, alone)


@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_only_rank_0_needs_the_config_and_the_run_folder(runner, launcher, kind):
    config = runner.write("own.yaml", hard_run(runner) if kind == "run" else sweep_config(runner, "grid"))
    elsewhere = runner.folder / "elsewhere"
    elsewhere.mkdir()
    ranks = [[], ["--wdir", elsewhere]]
    launcher("--config", config.name, "--device=cpu", "--out", "run", ranks=ranks)
    more = ["--set", "train.epochs=14"] if kind == "run" else []
    assert "Resuming" in launcher("--resume", "--device=cpu", "--out", "run", *more, ranks=ranks).stderr
    assert not list(elsewhere.iterdir())
    if kind == "run":
        assert_same_run(Run(runner.folder / "run"), runner.train(config, "train.epochs=14"))


def test_other_commands_run_once(runner, launcher):
    assert launcher("--version").stdout == runner("--version").stdout
    predict = ["predict", "--model", runner.train(MLP, "train.epochs=1").folder, "--input", CONFIGS / "data/digits.csv"]
    result = launcher(*predict, "--device=cpu")
    assert result.stdout == runner(*predict, "--device=cpu").stdout
    assert "rank 0 alone" in result.stderr


def test_bench_times_the_shared_step(launcher):
    assert launcher.json("bench", "--config", MLP, "--device=cpu")["ranks"] == 2


def test_a_plain_run_loads_no_mpi(runner, launcher):
    arguments = ["check", "--config", MLP, "--device=cpu"]
    assert "libmpi" not in runner(*arguments, env={"LD_DEBUG": "files", "SLURM_NTASKS": "4"}).stderr
    assert "libmpi" in launcher(*arguments, mpirun=["-x", "LD_DEBUG=files"]).stderr


def test_a_build_without_mpi_refuses_to_be_several_ranks(runner):
    (runner.folder / "bin").mkdir()
    copy = shutil.copy(PROGRAM, runner.folder / "bin")
    launched = {"SLURM_STEP_NUM_TASKS": "2", "PMIX_RANK": "0"}
    assert "no MPI support" in runner.error(*runner.training(MLP, out="run"), executable=copy, env=launched)
    assert not (runner.folder / "run").exists()
    runner("--version", executable=copy, env=launched | {"LAMINA_MPI": "0"})


def test_a_launcher_that_mpi_does_not_know_is_refused(runner):
    message = runner.error(*runner.training(MLP, out="run"), env=mpi.ENVIRONMENT | {"PMI_SIZE": "2"})
    assert "started 2 processes, but MPI has joined only 1" in message


def test_a_slurm_step_without_a_process_manager_never_starts_mpi(runner):
    step = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_JOBID": "7", "SLURM_STEP_ID": "0", "SLURM_NODELIST": "localhost"}
    for command in (["--version"], ["check", "--config", MLP, "--device=cpu"]):
        assert "libmpi" not in runner(*command, env=step | {"LD_DEBUG": "files"}).stderr
    assert "--mpi=pmix" in runner.error(*runner.training(MLP, out="run"), env=step)
    runner.train(MLP, "train.epochs=1", env=step | {"LAMINA_MPI": "0"})


@pytest.mark.gpu
def test_two_ranks_that_share_a_gpu_match_one(runner, launcher):
    config = hard_run(runner, rows=76)
    shared = launcher.train(config, device="cuda:0")
    assert "share a GPU" in shared.stderr
    assert_same_run(shared, runner.train(config, device="cuda:0"))
    assert launcher.train(config, device="cuda:0").model_bytes == shared.model_bytes


@pytest.mark.gpu
def test_a_sweep_on_two_ranks_with_gpus_matches_one(runner, launcher):
    config = sweep_config(runner, "tpe-halving")
    config["sweep"] = config["sweep"] | {"trials": 12, "space": {"optimizer.lr": {"log_uniform": [1e-3, 0.1]}}}
    shared = launcher.train(config, device="cuda")
    assert shared.summary["device"] == "cuda:0"
    assert_same_sweep(shared, runner.train(config, device="cuda"))


@pytest.mark.gpu
def test_nccl_on_one_rank_matches_a_plain_run(runner, launcher):
    config = hard_run(runner, rows=76)
    shared = launcher.train(config, device="cuda", ranks=1, env=mpi.nccl_environment() | {"LAMINA_MPI": "1"})
    assert "through NCCL" in shared.stderr
    assert_same_run(shared, runner.train(config, device="cuda"))
