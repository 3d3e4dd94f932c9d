"""Trains small models in PyTorch for 20 steps in float64, and writes its fixtures beside this file.

Each case holds a Lamina config, the starting weights, and what PyTorch ends with. Run it where torch is installed.
"""

import json
import math
from pathlib import Path

import numpy as np
import torch
from modules import (
    Decoder,
    Formula,
    embedding,
    member_bias,
    member_linear,
    member_scale,
    members,
    mixed,
    periodic,
    piecewise_linear,
    residual,
    waves,
)
from objectives import (
    GAUSSIAN,
    LOSS_VARIANTS,
    LOSSES,
    MSE,
    OTHER_LOSSES,
    loss,
)
from several_losses import several_losses
from table import TABLE, columns
from torch import nn
from torch.nn import functional
from training import tensors, train

from optimizers import DEEP_OPTIMIZERS, OPTIMIZERS, OTHER_OPTIMIZERS

HERE = Path(__file__).parent

# Layers that keep a width of 4: the module, and the options that Lamina and PyTorch both take.
SHARED_LAYERS = [
    ("Sigmoid", nn.Sigmoid, {}),
    ("ReLU", nn.ReLU, {}),
    ("Tanh", nn.Tanh, {}),
    ("SiLU", nn.SiLU, {}),
    ("Softmax", lambda: nn.Softmax(1), {}),
    *(("GELU", nn.GELU, options) for options in ({}, {"approximate": "tanh"})),
    *(("LeakyReLU", nn.LeakyReLU, options) for options in ({}, {"negative_slope": 0.3})),
    *(("ELU", nn.ELU, options) for options in ({}, {"alpha": 0.6})),
    *(("Softplus", nn.Softplus, options) for options in ({}, {"beta": 2.5, "threshold": 1.0})),
    *(
        ("PReLU", lambda per_column=False: nn.PReLU(4 if per_column else 1), options)
        for options in ({}, {"per_column": True})
    ),
    *(
        ("LayerNorm", lambda **options: nn.LayerNorm(4, **options), options)
        for options in ({}, {"bias": False, "eps": 0.01}, {"elementwise_affine": False})
    ),
    *(
        ("BatchNorm", lambda **options: nn.BatchNorm1d(4, **options), options)
        for options in ({}, {"momentum": 0.3, "eps": 0.01}, {"affine": False})
    ),
    ("Sine", lambda frequency: Formula(lambda _, x: torch.sin(frequency * x)), {"frequency": 1.5}),
]
HIDDEN = {"type": "Linear", "units": 4}
CATEGORIES = {"data": {"features": ["a", "colour", "size"], "categorical": ["colour", "size"]}}


def whole_models():
    """Name, Lamina's layers, PyTorch's, and further arguments of `train`. A Linear with two outputs follows each."""
    block = {"type": "Residual", "layers": ["LayerNorm", {"type": "Linear", "units": 3}, "GELU", "Linear"]}
    yield (
        "Residual",
        [HIDDEN, block, "Tanh"],
        [nn.Linear(3, 4), residual(nn.LayerNorm(4), nn.Linear(4, 3), nn.GELU(), nn.Linear(3, 4)), nn.Tanh()],
        {},
    )
    inner = {"type": "Residual", "layers": ["Linear", "BatchNorm"]}
    yield (
        "Residual-first-and-nested",
        [{"type": "Residual", "layers": ["Linear"]}, {"type": "Residual", "layers": [inner, "Tanh"]}],
        [residual(nn.Linear(3, 3)), residual(residual(nn.Linear(3, 3), nn.BatchNorm1d(3)), nn.Tanh())],
        {"batch": 9},
    )
    yield "Linear-without-bias", [HIDDEN | {"bias": False}], [nn.Linear(3, 4, bias=False)], {}
    for name, options in {"one_row_last": {"batch": 17}, "frozen": {"freeze": [1]}}.items():
        yield (
            f"BatchNorm-{name}",
            [HIDDEN, "BatchNorm", "Tanh"],
            [nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh()],
            options,
        )

    fourier = Formula(lambda self, x: waves(x @ self.frequencies.T), {"frequencies": torch.randn(3, 4) / 4})
    yield "FourierFeatures", [HIDDEN, {"type": "FourierFeatures", "frequencies": 3}], [nn.Linear(3, 4), fourier], {}
    small = {"embedding_dim": 2}
    periodic_layer = {"type": "PeriodicEmbedding", "frequencies": 2} | small
    yield "Embedding", [{"type": "Embedding"} | small], [embedding()], CATEGORIES
    yield "PeriodicEmbedding", [periodic_layer], [periodic(3)], {}
    yield (
        "Embedding-PeriodicEmbedding",
        [{"type": "Embedding"} | small, periodic_layer | {"activation": False}],
        [embedding(), periodic(1, activation=False)],
        CATEGORIES,
    )
    yield (
        "PiecewiseLinearEmbedding",
        [{"type": "PiecewiseLinearEmbedding", "bins": 3} | small],
        [piecewise_linear()],
        {},
    )


