"""Models with a head for each of several losses."""

import torch
from objectives import GAUSSIAN, LOSS_VARIANTS, LOSSES
from table import ROWS, columns
from torch import nn
from training import fit


def heads(name, objectives, optimizer, data=None):
    """Each objective is a loss and its weight. A loss is the mean over the rows that have its targets."""
    x = columns(["a", "b", "c"])
    weights = columns("weight")[:, 0] if data else torch.ones(ROWS)
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), *(nn.Linear(4, loss["outputs"]) for loss, _ in objectives))

    def own_loss(loss, head, rows):
        rows = torch.arange(ROWS)[rows]
        rows = rows[~columns(loss["target"])[rows].isnan().any(1)]
        target = columns(loss["target"])[rows]
        shares = weights[rows] * (1 if loss["class_weights"] is None else loss["class_weights"][target[:, 0].long()])
        total = (loss["function"](head(model[:2](x[rows])), target).mean(1) * weights[rows]).sum()
        return total / shares.sum() if len(rows) else total

    def mean_loss(rows):
        return sum(w * own_loss(loss, head, rows) for (loss, w), head in zip(objectives, model[2:], strict=True))

    def component(loss):
        return {"type": loss["component"]} if isinstance(loss["component"], str) else loss["component"]

    targets = [loss["target"] if isinstance(loss["target"], list) else [loss["target"]] for loss, _ in objectives]
    config = {
        "data": {"features": ["a", "b", "c"], "target": sum(targets, [])} | (data or {}),
        "model": [{"type": "Linear", "units": 4}, "Tanh"] + [{"type": "Linear", "from": 1} for _ in objectives],
        "loss": [
            component(loss) | {"output": 2 + place, "target": loss["target"], "weight": weight}
            for place, (loss, weight) in enumerate(objectives)
        ],
    }
    return fit(name, config, model, mean_loss, optimizer)


def several_losses():
    for optimizer in ("SGD-nesterov-clipped", "AdamW-decay-clipped"):
        yield heads(f"two_heads-{optimizer}", [(LOSSES["MSE"], 1), (LOSSES["CrossEntropy"], 0.5)], optimizer)
    value = LOSSES["Huber"] | {"target": "some_y", "outputs": 1}
    label = LOSS_VARIANTS["CrossEntropy-smoothed-class_weights"] | {"target": "some_label"}
    yield heads("two_heads-missing_targets", [(value, 2), (label, 0.5)], "Adam-decay-clipped")
    yield heads(
        "four_heads-missing_targets-sample_weights",
        [(label, 1), (GAUSSIAN, 0.3), (LOSSES["BinaryCrossEntropy"], 1.5), (value, 1)],
        "SGD-momentum-decay",
        {"weight": "weight"},
    )
