#!/usr/bin/env python3
"""Time one training step of one workload in PyTorch or JAX.

It compiles and warms up, prints "ready", waits for a line on standard input, and then prints its timing as JSON.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from workloads import WORKLOADS, Workload


class Prepared(NamedTuple):
    call: Callable[[], object]
    wait: Callable[[], object]
    steps: float
    facts: dict[str, object]


def microseconds_per_step(peer: Prepared) -> float:
    """The median of five blocks of about 0.1 s."""

    def block(calls: int) -> float:
        peer.wait()
        start = time.perf_counter()
        for _ in range(calls):
            peer.call()
        peer.wait()
        return (time.perf_counter() - start) / calls

    block(3)
    calls = max(2, int(0.1 / block(3)))
    return 1e6 * statistics.median(block(calls) for _ in range(5)) / peer.steps


def prepare_torch(w: Workload, device: str, steps: int) -> Prepared:
    """On a GPU compiled and in a CUDA graph. On the CPU eager, in fp32."""
    import torch
    from torch import nn

    if w.trials > 1 or w.norm or w.residual or w.optimizer == "AdamW":
        sys.exit("This workload has no PyTorch form here.")
    on_gpu, outputs = device == "cuda", w.widths[-1]
    x = torch.randn(w.rows, w.widths[0], device=device)
    y = torch.randint(outputs, (w.rows,), device=device) if w.has_labels else torch.rand(w.rows, outputs, device=device)
    layers: list[Any] = []
    for fan_in, fan_out in pairwise(w.widths[:-1]):
        layers += [nn.Linear(fan_in, fan_out), getattr(nn, w.activation)()]
        layers += [nn.Dropout(w.dropout)] if w.dropout else []
    model = nn.Sequential(*layers, nn.Linear(w.widths[-2], outputs)).to(device)
    criterion = nn.CrossEntropyLoss() if w.has_labels else nn.MSELoss()
    optimizer = (
        torch.optim.Adam(model.parameters(), 1e-3, fused=True, capturable=on_gpu)
        if w.optimizer == "Adam"
        else torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, fused=True)
    )

    def batch_loss(rows: Any) -> Any:
        with torch.autocast(device, torch.bfloat16, on_gpu and w.precision == "bf16", cache_enabled=False):
            return criterion(model(x[rows]), y[rows])

    forward = torch.compile(batch_loss, dynamic=False) if on_gpu else batch_loss
    batches = [torch.randperm(w.rows)[: w.batch].to(device) for _ in range(steps)]

    def train() -> None:
        for rows in batches:
            optimizer.zero_grad()
            forward(rows).backward()
            optimizer.step()

    facts = {"version": torch.__version__, "parameters": sum(p.numel() for p in model.parameters())}
    if not on_gpu:
        return Prepared(train, lambda: None, steps, facts | {"threads": torch.get_num_threads()})
    cuda: Any = torch.cuda
    cuda.synchronize()
    with cuda.stream(cuda.Stream()):
        train()
    cuda.synchronize()
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        train()

    # The graph holds only addresses, so its tensors must outlive this function.
    def replay(_owner: object = train) -> None:
        graph.replay()

    return Prepared(replay, cuda.synchronize, steps, facts | {"device": cuda.get_device_name()})


def prepare_gemms(w: Workload, device: str, _steps: int) -> Prepared:
    """A floor, not a peer: the step's GEMMs alone, at the rate that PyTorch reaches on large matrices in fp32."""
    import torch

    side = 1024
    a, b, c = torch.rand(3, side, side, device=device)
    facts = {"version": torch.__version__, "parameters": w.parameters}
    return Prepared(lambda: torch.mm(a, b, out=c), lambda: None, 2 * side**3 / w.gemm_flops, facts)


def prepare_jax(w: Workload, device: str, steps: int) -> Prepared:
    """Unrolled steps in one jit call, with vmap over the trials."""
    os.environ["JAX_PLATFORMS"] = device
    import jax
    import jax.numpy as jnp
    import jax_model
    import numpy as np
    import optax

    # NumPy draws the data, since each of JAX's own draws would be compiled first.
    random, outputs = np.random.default_rng(0), w.widths[-1]
    levels = np.array(w.shape.levels, np.int32)
    first_rows = np.cumsum(levels + 1) - levels
    codes = (random.integers(levels, size=(w.rows, len(levels))) + first_rows).astype(np.int32)
    x = jax.device_put((random.standard_normal((w.rows, w.shape.inputs), np.float32), codes))
    targets = random.integers(outputs, size=w.rows) if w.has_labels else random.random((w.rows, outputs), np.float32)
    values = random.random((w.rows, w.shape.values), np.float32)
    y, batches = jax.device_put(((targets, values), random.integers(w.rows, size=(steps, w.batch))))
    direction = {
        "momentum": optax.trace(0.9),
        "Adam": optax.scale_by_adam(),
        "AdamW": optax.chain(optax.scale_by_adam(), optax.add_decayed_weights(0.01)),
    }[w.optimizer]

    def initial(key: Any) -> Any:
        params = jax_model.initial(w, key)
        return params, direction.init(params)

    def train(state: Any, rate: Any, x: Any, y: Any, batches: Any, keys: Any) -> Any:
        def step(state: Any, batch: Any) -> Any:
            (params, moments), (rows, key) = state, batch
            truth = (y[0][rows], y[1][rows])
            gradient = jax.grad(partial(jax_model.loss, w))(params, x[0][rows], x[1][rows], truth, key)
            update, moments = direction.update(gradient, moments, params)
            return (jax.tree.map(lambda p, u: p - rate * u, params, update), moments), None

        return jax.lax.scan(step, state, (batches, keys), unroll=True)[0]

    key = jax.random.key(0)
    if w.trials > 1:
        state, rate = jax.jit(jax.vmap(initial))(jax.random.split(key, w.trials)), jnp.logspace(-4, -2, w.trials)
    else:
        state, rate = jax.jit(initial)(key), jnp.float32(1e-3)
    compiled = jax.jit(jax.vmap(train, (0, 0, None, None, None, None)) if w.trials > 1 else train, donate_argnums=0)
    keys = jax.random.split(key, steps)

    def call() -> None:
        nonlocal state
        state = compiled(state, rate, x, y, batches, keys)

    def wait() -> None:
        jax.tree.map(lambda array: array.block_until_ready(), state)

    parameters = sum(array.size for array in jax.tree.leaves(state[0])) // w.trials
    facts = {"version": jax.__version__, "parameters": parameters, "device": jax.devices()[0].device_kind}
    return Prepared(call, wait, steps, facts)


def main() -> None:
    peers = {"torch": prepare_torch, "jax": prepare_jax, "gemms": prepare_gemms}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--steps", type=int, default=20, help="in one call")
    parser.add_argument("--max-rows", type=int)
    options = parser.parse_args()
    workload = WORKLOADS[options.workload].cut_to(options.max_rows)
    peer = peers[options.peer](workload, options.device, options.steps)
    peer.call()
    peer.wait()
    print("ready", flush=True)
    if sys.stdin.readline():
        print(json.dumps({"us_per_step": microseconds_per_step(peer)} | peer.facts), flush=True)


if __name__ == "__main__":
    main()
