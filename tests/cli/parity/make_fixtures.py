"""Trains small models in PyTorch for 20 steps in float64, and writes its fixtures beside this file.

Each case holds a Lamina config, the starting weights, and what PyTorch ends with. Run it where torch is installed.
"""

import json
import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

HERE = Path(__file__).parent
ROWS, STEPS = 18, 20
torch.set_default_dtype(torch.float64)


def make_table():
    random = np.random.default_rng(1)
    table = {name: random.normal(size=ROWS).round(2) for name in ("a", "b", "c", "y1", "y2")}
    for name, count in {"label": 3, "yes1": 2, "yes2": 2, "count": 5, "colour": 3, "size": 2}.items():
        table[name] = random.permutation(np.r_[np.arange(count), random.integers(count, size=ROWS - count)])
    return table | {"weight": random.uniform(0.2, 3, ROWS).round(2)}


TABLE = make_table()


def columns(names):
    return torch.tensor(np.column_stack([TABLE[name] for name in np.atleast_1d(names)]).astype(float))


class Formula(nn.Module):
    """A layer that torch.nn lacks, as `function(self, x)`."""

    def __init__(self, function, buffers=None, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)
        for name, buffer in (buffers or {}).items():
            self.register_buffer(name, buffer)

    def forward(self, x):
        return self.function(self, x)


def parameter(*shape):
    return nn.Parameter(torch.randn(*shape) / 2)


def embedding():
    """For the features a, colour and size. The two tables are stacked, and each starts with the unknown category."""

    def forward(self, x):
        rows = x[:, 1:].long() + torch.tensor([1, 5])
        return torch.cat([functional.embedding(rows, self.weight).flatten(1), x[:, :1]], 1)

    return Formula(forward, weight=parameter(7, 2))


def numeric_embedding(encode, chosen, code, buffers=None, activation=True, **members):
    """Embeds the last `chosen` columns in two each."""

    def forward(self, x):
        z = torch.einsum("rck,cdk->rcd", encode(self, x[:, -chosen:, None]), self.weight).flatten(1) + self.bias
        return torch.cat([z.relu() if activation else z, x[:, :-chosen]], 1)

    return Formula(forward, buffers, weight=parameter(chosen, 2, code), bias=parameter(chosen * 2), **members)


def waves(cycles):
    return torch.cat([torch.cos(2 * math.pi * cycles), torch.sin(2 * math.pi * cycles)], -1)


def periodic(chosen, **options):
    return numeric_embedding(
        lambda self, x: waves(self.frequencies * x), chosen, 4, frequencies=parameter(chosen, 2), **options
    )


def piecewise_linear(chosen=3):
    def encode(self, x):
        return ((x - self.edges[:, :-1]) / self.edges.diff()).clamp(0, 1)

    return numeric_embedding(encode, chosen, 3, {"edges": torch.tensor([[-1.5, -0.25, 0.5, 1.25]]).repeat(chosen, 1)})


def mixed():
    def encode(self, x):
        ramps = 2 * ((x - self.edges[:, :-1]) / self.edges.diff()).clamp(0, 1) - 1
        cosines = torch.cos(2 * math.pi * self.frequencies * x + self.phases)
        return torch.cat([0.5 * ramps, 0.25 * cosines, x.expand(-1, -1, 3)], -1)

    edges = {"edges": torch.tensor([[-1.5, -0.25, 0.5, 1.25]]).repeat(3, 1)}
    return numeric_embedding(encode, 3, 9, edges, False, frequencies=parameter(3, 3), phases=parameter(3, 3))


def pinball(output, target):
    quantiles = torch.tensor([0.2, 0.7])
    error = target[:, :, None] - output.unflatten(1, (-1, 2))
    return torch.maximum(quantiles * error, (quantiles - 1) * error).flatten(1)


def cross_entropy(output, target, **options):
    return functional.cross_entropy(output, target[:, 0].long(), reduction="none", **options)[:, None]


def elementwise(function, **options):
    return lambda output, target: function(output, target, reduction="none", **options)


def one_hot(function, classes):
    return lambda output, target: function(output, functional.one_hot(target[:, 0].long(), classes).double())


def times_label_weight(function, weights):
    return lambda output, target: function(output, target) * weights[target.long()]


def loss(component, target, outputs, function, link=None, class_weights=None):
    return {
        "component": component,
        "target": target,
        "outputs": outputs,
        "function": function,
        "link": link,
        "class_weights": class_weights,
    }


