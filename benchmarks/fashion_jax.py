#!/usr/bin/env python3
"""The job of configs/fashion_mnist.yaml in JAX, as one compiled scan; time it as a process.

The last 96 rows of each shuffled epoch are left out, to keep one batch shape. Set
JAX_COMPILATION_CACHE_DIR and run it twice for the time with a warm cache.

    time python3 fashion_jax.py FOLDER_WITH_IDX_FILES
"""

import gzip
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

EPOCHS, BATCH, STEPS = 20, 256, 60000 // 256
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
optimizer = optax.adam(optax.cosine_decay_schedule(1e-3, EPOCHS * STEPS))


def read(name: str, header: int) -> Any:
    raw = gzip.decompress((Path(sys.argv[1]) / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(raw, np.uint8, offset=header)


def logits(params: Any, pixels: Any, key: Any) -> Any:
    h = pixels / 255
    for depth, (weight, bias) in enumerate(params[:-1]):
        h = jax.nn.relu(h @ weight + bias)
        if key is not None:
            h = jnp.where(jax.random.bernoulli(jax.random.fold_in(key, depth), 0.9, h.shape), h / 0.9, 0)
    return h @ params[-1][0] + params[-1][1]


def train(params: Any, x: Any, y: Any, batches: Any) -> Any:
    def loss(params: Any, rows: Any, key: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(logits(params, x[rows], key), y[rows]).mean()

    def step(state: Any, batch: Any) -> Any:
        update, moments = optimizer.update(jax.grad(loss)(state[0], *batch), state[1])
        return (optax.apply_updates(state[0], update), moments), None

    keys = jax.random.split(jax.random.key(0), len(batches))
    return jax.lax.scan(step, (params, optimizer.init(params)), (batches, keys))[0][0]


def main() -> None:
    rng = np.random.default_rng(0)
    params = [
        (rng.uniform(-1, 1, (i, o)).astype("f") / i**0.5, np.zeros(o, "f")) for i, o in pairwise((784, 256, 256, 10))
    ]
    batches = np.concatenate([rng.permutation(60000)[: STEPS * BATCH] for _ in range(EPOCHS)]).reshape(-1, BATCH)
    x, y = read("train-images-idx3", 16).reshape(-1, 784), read("train-labels-idx1", 8).astype("i")
    params = jax.jit(train)(params, x, y, batches)
    scores = np.asarray(jax.jit(logits)(params, read("t10k-images-idx3", 16).reshape(-1, 784), None))
    print(f"test accuracy {(scores.argmax(1) == read('t10k-labels-idx1', 8)).mean():.4f}")


if __name__ == "__main__":
    main()
