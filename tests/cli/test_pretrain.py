"""The `pretrain` section. The likelihood of the RBMs themselves is tested in tests/engine."""

import numpy as np
from support import DIGITS

HIDDEN = [{"type": "Linear", "units": 64}, "Sigmoid"]
DEEP = {
    "data": {"train": DIGITS, "target": "label", "test": 0.2, "normalize": "MinMax"},
    "model": [*HIDDEN, {"type": "Dropout", "p": 0.01}, *HIDDEN, *HIDDEN, *HIDDEN, "Linear"],
    "loss": "CrossEntropy",
    "optimizer": {"type": "SGD", "lr": 0.1, "momentum": 0.9},
    "pretrain": {"epochs": 10, "batch_size": 32, "lr": 0.05, "momentum": 0.9, "visible": "bernoulli"},
    "train": {"epochs": 10, "batch_size": 32},
}


def test_pretraining_lets_a_deep_sigmoid_network_learn(runner, device):
    run = runner.train(DEEP, device=device)
    assert run.config["pretrain"]["layers"] == 4
    assert run.summary["test"]["accuracy"] > 0.8
    assert runner.train(DEEP, "pretrain=null", device=device).summary["test"]["accuracy"] < 0.5


def test_only_the_chosen_layers_change_and_resuming_does_not_repeat_it(runner):
    still = ("optimizer.lr=0", "train.epochs=1")
    start, run = runner.train(DEEP, *still, "pretrain=null").weights, runner.train(DEEP, *still, "pretrain.layers=2")
    changed = {name for name, values in run.weights.items() if not np.array_equal(values, start[name])}
    assert changed == {"0.weight", "0.bias", "3.weight", "3.bias"}
    assert "Pre-training" in run.stderr
    resumed = runner.train(run.folder / "config.yaml", "train.epochs=2", out=run.folder, resume=True)
    assert "Pre-training" not in resumed.stderr


def test_mistakes_are_explained(runner):
    def refusal(*settings, code=2):
        return runner.error(*runner.training(DEEP, *settings, out=f"refused{code}"), code=code)

    assert "has none" in refusal("model.1=ReLU")
    assert "has none" in refusal("model.1={type: Sigmoid, gain: 2}")
    assert "has only 4" in refusal("pretrain.layers=5")
    assert "lower pretrain.lr" in refusal("pretrain.lr=100", "pretrain.visible=gaussian", code=1)