def softmax(output):
    return output.softmax(1)


def balanced(name):
    counts = torch.tensor(np.bincount(TABLE[name])).double()
    return ROWS / (len(counts) * counts)


MSE, BCE = elementwise(functional.mse_loss), elementwise(functional.binary_cross_entropy_with_logits)
THREE, TWO = torch.tensor([0.5, 2.0, 1.25]), torch.tensor([0.4, 3.0])
VALUES, LABELS = ["y1", "y2"], ["yes1", "yes2"]

LOSSES = {
    "MSE": loss("MSE", VALUES, 2, MSE),
    "MAE": loss("MAE", VALUES, 2, elementwise(functional.l1_loss)),
    "Huber": loss({"type": "Huber", "delta": 0.7}, VALUES, 2, elementwise(functional.huber_loss, delta=0.7)),
    "Quantile": loss({"type": "Quantile", "quantiles": [0.2, 0.7]}, VALUES, 4, pinball, lambda output: output),
    "Poisson": loss("Poisson", "count", 1, elementwise(functional.poisson_nll_loss), torch.exp),
    "CrossEntropy": loss("CrossEntropy", "label", 3, cross_entropy, softmax),
    "BinaryCrossEntropy": loss("BinaryCrossEntropy", LABELS, 2, BCE, torch.sigmoid),
}
LOSS_VARIANTS = {
    "Huber-default": loss("Huber", VALUES, 2, elementwise(functional.huber_loss)),
    "CrossEntropy-smoothed-class_weights": loss(
        {"type": "CrossEntropy", "label_smoothing": 0.1, "class_weights": THREE.tolist()},
        "label",
        3,
        lambda output, target: cross_entropy(output, target, weight=THREE, label_smoothing=0.1),
        class_weights=THREE,
    ),
    "CrossEntropy-balanced": loss(
        {"type": "CrossEntropy", "class_weights": "balanced"},
        "label",
        3,
        lambda output, target: cross_entropy(output, target, weight=balanced("label")),
        class_weights=balanced("label"),
    ),
    "BinaryCrossEntropy-two_classes": loss("BinaryCrossEntropy", "yes1", 1, BCE, torch.sigmoid),
    "BinaryCrossEntropy-pos_weight": loss(
        {"type": "BinaryCrossEntropy", "pos_weight": TWO.tolist()},
        LABELS,
        2,
        elementwise(functional.binary_cross_entropy_with_logits, pos_weight=TWO),
    ),
    # The reference is the softmax of the logits 0 and x, whose class weights PyTorch applies itself.
    "BinaryCrossEntropy-two_classes-class_weights": loss(
        {"type": "BinaryCrossEntropy", "class_weights": TWO.tolist()},
        "yes1",
        1,
        lambda output, target: cross_entropy(functional.pad(output, (1, 0)), target, weight=TWO),
        class_weights=TWO,
    ),
    "BinaryCrossEntropy-three_classes-class_weights": loss(
        {"type": "BinaryCrossEntropy", "class_weights": THREE.tolist()},
        "label",
        3,
        times_label_weight(one_hot(BCE, 3), THREE),
        class_weights=THREE,
    ),
}


def focal(gamma, weights):
    def function(output, target):
        plain = cross_entropy(output, target)
        return weights[target.long()] * (1 - torch.exp(-plain)) ** gamma * plain

    return function


def tweedie(power):
    return lambda output, target: (
        output.exp() ** (2 - power) / (2 - power) - target * output.exp() ** (1 - power) / (1 - power)
    )


def gaussian(output, target):
    mean, log_variance = output.chunk(2, -1)
    return functional.gaussian_nll_loss(mean, target, log_variance.exp(), reduction="none")


def mean_and_deviation(output):
    mean, log_variance = output.chunk(2, -1)
    return torch.stack([mean, (log_variance / 2).exp()], -1).flatten(1)


GAUSSIAN = loss("GaussianNLL", VALUES, 4, gaussian, mean_and_deviation)
LATER_LOSSES = {
    "Focal": loss("Focal", "label", 3, focal(2, torch.ones(3)), softmax),
    "Focal-class_weights": loss(
        {"type": "Focal", "gamma": 0.5, "class_weights": THREE.tolist()}, "label", 3, focal(0.5, THREE), softmax, THREE
    ),
    "Tweedie": loss("Tweedie", "count", 1, tweedie(1.5), torch.exp),
    "Tweedie-power": loss({"type": "Tweedie", "power": 1.2}, "count", 1, tweedie(1.2), torch.exp),
}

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


