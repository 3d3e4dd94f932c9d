"""Mistakes in `share` and `output` are refused with their real cause."""

import pytest
import samples

HIDDEN = {"type": "Linear", "units": 4}
REPEAT = {"type": "Repeat", "times": 2, "layers": [HIDDEN]}


def refusal(runner, **sections):
    return runner.error(*runner.training(samples.regression(runner)[0] | sections, out="run"))


@pytest.mark.parametrize(
    ("repeat", "share", "example"),
    [(REPEAT, 1, "1.0.0"), (REPEAT | {"name": "deep"}, 1, "deep.0.0"), (REPEAT | {"name": "deep"}, "deep", "deep.0.0")],
)
def test_a_repeat_cannot_be_shared_by_name_or_by_position(runner, repeat, share, example):
    message = refusal(runner, model=[HIDDEN, repeat, {"type": "Linear", "share": share}, "Linear"])
    assert f"`share` names a Repeat. Name one of its layers, such as {example}." in message


def test_a_layer_may_be_shared_although_a_repeat_in_a_block_has_its_name(runner):
    block = {"type": "Residual", "layers": [REPEAT | {"name": "deep"}]}
    model = [HIDDEN, block, HIDDEN | {"name": "deep"}, {"type": "Linear", "share": "deep"}, "Linear"]
    weights = runner.train(samples.regression(runner)[0] | {"model": model}).weights
    assert (weights["3.weight"] == weights["deep.weight"]).all()


@pytest.mark.parametrize(("output", "forgotten"), [({"output": "left"}, "right"), ({}, "left")])
def test_two_losses_on_one_head_are_named_when_the_other_head_has_no_width(runner, output, forgotten):
    heads = [{"type": "Linear", "name": name, "from": 0} for name in ("left", "right")]
    message = refusal(runner, model=[HIDDEN, *heads], loss=[{"type": "MSE"} | output, {"type": "MAE"} | output])
    assert f"In layer '{forgotten}' (Linear): No loss gives it a width" in message
    assert "loss.0 (MSE) and loss.1 (MAE) score the same layer" in message