def tabm(name, loss, **options):
    """Three members around two shared matrices, on embeddings of both kinds of column."""
    layers = [
        {"type": "Embedding", "embedding_dim": 2},
        {"type": "PiecewiseLinearEmbedding", "embedding_dim": 2, "bins": 3},
        {"type": "Members", "count": 3},
    ]
    modules = [embedding(), piecewise_linear(1), members(3)]
    for inputs in (6, 4):
        layers += ["MemberScale", HIDDEN | {"bias": False}, "MemberScale", "MemberBias", "ReLU"]
        shared = nn.Linear(inputs, 4, bias=False)
        modules += [member_scale(3, inputs), shared, member_scale(3, 4), member_bias(3, 4), nn.ReLU()]
    data = CATEGORIES["data"] | options.pop("data", {})
    head = ("MemberLinear", lambda inputs, outputs: member_linear(3, inputs, outputs))
    return train(name, layers, modules, loss, data=data, head=head, predicts=True, **options)


def parts_and_members():
    def swiglu(_, x):
        value, gate = x.chunk(2, -1)
        return value * functional.silu(gate)

    wide = {"type": "Linear", "units": 6}
    yield train("SwiGLU", [wide, "SwiGLU"], [nn.Linear(3, 6), Formula(swiglu)])
    for pieces in (2, 3, 6):
        maxout = Formula(lambda _, x, pieces=pieces: x.unflatten(-1, (pieces, -1)).amax(-2))
        yield train(f"Maxout-{pieces}", [wide, {"type": "Maxout", "pieces": pieces}], [nn.Linear(3, 6), maxout])
    two = {"type": "Members", "count": 2}
    yield train("MemberScale", [two, "MemberScale", "Tanh"], [members(2), member_scale(2, 3), nn.Tanh()])
    yield train(
        "MemberBias", [HIDDEN, two, "MemberBias", "Tanh"], [nn.Linear(3, 4), members(2), member_bias(2, 4), nn.Tanh()]
    )
    yield train(
        "MemberLinear-SwiGLU",
        [two, wide | {"type": "MemberLinear"}, "SwiGLU"],
        [members(2), member_linear(2, 3, 6), Formula(swiglu)],
    )
    yield train(
        "PeriodicEmbedding-BatchNorm",
        [{"type": "PeriodicEmbedding", "frequencies": 2, "embedding_dim": 2}, {"type": "BatchNorm", "eps": 0.01}],
        [periodic(3), nn.BatchNorm1d(6, eps=0.01)],
        batch=9,
    )
    yield tabm("TabM-MSE", LOSSES["MSE"])
    yield tabm("TabM-CrossEntropy-AdamW", LOSSES["CrossEntropy"], optimizer="AdamW-decay-clipped")
    yield tabm("TabM-BinaryCrossEntropy", LOSS_VARIANTS["BinaryCrossEntropy-two_classes"])
    weighted = LOSS_VARIANTS["CrossEntropy-smoothed-class_weights"]
    yield tabm("TabM-class_weights-sample_weights", weighted, data={"weight": "weight"})


def graph(name, *nodes, **options):
    """Each node is Lamina's layer and PyTorch's module. Both follow the layer's `from`."""
    sources = {}
    for position, (layer, _) in enumerate(nodes):
        if isinstance(layer, dict) and ("from" in layer or layer["type"] == "Columns"):
            names = layer.get("from", "input")
            sources[position] = [-1 if each == "input" else each for each in np.atleast_1d(np.array(names, object))]
    return train(name, [layer for layer, _ in nodes], [module for _, module in nodes], sources=sources, **options)


def graphs():
    def chosen(names, places):
        return {"type": "Columns", "names": names}, Formula(lambda _, x: x[:, places])

    def joined(kind, *sources):
        function = {"Concat": lambda xs: torch.cat(xs, -1), "Add": sum, "Multiply": math.prod}[kind]
        return {"type": kind, "from": list(sources)}, Formula(lambda _, xs: function(xs))

    def linear(inputs, units, **keys):
        return {"type": "Linear", "units": units} | keys, nn.Linear(inputs, units)

    tanh = ("Tanh", nn.Tanh())
    for optimizer in ("SGD-nesterov-clipped", "AdamW-decay-clipped"):
        first, norm = linear(2, 4), nn.LayerNorm(4)
        yield graph(
            f"two_towers_with_shared_weights-{optimizer}",
            *(chosen(["a", "b"], [0, 1]), first, ("LayerNorm", norm), tanh),
            *(chosen(["c", "a"], [2, 0]), ({"type": "Linear", "share": 1}, first[1])),
            *(({"type": "LayerNorm", "share": 2}, norm), tanh, joined("Multiply", 3, 7), joined("Concat", 3, 8, 7)),
            optimizer=optimizer,
        )
        encoder = linear(3, 2)
        yield train(
            f"tied_autoencoder-{optimizer}",
            [encoder[0], "Tanh"],
            [encoder[1], nn.Tanh()],
            loss("MSE", ["a", "b", "c"], 3, MSE, lambda output: output),
            optimizer,
            data={"task": "reconstruction", "target": None},
            predicts=True,
            head=({"type": "Linear", "share": 0}, lambda *_, module=encoder[1]: Decoder(module)),
        )
    yield graph(
        "cross_network_after_an_embedding",
        ({"type": "Embedding", "embedding_dim": 2}, embedding()),
        *(linear(5, 5), joined("Multiply", 1, 0), joined("Add", 2, 0)),
        *(linear(5, 5), joined("Multiply", 0, 4), joined("Add", 5, 3)),
        *(linear(5, 4, **{"from": 0}), tanh, joined("Concat", 6, 8)),
        loss=LOSSES["CrossEntropy"],
        optimizer="Adam-decay-clipped",
        predicts=True,
        **CATEGORIES,
    )
    yield graph(
        "three_branches_of_which_one_is_frozen",
        *(linear(3, 3), ("BatchNorm", nn.BatchNorm1d(3)), linear(3, 3, **{"from": "input"}), tanh),
        joined("Add", 3, "input", 1),
        batch=9,
        freeze=[2],
    )
    yield graph(
        "branches_of_members",
        *(linear(3, 4), ({"type": "Members", "count": 2}, members(2)), ("MemberScale", member_scale(2, 4)), tanh),
        *(linear(4, 2, **{"from": 1}), joined("Concat", 4, 3)),
    )