def residual(*layers):
    return Formula(lambda self, x: x + self.layers(x), layers=nn.Sequential(*layers))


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


def members(count):
    """From here on a batch is [rows, members, width], as in TabM's own code."""
    return Formula(lambda _, x: x[:, None].expand(-1, count, -1))


def member_vector(count, width):
    vector = parameter(count, width)
    vector.is_vector = True
    return vector


def member_scale(count, width):
    return Formula(lambda self, x: x * self.weight, weight=member_vector(count, width))


def member_bias(count, width):
    return Formula(lambda self, x: x + self.bias, bias=member_vector(count, width))


def member_linear(count, inputs, outputs):
    return Formula(
        lambda self, x: torch.einsum("rmi,moi->rmo", x, self.weight) + self.bias,
        weight=parameter(count, outputs, inputs),
        bias=member_vector(count, outputs),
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


class Graph(nn.Sequential):
    """`sources` has, by position, the modules whose outputs a module takes. -1 is the input."""

    def __init__(self, *modules, sources):
        super().__init__(*modules)
        self.sources = sources

    def forward(self, x):
        outputs = {-1: x}
        for position, module in enumerate(self):
            taken = [outputs[source] for source in self.sources.get(position, [position - 1])]
            outputs[position] = module(taken if len(taken) > 1 else taken[0])
        return outputs[len(self) - 1]


class Decoder(nn.Module):
    """Multiplies by the transpose of an encoder's weight, and adds a bias of its own."""

    def __init__(self, encoder):
        super().__init__()
        self.transposed = lambda: encoder.weight.T
        self.bias = parameter(encoder.in_features)

    def forward(self, x):
        return functional.linear(x, self.transposed(), self.bias)

    def _save_to_state_dict(self, destination, prefix, keep_vars):
        destination[prefix + "weight"] = self.transposed().detach()
        super()._save_to_state_dict(destination, prefix, keep_vars)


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


def cases():
    def plain(name, loss, **options):
        return train(name, [{"type": "Linear", "units": 3}, "Tanh"], [nn.Linear(3, 3), nn.Tanh()], loss, **options)

    for loss_name, loss in LOSSES.items():
        for optimizer in OPTIMIZERS:
            yield plain(f"{loss_name}-{optimizer}", loss, optimizer=optimizer)
    for name, loss in LOSS_VARIANTS.items():
        yield plain(name, loss)
    for name, loss in (LOSSES | LOSS_VARIANTS).items():
        yield plain(f"{name}-sample_weights", loss, data={"weight": "weight"}, predicts=True)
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
    for name, loss in LATER_LOSSES.items():
        yield plain(name, loss, data={"weight": "weight"}, predicts=True)
    copies = nn.Sequential(*(nn.Sequential(nn.Linear(inputs, 4), nn.Tanh()) for inputs in (3, 4, 4)))
    yield train("Repeat", [{"type": "Repeat", "times": 3, "layers": [HIDDEN, "Tanh"]}], [copies])
    yield from graphs()
    for optimizer in LATER_OPTIMIZERS:
        yield plain(optimizer, LOSSES["CrossEntropy"], optimizer=optimizer)
    yield plain("GaussianNLL", GAUSSIAN, data={"weight": "weight"}, predicts=True)
    yield tabm("TabM-GaussianNLL", GAUSSIAN, optimizer="AdamW-decay-clipped")


def plain_stack():
    """A network as PyTorch starts it, with what it makes of some rows."""
    network = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 1)).float()
    return {"state": tensors(network), "outputs": network(columns(["a", "b", "c"]).float())[:, 0].tolist()}


def main():
    torch.manual_seed(1)
    rows = zip(*TABLE.values(), strict=True)
    (HERE / "table.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in [TABLE.keys(), *rows]))
    # 13 decimals keep the file small, and lie far inside the tolerance.
    shortened = (json.loads(json.dumps(case), parse_float=lambda text: round(float(text), 13)) for case in cases())
    (HERE / "cases.jsonl").write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in shortened))
    torch.manual_seed(1)
    (HERE / "stack.json").write_text(json.dumps(plain_stack()) + "\n")


if __name__ == "__main__":
    main()
