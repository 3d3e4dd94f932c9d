"""Lamina's layers that torch.nn lacks, written in PyTorch."""

import math

import torch
from torch import nn
from torch.nn import functional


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


def residual(*layers):
    return Formula(lambda self, x: x + self.layers(x), layers=nn.Sequential(*layers))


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
