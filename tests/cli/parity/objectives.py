"""Each of Lamina's losses, with the PyTorch function that it must match."""

import numpy as np
import torch
from table import ROWS, TABLE
from torch.nn import functional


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
# Unlike LOSSES, these are tried with only one optimizer.
OTHER_LOSSES = {
    "Focal": loss("Focal", "label", 3, focal(2, torch.ones(3)), softmax),
    "Focal-class_weights": loss(
        {"type": "Focal", "gamma": 0.5, "class_weights": THREE.tolist()}, "label", 3, focal(0.5, THREE), softmax, THREE
    ),
    "Tweedie": loss("Tweedie", "count", 1, tweedie(1.5), torch.exp),
    "Tweedie-power": loss({"type": "Tweedie", "power": 1.2}, "count", 1, tweedie(1.2), torch.exp),
}
