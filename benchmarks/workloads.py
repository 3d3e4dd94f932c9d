"""The models that Lamina and its peers are timed on."""

from dataclasses import dataclass, replace
from itertools import pairwise

from make_data import SHAPES


@dataclass(frozen=True)
class Workload:
    data: str
    hidden: tuple[int, ...]
    activation: str
    optimizer: str
    batch: int
    precision: str = "bf16"  # Of the matrix products. Weights and optimizer state are fp32.
    dropout: float = 0.0
    trials: int = 1  # Independent models, with their own weights and rate, on the same batches.
    layer_norm: bool = False  # Before each activation.
    residual: bool = False  # Around each hidden layer but the first.
    max_rows: int | None = None

    @property
    def rows(self) -> int:
        rows = SHAPES[self.data].rows
        return min(rows, self.max_rows or rows)

    @property
    def widths(self) -> tuple[int, ...]:
        return (SHAPES[self.data].inputs, *self.hidden, SHAPES[self.data].outputs)

    @property
    def has_labels(self) -> bool:
        """Labels take the cross-entropy, and other targets the MSE."""
        return SHAPES[self.data].has_labels

    @property
    def parameters(self) -> int:
        return sum((i + 1) * o for i, o in pairwise(self.widths)) + 2 * self.layer_norm * sum(self.hidden)

    def cut_to(self, max_rows: int | None) -> "Workload":
        return replace(self, max_rows=max_rows, batch=min(self.batch, max_rows or self.batch))


TABULAR = Workload("tabular", (128, 128), "ReLU", "Adam", 256)
SPEECH = Workload("speech", (2048, 2048, 2048), "Sigmoid", "momentum", 128, dropout=0.1)

# Lamina trains these from the files of the same name in configs/bench/.
STANDARD = {
    "sunspots": Workload("sunspots", (10,), "Sigmoid", "momentum", 1, "fp32"),
    "tabular": TABULAR,
    "fashion": Workload("fashion", (256, 256), "ReLU", "Adam", 256, dropout=0.1),
    "speech": SPEECH,
    "wide": replace(SPEECH, batch=8192),
    "narrow": Workload("narrow", (64, 64, 64), "ReLU", "Adam", 262144),
    "sweep": replace(TABULAR, trials=256),
}
ON_CPU = ("sunspots", "tabular", "fashion", "speech")

PLUGIN_ACTIVATION = "Swish"
VARIATIONS = {
    **{f"width-{width}": replace(TABULAR, hidden=(width, width)) for width in (50, 300, 1000)},
    "six-layers": replace(TABULAR, hidden=(128,) * 6),
    **{f"batch-{batch}": replace(TABULAR, batch=batch) for batch in (32, 100, 4096)},
    "gelu": replace(TABULAR, activation="GELU"),
    "layer-norm": replace(TABULAR, layer_norm=True),
    "residual": replace(TABULAR, residual=True),
    "plugin": replace(TABULAR, activation=PLUGIN_ACTIVATION),
    "fp32": replace(TABULAR, precision="fp32"),
}
WORKLOADS = STANDARD | VARIATIONS
