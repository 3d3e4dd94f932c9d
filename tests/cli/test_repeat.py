import numpy as np
import pytest
import samples

BLOCK = [
    {"type": "Residual", "layers": ["Linear", "Tanh"]},
    {"type": "Linear", "units": 5},
    {"type": "Dropout", "p": 0.1},
]
MODEL = [{"type": "Repeat", "name": "trunk", "times": 2, "layers": BLOCK}, "Linear"]


def test_copies_train_as_if_written_out(runner):
    config, _ = samples.regression(runner)
    repeated, written = (runner.train(config | {"model": model}) for model in (MODEL, [*BLOCK, *BLOCK, "Linear"]))
    assert repeated.epochs == written.epochs
    assert np.array_equal(repeated.weights["trunk.1.1.weight"], written.weights["4.weight"])
    assert runner.train(repeated.folder / "config.yaml").model_bytes == repeated.model_bytes
    predictions = [
        runner("predict", "--model", run.folder, "--input", "values.csv").stdout for run in (repeated, written)
    ]
    assert predictions[0] == predictions[1]


def test_the_depth_can_be_swept_and_a_repeat_frozen(runner):
    config = samples.regression(runner)[0] | {"model": MODEL}
    swept = runner.train(config, "sweep.space={model.trunk.times: [0, 1, 3]}")
    for trial in swept.trials:
        alone = runner.train(config, f"model.trunk.times={trial['model.trunk.times']}")
        assert float(trial["validation.rmse"]) == pytest.approx(alone.summary["validation"]["rmse"])
    assert len({trial["validation.rmse"] for trial in swept.trials}) == 3
    short, long = (runner.train(config, "train.freeze=trunk", f"train.epochs={count}").weights for count in (1, 3))
    assert {name for name in short if not np.array_equal(short[name], long[name])} == {"1.weight", "1.bias"}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("[{type: Repeat, layers: [ReLU]}, Linear]", "'times'"),
        ("[{type: Repeat, times: 2, layers: [Linear]}]", "`units` is missing"),
        ("[{type: Repeat, times: 0, layers: [ReLU]}]", "has no layer"),
        ("[{type: Residual, layers: [{type: Repeat, times: 0, layers: [ReLU]}]}, Linear]", "has no layer"),
        ("[{type: Repeat, times: 0, layers: [RelU6]}, Linear]", "RelU6"),
        ("[{type: Repeat, times: 999, layers: [{type: Repeat, times: 999, layers: [ReLU]}]}, Linear]", "over 10000"),
    ],
)
def test_a_wrong_repeat_is_refused(runner, model, message):
    assert message in runner.error(*runner.training(samples.regression(runner)[0], f"model={model}", out="run"))
