"""Write schedules.json and plateaus.json: PyTorch's rate and momentum at each step of each schedule. Needs torch."""

import json
from pathlib import Path

import torch
from torch.optim import lr_scheduler as schedulers

STEPS_PER_EPOCH, EPOCHS, LR, MOMENTUM = 3, 6, 0.1, 0.7
STEPS = STEPS_PER_EPOCH * EPOCHS


def warm_cosine(optimizer):
    rise = schedulers.LinearLR(optimizer, start_factor=1 / 6, total_iters=5)
    return schedulers.SequentialLR(optimizer, [rise, schedulers.CosineAnnealingLR(optimizer, STEPS - 6)], [6])


# Lamina's component, the steps between two calls of the scheduler, and the scheduler.
CASES = [
    ("Cosine", 1, lambda o: schedulers.CosineAnnealingLR(o, STEPS)),
    ("{type: Cosine, eta_min: 0.01}", 1, lambda o: schedulers.CosineAnnealingLR(o, STEPS, 0.01)),
    ("{type: Cosine, warmup_epochs: 2}", 1, warm_cosine),
    ("{type: Step, step_size: 2}", STEPS_PER_EPOCH, lambda o: schedulers.StepLR(o, 2)),
    ("{type: Exponential, gamma: 0.8}", STEPS_PER_EPOCH, lambda o: schedulers.ExponentialLR(o, 0.8)),
    ("OneCycle", 1, lambda o: schedulers.OneCycleLR(o, LR, STEPS)),
    (
        "{type: OneCycle, pct_start: 0.5, div_factor: 10, cycle_momentum: false}",
        1,
        lambda o: schedulers.OneCycleLR(o, LR, STEPS, pct_start=0.5, div_factor=10, cycle_momentum=False),
    ),
]


def record(component, period, make):
    optimizer = torch.optim.SGD([torch.zeros(1)], LR, MOMENTUM)
    scheduler, rates = make(optimizer), []
    for step in range(1, STEPS + 1):
        rates.append([optimizer.param_groups[0][key] for key in ("lr", "momentum")])
        optimizer.step()
        if step % period == 0 and step < STEPS:
            scheduler.step()
    return json.dumps({"schedule": component, "rates": rates})


Path(__file__).with_name("schedules.json").write_text("[" + ",\n".join(record(*case) for case in CASES) + "]\n")


def plateau(mode, **options):
    """The figures wander around a trend that flattens."""
    torch.manual_seed(len(options))
    trend = 1 / torch.arange(1, 41.0) * (1 if mode == "min" else -1)
    figures = [round(figure, 3) for figure in (1.5 + trend + 0.02 * torch.randn(40)).tolist()]
    optimizer = torch.optim.SGD([torch.zeros(1)], LR)
    scheduler, rates = schedulers.ReduceLROnPlateau(optimizer, mode, **options), []
    for figure in figures:
        scheduler.step(figure)
        rates.append(optimizer.param_groups[0]["lr"])
    return json.dumps({"schedule": {"type": "Plateau"} | options, "mode": mode, "figures": figures, "rates": rates})


PLATEAUS = [
    plateau("min"),
    plateau("min", patience=0),
    plateau("max", patience=2, factor=0.5, threshold=0.02),
    plateau("min", patience=1, factor=0.5, cooldown=3, min_lr=0.01),
]
Path(__file__).with_name("plateaus.json").write_text("[" + ",\n".join(PLATEAUS) + "]\n")
