"""Each of Lamina's optimizers, with the PyTorch ones that it must match."""

import torch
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

# Those above are tried with every loss, and these with only one.
OTHER_OPTIMIZERS = {
    "Lion": ({"type": "Lion"}, None),
    "Lion-decay-clipped": ({"type": "Lion", "lr": 0.01, "betas": [0.8, 0.9], "weight_decay": 0.3}, 0.4),
    "RMSprop": ({"type": "RMSprop"}, None),
    "RMSprop-momentum-decay": (
        {"type": "RMSprop", "alpha": 0.9, "eps": 1e-4, "momentum": 0.6, "weight_decay": 0.05},
        None,
    ),
}

# These are for a model whose layers 0 and 2 are Linear, and whose layer 3 has vectors.
GROUPS = [{"layers": [0], "lr_scale": 0.3, "weight_decay": 0}, {"layers": [2, 3], "weight_decay": 0.5}]
DEEP_OPTIMIZERS = {
    "Muon": ({"type": "Muon", "lr": 0.02}, None),
    "Muon-options-clipped": (
        {"type": "Muon", "lr": 0.01, "momentum": 0.8, "nesterov": False, "ns_steps": 3, "weight_decay": 0.3}
        | {"adjust_lr_fn": "match_rms_adamw", "adamw_lr_scale": 0.5, "betas": [0.8, 0.9]},
        0.4,
    ),
    "Muon-groups": ({"type": "Muon", "lr": 0.02, "groups": GROUPS}, None),
    "AdamW-groups": ({"type": "AdamW", "lr": 0.02, "weight_decay": 0.1, "groups": GROUPS}, None),
    "SGD-groups-clipped": ({"type": "SGD", "lr": 0.05, "momentum": 0.9, "weight_decay": 0.1, "groups": GROUPS}, 0.4),
}
ALL_OPTIMIZERS = OPTIMIZERS | OTHER_OPTIMIZERS | DEEP_OPTIMIZERS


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


def parameter_groups(component, model, parameters, lr):
    """Lamina never decays a vector, even if each member has its own."""
    groups = []
    for p in parameters:
        own = {}
        for group in component.get("groups", []):
            if any(p is each for layer in group["layers"] for each in model[layer].parameters()):
                own = {"lr": lr * group.get("lr_scale", 1), "weight_decay": group["weight_decay"]}
        is_vector = p.ndim == 1 or hasattr(p, "is_vector")
        groups.append({"params": [p]} | own | ({"weight_decay": 0} if is_vector else {}))
    return groups


def make_optimizers(component, model):
    """At a constant rate SGD's two forms are one."""
    options = {key: value for key, value in component.items() if key not in ("type", "form", "groups")}
    if component["type"] != "Muon":
        optimizer = Lion if component["type"] == "Lion" else getattr(torch.optim, component["type"])
        return [optimizer(parameter_groups(component, model, model.parameters(), options.get("lr")), **options)]

    # PyTorch rounds the direction to bf16 before it iterates. The rule is to be compared in fp64.
    torch.Tensor.bfloat16 = torch.Tensor.clone
    hidden = [module.weight for module in list(model)[:-1] if isinstance(module, nn.Linear)]
    others = [p for p in model.parameters() if not any(p is matrix for matrix in hidden)]
    lr = options["lr"] * options.pop("adamw_lr_scale", 1)
    adamw = {"lr": lr, "betas": options.pop("betas", (0.9, 0.999)), "weight_decay": options.get("weight_decay", 0.1)}
    return [
        torch.optim.Muon(parameter_groups(component, model, hidden, options["lr"]), **options),
        torch.optim.AdamW(parameter_groups(component, model, others, lr), **adamw),
    ]
