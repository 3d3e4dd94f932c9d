"""The optimizers, and the PyTorch loop that turns one model into a case."""

import torch
from modules import Graph
from objectives import LOSSES
from table import ROWS, STEPS, columns
from torch import nn

# Each is the optimizer's component, and the norm to clip to.
OPTIMIZERS = {
    "SGD": ({"type": "SGD", "lr": 0.1}, None),
    "SGD-momentum-decay": ({"type": "SGD", "lr": 0.05, "momentum": 0.9, "weight_decay": 0.02}, None),
    "SGD-nesterov-clipped": ({"type": "SGD", "lr": 0.05, "momentum": 0.8, "nesterov": True, "weight_decay": 0.01}, 0.4),
    "SGD-delta": ({"type": "SGD", "lr": 0.05, "momentum": 0.7, "weight_decay": 0.02, "form": "delta"}, None),
    "Adam": ({"type": "Adam"}, None),
    "Adam-decay-clipped": ({"type": "Adam", "lr": 0.02, "betas": [0.8, 0.99], "eps": 1e-6, "weight_decay": 0.05}, 0.4),
    "AdamW": ({"type": "AdamW", "lr": 0.02}, None),
    "AdamW-decay-clipped": ({"type": "AdamW", "lr": 0.02, "weight_decay": 0.3}, 0.4),
}

LATER_OPTIMIZERS = {
    "Lion": ({"type": "Lion"}, None),
    "Lion-decay-clipped": ({"type": "Lion", "lr": 0.01, "betas": [0.8, 0.9], "weight_decay": 0.3}, 0.4),
    "RMSprop": ({"type": "RMSprop"}, None),
    "RMSprop-momentum-decay": (
        {"type": "RMSprop", "alpha": 0.9, "eps": 1e-4, "momentum": 0.6, "weight_decay": 0.05},
        None,
    ),
}


class Lion(torch.optim.Optimizer):
    """Algorithm 2 of Chen et al., "Symbolic Discovery of Optimization Algorithms" (2023). PyTorch has none."""

    def __init__(self, groups, lr=1e-4, betas=(0.9, 0.99), weight_decay=0):
        super().__init__(groups, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            first, second = group["betas"]
            for p in group["params"]:
                mean = self.state[p].get("mean", 0)
                p -= group["lr"] * (torch.sign(first * mean + (1 - first) * p.grad) + group["weight_decay"] * p)
                self.state[p]["mean"] = second * mean + (1 - second) * p.grad


def make_optimizer(component, parameters):
    """At a constant rate SGD's two forms are one. Lamina never decays a vector, even if each member has its own."""
    options = {key: value for key, value in component.items() if key not in ("type", "form")}

    def is_vector(p):
        return p.ndim == 1 or hasattr(p, "is_vector")

    groups = [
        {"params": [p for p in parameters if not is_vector(p)]},
        {"params": [p for p in parameters if is_vector(p)], "weight_decay": 0},
    ]
    optimizer = Lion if component["type"] == "Lion" else getattr(torch.optim, component["type"])
    return optimizer(groups, **options)


def tensors(model):
    return {name: value.tolist() for name, value in model.state_dict().items() if value.ndim > 0}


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
):
    """Appends the `head`, which `skip` may follow with an InputSkip from that column, and returns the case."""
    data = {"features": ["a", "b", "c"], "target": loss["target"]} | (data or {})
    x, target = columns(data["features"]), columns(loss["target"])
    weights = columns(data["weight"])[:, 0] if "weight" in data else torch.ones(ROWS)
    shares = weights if loss["class_weights"] is None else weights * loss["class_weights"][target[:, 0].long()]
    model = Graph(*modules, sources=sources or {}).eval()
    model.append(head[1](model(x).shape[-1], loss["outputs"]))
    for value in model.state_dict().values():
        value.copy_(value.round(decimals=2) if value.ndim > 0 else value)
    start = tensors(model)

    def outputs(rows):
        return model(x[rows]) + (0 if skip is None else x[rows, skip : skip + loss["outputs"]])

    def over_members(function, rows):
        """The mean of what the function makes of each member's outputs."""
        each = outputs(rows)
        return torch.stack([function(own) for own in (each.unbind(1) if each.ndim == 3 else [each])]).mean(0)

    def mean_loss(rows):
        losses = over_members(lambda own: loss["function"](own, target[rows]).mean(1), rows)
        return (losses * weights[rows]).sum() / shares[rows].sum()

    component, clip_norm = (OPTIMIZERS | LATER_OPTIMIZERS)[optimizer]
    for index in freeze:
        model[index].requires_grad_(False)
    stepper = make_optimizer(component, list(model.parameters()))
    batches = torch.arange(ROWS).split(batch)
    for rows in batches * (STEPS // len(batches)):
        model.train(len(rows) > 1)  # PyTorch's BatchNorm refuses one row in training.
        for index in freeze:
            model[index].eval()
        stepper.zero_grad()
        mean_loss(rows).backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
        stepper.step()

    model.eval()
    config = {
        "data": data,
        "model": [*layers, head[0]] + ([] if skip is None else [{"type": "InputSkip", "first_column": skip}]),
        "loss": loss["component"],
        "optimizer": component,
        "train": {
            "epochs": STEPS // len(batches),
            "batch_size": batch,
            "clip_norm": clip_norm,
            "freeze": list(freeze) or None,
        },
    }
    case = {
        "name": name,
        "config": config,
        "start": start,
        "end": tensors(model),
        "loss": mean_loss(slice(None)).item(),
    }
    return case | ({"predictions": over_members(loss["link"], slice(3)).tolist()} if predicts and loss["link"] else {})
