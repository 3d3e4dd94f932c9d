"""The PyTorch loop that turns one model into a case."""

import torch
from modules import Graph
from objectives import LOSSES
from table import ROWS, STEPS, columns
from torch import nn
from torch.optim import swa_utils

from optimizers import ALL_OPTIMIZERS, make_optimizers


def tensors(model):
    return {name: value.tolist() for name, value in model.state_dict().items() if value.ndim > 0}


def fit(name, config, model, mean_loss, optimizer, batch=4, freeze=(), ema=None):
    """Trains the model in place, and returns the case. `config` lacks the sections on training."""
    for value in model.state_dict().values():
        value.copy_(value.round(decimals=2) if value.ndim > 0 else value)
    start = tensors(model)
    component, clip_norm = ALL_OPTIMIZERS[optimizer]
    for index in freeze:
        model[index].requires_grad_(False)
    steppers = make_optimizers(component, model)
    average = swa_utils.AveragedModel(model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(ema)) if ema else None
    batches = torch.arange(ROWS).split(batch)
    for rows in batches * (STEPS // len(batches)):
        model.train(len(rows) > 1)  # PyTorch's BatchNorm refuses one row in training.
        for index in freeze:
            model[index].eval()
        model.zero_grad()
        mean_loss(rows).backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
        for stepper in steppers:
            stepper.step()
        if average:
            average.update_parameters(model)

    if average:
        model.load_state_dict(average.module.state_dict())
    model.eval()
    settings = {
        "epochs": STEPS // len(batches),
        "batch_size": batch,
        "clip_norm": clip_norm,
        "freeze": list(freeze) or None,
    } | ({"ema": ema} if ema else {})
    return {
        "name": name,
        "config": config | {"optimizer": component, "train": settings},
        "start": start,
        "end": tensors(model),
        "loss": mean_loss(slice(None)).item(),
    }


def train(
    name,
    layers,
    modules,
    loss=LOSSES["MSE"],
    optimizer="SGD-momentum-decay",
    batch=4,
    data=None,
    freeze=(),
    skip=None,
    predicts=False,
    head=("Linear", nn.Linear),
    sources=None,
    ema=None,
):
    """Appends the `head`, which `skip` may follow with an InputSkip from that column, and returns the case."""
    data = {"features": ["a", "b", "c"], "target": loss["target"]} | (data or {})
    x, target = columns(data["features"]), columns(loss["target"])
    weights = columns(data["weight"])[:, 0] if "weight" in data else torch.ones(ROWS)
    shares = weights if loss["class_weights"] is None else weights * loss["class_weights"][target[:, 0].long()]
    model = Graph(*modules, sources=sources or {}).eval()
    model.append(head[1](model(x).shape[-1], loss["outputs"]))

    def outputs(rows):
        return model(x[rows]) + (0 if skip is None else x[rows, skip : skip + loss["outputs"]])

    def over_members(function, rows):
        """The mean of what the function makes of each member's outputs."""
        each = outputs(rows)
        return torch.stack([function(own) for own in (each.unbind(1) if each.ndim == 3 else [each])]).mean(0)

    def mean_loss(rows):
        losses = over_members(lambda own: loss["function"](own, target[rows]).mean(1), rows)
        return (losses * weights[rows]).sum() / shares[rows].sum()

    layers = [*layers, head[0]] + ([] if skip is None else [{"type": "InputSkip", "first_column": skip}])
    config = {"data": data, "model": layers, "loss": loss["component"]}
    case = fit(name, config, model, mean_loss, optimizer, batch, freeze, ema)
    return case | ({"predictions": over_members(loss["link"], slice(3)).tolist()} if predicts and loss["link"] else {})
