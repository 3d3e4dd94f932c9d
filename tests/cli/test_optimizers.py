"""Optimizers as plugins, groups of layers and the moving average. test_parity.py has PyTorch's results."""

import numpy as np
import pytest
import samples
from mpi import needs_mpi
from support import ROOT
from test_plugins import EXAMPLES, assert_passes, build

DEEP = "model=[{type: Linear, units: 12, name: first}, Tanh, {type: Linear, units: 20}, Tanh, Linear]"
GROUPS = "groups: [{layers: [first], lr_scale: 0.3, weight_decay: 0}]"
VARIANTS = {
    "Muon": ["optimizer={type: Muon, lr: 0.02}"],
    "groups": [f"optimizer={{type: AdamW, lr: 0.02, {GROUPS}}}"],
    "ema": ["train.ema=0.9", "train.patience=3"],
    "all": [f"optimizer={{type: Muon, lr: 0.02, {GROUPS}}}", "train.ema=0.9", "train.clip_norm=0.5"],
}


@pytest.fixture
def config(runner):
    return samples.regression(runner)[0] | {"schedule": "Constant"}


def assert_resumes(runner, device, config, *settings):
    whole = runner.train(config, *settings, device=device)
    runner.train(config, *settings, "train.epochs=2", out="resumed", device=device)
    assert runner.train(config, *settings, out="resumed", resume=True, device=device).model_bytes == whole.model_bytes
    return whole


def test_a_short_optimizer_of_ones_own_passes_and_resumes(runner, device, config):
    source = (ROOT / "benchmarks/own_adam.cpp").read_text()
    assert len(source.splitlines()) <= 20
    library = build(runner, "own_adam", source)
    assert_passes(runner, library, device)
    settings = (DEEP, f"plugins=[{library}]", "train.precision=fp64", "optimizer.weight_decay=0.1")
    own = assert_resumes(runner, device, config, *settings, "optimizer.type=OwnAdam")
    built_in = runner.train(config, *settings, device=device)
    assert own.summary["path"] == built_in.summary["path"]
    for name, values in built_in.weights.items():
        np.testing.assert_allclose(own.weights[name], values, atol=1e-10)
    runner("predict", "--model", own.folder, "--input", "values.csv")


@pytest.mark.parametrize("name", VARIANTS)
def test_it_resumes_bit_for_bit(runner, device, config, name):
    assert_resumes(runner, device, config, DEEP, *VARIANTS[name])


@pytest.mark.parametrize("name", VARIANTS)
def test_a_trial_of_a_sweep_ends_as_it_would_alone(runner, device, config, name):
    settings = (DEEP, *VARIANTS[name], "train.precision=fp64")
    swept = {"groups": "optimizer.groups.0.lr_scale", "ema": "train.ema"}.get(name, "optimizer.momentum")
    space = f"sweep.space={{optimizer.lr: [0.01, 0.03], {swept}: [0.5, 0.8]}}"
    trials = runner.train(config, *settings, space, device=device).trials
    assert len({trial["validation.rmse"] for trial in trials}) == 4
    for trial in trials:
        alone = runner.train(config, *settings, *(f"{key}={trial[key]}" for key in ("optimizer.lr", swept)))
        assert float(trial["validation.rmse"]) == pytest.approx(alone.summary["validation"]["rmse"])


@needs_mpi
def test_two_ranks_train_as_one(runner, launcher, config):
    settings = (DEEP, *VARIANTS["all"], "train.precision=fp64")
    alone, shared = runner.train(config, *settings, out="one"), launcher.train(config, *settings, out="two")
    for name, values in alone.weights.items():
        np.testing.assert_allclose(shared.weights[name], values, atol=1e-9)


def test_the_average_is_what_is_validated(runner, device, config):
    run = runner.train(config, "train.ema=0.95", "train.precision=fp64", device=device)
    plain = runner.train(config, "train.precision=fp64", device=device)
    assert [epoch["train"] for epoch in run.epochs] == [epoch["train"] for epoch in plain.epochs]
    assert min(epoch["validation"]["loss"] for epoch in run.epochs) == pytest.approx(run.summary["validation"]["loss"])
    assert run.summary["validation"]["loss"] != pytest.approx(plain.summary["validation"]["loss"], rel=1e-3)


def test_an_average_that_is_too_slow_for_the_run_is_warned_of_and_never_chosen(runner, config):
    assert (
        "only 25 steps, the weights after the first step make up 79%" in runner.train(config, "train.ema=0.99").stderr
    )
    assert "train.ema" not in runner.train(config, "train.ema=0.8").stderr
    table = runner.write("auto.yaml", {"data": samples.regression(runner, rows=1500)[0]["data"]})
    chosen = runner.json("check", "--config", table, "--set=train={epochs: 1000, patience: 3}")["config"]["train"]
    assert chosen["ema"] == pytest.approx(1 - 13 / (2 * 3 * 17), abs=0.01)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("optimizer=Adamm", "Did you mean 'Adam'"),
        ("optimizer=ReLU", "optimizer"),
        ("optimizer.groups=[{layers: [frist]}]", "Did you mean 'first'"),
        ("optimizer.groups=[{layers: [1]}]", "has no parameters"),
        ("optimizer.groups=[{layers: [0]}, {layers: [first]}]", "is in two groups"),
        ("optimizer.groups=[{layers: [0], lr: 0.1}]", "lr_scale"),
        ("optimizer.groups=[{layers: []}]", "names no layer"),
        ("train.ema=1", "below 1"),
    ],
)
def test_a_mistake_in_the_config_is_explained(runner, config, setting, message):
    assert message in runner.error(*runner.training(config, DEEP, setting, out="run"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LAMINA_STATE(squares)", "LAMINA_STATE(squares, other)", "for each name in LAMINA_STATE"),
        ("+ least)", "+ least + eps)", "may capture only"),
        ("auto update(double step) const", "auto update(double step)", "An optimizer needs `template"),
    ],
)
def test_a_mistake_in_the_source_is_named_by_the_compiler(runner, old, new, message):
    with pytest.raises(AssertionError, match=message):
        build(runner, "adagrad", (EXAMPLES / "adagrad.cpp").read_text().replace(old, new))
