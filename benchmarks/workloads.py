"""The models that Lamina and its peers are timed on."""

from dataclasses import dataclass, replace
from itertools import pairwise

from make_data import SHAPES, Shape

CATEGORY_WIDTH = 8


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
    norm: str = ""  # "LayerNorm" or "BatchNorm", before each activation.
    input_norm: str = ""  # The same, straight after the embeddings.
    residual: bool = False  # Around each hidden layer but the first.
    embedding: str = ""  # Of each number: "periodic" or "piecewise", then a linear layer of its own and a ReLU.
    embedding_dim: int = 16
    code: int = 48  # The cosines and sines together, or the bins.
    members: int = 1  # Above 1 it is TabM: each member has its own scales, biases and head around shared weights.
    max_rows: int | None = None

    @property
    def shape(self) -> Shape:
        return SHAPES[self.data].cut_to(self.max_rows)

    @property
    def rows(self) -> int:
        return self.shape.rows

    @property
    def widths(self) -> tuple[int, ...]:
        """The first is that of the embedded inputs."""
        numbers = self.shape.inputs * (self.embedding_dim if self.embedding else 1)
        return (numbers + CATEGORY_WIDTH * len(self.shape.levels), *self.hidden, self.shape.outputs)

    @property
    def products(self) -> list[tuple[int, int]]:
        """The inputs and outputs of each hidden layer's product. A gated unit takes two outputs."""
        return [(i, o * (2 if self.activation == "SwiGLU" else 1)) for i, o in pairwise(self.widths[:-1])]

    @property
    def table_rows(self) -> int:
        """Each column has a further row, for an unknown category."""
        return sum(count + 1 for count in self.shape.levels)

    @property
    def has_labels(self) -> bool:
        """Labels take the cross-entropy, and other targets the MSE."""
        return self.shape.has_labels

    @property
    def parameters(self) -> int:
        per_number = {"": 0, "piecewise": (self.code + 1) * self.embedding_dim}
        per_number["periodic"] = per_number["piecewise"] + self.code // 2
        embeddings = CATEGORY_WIDTH * self.table_rows + self.shape.inputs * per_number[self.embedding]
        norms = sum(2 * o for _, o in self.products if self.norm) + (2 * self.widths[0] if self.input_norm else 0)
        scales = sum(i + o for i, o in self.products) if self.members > 1 else 0
        outputs = self.widths[-1] + self.shape.values
        each_member = scales + sum(o for _, o in self.products) + (self.widths[-2] + 1) * outputs
        return embeddings + norms + sum(i * o for i, o in self.products) + self.members * each_member

    @property
    def gemm_flops(self) -> int:
        """In one step of a plain model. Each layer has three GEMMs, but the first needs no gradient of its input."""
        sizes = [i * o for i, o in pairwise(self.widths)]
        return 2 * self.batch * (3 * sum(sizes) - sizes[0])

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
    "layer-norm": replace(TABULAR, norm="LayerNorm"),
    "residual": replace(TABULAR, residual=True),
    "plugin": replace(TABULAR, activation=PLUGIN_ACTIVATION),
    "fp32": replace(TABULAR, precision="fp32"),
    "two-heads": replace(TABULAR, data="two-heads"),
}

CATEGORICAL = Workload("categorical", (256, 256), "ReLU", "AdamW", 256, dropout=0.1)
PERIODIC = replace(CATEGORICAL, data="periodic", hidden=(256,) * 3, embedding="periodic", embedding_dim=8, code=32)
PIECEWISE = replace(CATEGORICAL, data="piecewise", embedding="piecewise")

# The kinds of model that are most accurate on real tables. These too have their files in configs/bench/.
TABLES = {
    "categorical": CATEGORICAL,
    "periodic": PERIODIC,
    "piecewise": PIECEWISE,
    "batch-norm": replace(CATEGORICAL, data="tabular", norm="BatchNorm"),
    "periodic-sweep": replace(PERIODIC, trials=64),
    "tabm": replace(PIECEWISE, data="tabm", hidden=(512, 512), members=32),
}
TABLE_VARIATIONS = {
    "periodic-3": replace(PERIODIC, data="numbers-3"),
    "periodic-200": replace(PERIODIC, data="numbers-200"),
    "piecewise-200": replace(PIECEWISE, data="numbers-200"),
    "levels-3": replace(CATEGORICAL, data="levels-3"),
    "levels-5000": replace(PERIODIC, data="levels-5000"),
    "levels-100000": replace(CATEGORICAL, data="levels-100000"),
    **{f"piecewise-batch-{batch}": replace(PIECEWISE, batch=batch) for batch in (64, 4096)},
    **{f"trials-{trials}": replace(PERIODIC, trials=trials) for trials in (8, 128)},
    "hidden-batch-norm": replace(PIECEWISE, norm="BatchNorm"),
    "hidden-layer-norm": replace(PIECEWISE, norm="LayerNorm"),
    "input-batch-norm": replace(PERIODIC, input_norm="BatchNorm"),
    "input-layer-norm": replace(PERIODIC, input_norm="LayerNorm"),
    "swiglu": replace(PERIODIC, activation="SwiGLU"),
}
# What a step would cost if embeddings and norms were free: the same hidden layers, on as many plain numbers.
PLAIN_FORMS = {
    "periodic": replace(PERIODIC, data="numbers-160", embedding=""),
    "piecewise": replace(PIECEWISE, data="numbers-384", embedding=""),
    "batch-norm": replace(TABLES["batch-norm"], norm=""),
}

CONFIGURED = STANDARD | TABLES
WORKLOADS = CONFIGURED | VARIATIONS | TABLE_VARIATIONS | {f"{name}-plain": w for name, w in PLAIN_FORMS.items()}
