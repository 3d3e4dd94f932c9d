"""A workload's model in JAX. Products are in its precision; embeddings, norms and weights are float32."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from workloads import CATEGORY_WIDTH, Workload


def swiglu(z: Any) -> Any:
    value, gate = jnp.split(z, 2, -1)
    return value * jax.nn.silu(gate)


ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "ReLU": jax.nn.relu,
    "Sigmoid": jax.nn.sigmoid,
    "GELU": partial(jax.nn.gelu, approximate=False),
    "Swish": jax.nn.swish,
    "SwiGLU": swiglu,
}


def initial(w: Workload, key: Any) -> dict[str, Any]:
    def normal(*shape: int) -> Any:
        return jax.random.normal(key, shape) / shape[-2] ** 0.5

    def norm(width: int) -> Any:
        return jnp.ones(width), jnp.zeros(width)

    # With members, a batch is [member, row, feature].
    members = (w.members,) if w.members > 1 else ()
    each = (*members, 1) if members else ()
    params: dict[str, Any] = {
        "layers": [],
        "head": (normal(*members, *w.widths[-2:]), jnp.zeros((*each, w.widths[-1]))),
    }
    for i, o in w.products:
        layer = {"weight": normal(i, o), "bias": jnp.zeros((*each, o))}
        layer |= {"norm": norm(o)} if w.norm else {}
        layer |= {"before": jnp.ones((*each, i)), "after": jnp.ones((*each, o))} if members else {}
        params["layers"].append(layer)
    if w.shape.values:
        params["value_head"] = normal(w.widths[-2], w.shape.values), jnp.zeros(w.shape.values)
    numbers = w.shape.inputs
    if w.shape.levels:
        params["table"] = jax.random.normal(key, (w.table_rows, CATEGORY_WIDTH))
    if w.embedding:
        params["mix"] = normal(numbers, w.code, w.embedding_dim), jnp.zeros((numbers, w.embedding_dim))
    if w.embedding == "periodic":
        params["frequencies"] = jax.random.normal(key, (numbers, w.code // 2))
    if w.input_norm:
        params["norm"] = norm(w.widths[0])
    return params


def embed(w: Workload, params: Any, x: Any, codes: Any) -> Any:
    if w.embedding == "periodic":
        angle = 2 * jnp.pi * x[..., None] * params["frequencies"]
        x = jnp.concatenate([jnp.cos(angle), jnp.sin(angle)], -1)
    elif w.embedding == "piecewise":
        edges = jnp.linspace(-3, 3, w.code + 1)
        x = jnp.clip((x[..., None] - edges[:-1]) / jnp.diff(edges), 0, 1)
    if w.embedding:
        weight, bias = params["mix"]
        x = jax.nn.relu(jnp.einsum("rnc,ncd->rnd", x, weight) + bias).reshape(w.batch, -1)
    return jnp.concatenate([params["table"][codes].reshape(w.batch, -1), x], 1) if w.shape.levels else x


def normalise(kind: str, z: Any, scale: Any, shift: Any) -> Any:
    """BatchNorm keeps no running statistics here, which favours JAX."""
    return (jax.nn.standardize(z.astype(jnp.float32), -2 if kind == "BatchNorm" else -1) * scale + shift).astype(
        z.dtype
    )


def loss(w: Workload, params: Any, numbers: Any, codes: Any, targets: Any, key: Any) -> Any:
    dtype = jnp.bfloat16 if w.precision == "bf16" else jnp.float32
    h = embed(w, params, numbers, codes)
    if w.input_norm:
        h = normalise(w.input_norm, h, *params["norm"])
    h = h.astype(dtype)
    for depth, layer in enumerate(params["layers"]):
        if w.members > 1:
            z = (h * layer["before"].astype(dtype)) @ layer["weight"].astype(dtype) * layer["after"].astype(dtype)
        else:
            z = h @ layer["weight"].astype(dtype)
        z = z + layer["bias"].astype(dtype)
        if w.norm:
            z = normalise(w.norm, z, *layer["norm"])
        z = ACTIVATIONS[w.activation](z)
        if w.dropout:
            keep = jax.random.bernoulli(jax.random.fold_in(key, depth), 1 - w.dropout, z.shape)
            z = jnp.where(keep, z / (1 - w.dropout), 0)
        h = h + z if w.residual and depth > 0 else z

    def head_loss(head: str, truth: Any, has_labels: bool) -> Any:
        weight, bias = params[head]
        z = (h @ weight.astype(dtype) + bias.astype(dtype)).astype(jnp.float32)
        if has_labels:
            return optax.softmax_cross_entropy_with_integer_labels(z, jnp.broadcast_to(truth, z.shape[:-1])).mean()
        return jnp.square(z - truth).mean()

    first = head_loss("head", targets[0], w.has_labels)
    return first + head_loss("value_head", targets[1], False) if w.shape.values else first