def cases():
    def plain(name, objective, **options):
        return train(name, [{"type": "Linear", "units": 3}, "Tanh"], [nn.Linear(3, 3), nn.Tanh()], objective, **options)

    for loss_name, objective in LOSSES.items():
        for optimizer in OPTIMIZERS:
            yield plain(f"{loss_name}-{optimizer}", objective, optimizer=optimizer)
    for name, objective in LOSS_VARIANTS.items():
        yield plain(name, objective)
    for name, objective in (LOSSES | LOSS_VARIANTS).items():
        yield plain(f"{name}-sample_weights", objective, data={"weight": "weight"}, predicts=True)
    yield plain("InputSkip", LOSSES["MSE"], skip=1)
    for name, module, options in SHARED_LAYERS:
        yield train(
            "-".join([name, *options]),
            [HIDDEN, {"type": name} | options],
            [nn.Linear(3, 4), module(**options)],
            batch=5,
        )
    for name, layers, modules, options in whole_models():
        yield train(name, layers, modules, **options)
    yield from parts_and_members()
    options = {"embedding_dim": 2, "terms": 3, "ramps": 0.5, "waves": 0.25, "negative_slope": 1}
    yield train("MixedEmbedding", [{"type": "MixedEmbedding"} | options], [mixed()])
    for name, objective in OTHER_LOSSES.items():
        yield plain(name, objective, data={"weight": "weight"}, predicts=True)
    copies = nn.Sequential(*(nn.Sequential(nn.Linear(inputs, 4), nn.Tanh()) for inputs in (3, 4, 4)))
    yield train("Repeat", [{"type": "Repeat", "times": 3, "layers": [HIDDEN, "Tanh"]}], [copies])
    yield from graphs()
    for optimizer in OTHER_OPTIMIZERS:
        yield plain(optimizer, LOSSES["CrossEntropy"], optimizer=optimizer)
    yield plain("GaussianNLL", GAUSSIAN, data={"weight": "weight"}, predicts=True)
    yield tabm("TabM-GaussianNLL", GAUSSIAN, optimizer="AdamW-decay-clipped")
    yield from several_losses()
    deep = [HIDDEN | {"units": 5}, "Tanh", HIDDEN, "LayerNorm", "Tanh"]
    for optimizer, ema in [*((name, None) for name in DEEP_OPTIMIZERS), ("AdamW", 0.8), ("Muon-groups", 0.7)]:
        modules = [nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 4), nn.LayerNorm(4), nn.Tanh()]
        yield train(optimizer + ("-ema" if ema else ""), deep, modules, optimizer=optimizer, ema=ema, predicts=True)
    norm = [nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh()]
    yield train("BatchNorm-ema", [HIDDEN, "BatchNorm", "Tanh"], norm, batch=9, ema=0.6)
    yield tabm("TabM-Muon-ema", LOSSES["MSE"], optimizer="Muon", ema=0.5)


def plain_stack():
    """A network as PyTorch starts it, with what it makes of some rows."""
    network = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 1)).float()
    return {"state": tensors(network), "outputs": network(columns(["a", "b", "c"]).float())[:, 0].tolist()}


def main():
    torch.manual_seed(1)
    rows = zip(*TABLE.values(), strict=True)
    lines = (",".join("" if str(cell) == "nan" else str(cell) for cell in row) for row in [TABLE.keys(), *rows])
    (HERE / "table.csv").write_text("".join(line + "\n" for line in lines))
    # 13 decimals keep the file small, and lie far inside the tolerance.
    shortened = (json.loads(json.dumps(case), parse_float=lambda text: round(float(text), 13)) for case in cases())
    (HERE / "cases.jsonl").write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in shortened))
    torch.manual_seed(1)
    (HERE / "stack.json").write_text(json.dumps(plain_stack()) + "\n")


if __name__ == "__main__":
    main()
