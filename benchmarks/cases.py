"""Each thing that run.py times. Cases prepare side by side, and are then measured one at a time."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Lock
from typing import Any

import make_data
from common import ROOT, as_flags, fashion_mnist_flags, plugin_build_command
from workloads import CATEGORY_WIDTH, CONFIGURED, PLUGIN_ACTIVATION, WORKLOADS, Workload

TRAINING_SECONDS = 0.5
WARM_PROCESSES = 3
# Many workers share the GPU, and each compiles on one core.
SHARING = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TORCHINDUCTOR_COMPILE_THREADS": "1"}

Result = dict[str, Any]


class Bench:
    """What the cases share: the options, a scratch folder, and the files that are made in it once."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.pool, self.lock = ThreadPoolExecutor(), Lock()
        self.made: dict[str, Future[object]] = {}

    def once(self, name: str, make: Callable[[], object]) -> None:
        with self.lock:
            if name not in self.made:
                self.made[name] = self.pool.submit(make)
        self.made[name].result()

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def run(self, command: Sequence[object], **variables: object) -> str:
        """The command's standard output."""
        words = [str(word) for word in command]
        environment = os.environ | SHARING | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            words, capture_output=True, text=True, env=environment, timeout=self.options.timeout, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"{Path(words[0]).name} exited with {done.returncode}: {done.stderr[-600:].strip()}")
        return done.stdout

    def data_settings(self, name: str) -> dict[str, object]:
        self.once(name, lambda: make_data.write(name, self.scratch, self.options.max_rows))
        return {f"data.train.{part}": str(self.scratch / f"{name}_{part}.npy") for part in ("inputs", "targets")}

    def plugin(self) -> Path:
        library: Path = self.options.plugin or self.scratch / "swish.so"
        if not self.options.plugin:
            self.once("plugin", lambda: self.run(plugin_build_command(ROOT / "examples/swish.cpp", library)))
        return library


class Case(ABC):
    def __init__(self, bench: Bench) -> None:
        self.bench, self.options = bench, bench.options

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def measure(self) -> Result: ...


def embeddings_of(w: Workload) -> list[object]:
    layers: list[object] = [{"type": "Embedding", "embedding_dim": CATEGORY_WIDTH}] if w.shape.levels else []
    if w.embedding == "periodic":
        layers.append({"type": "PeriodicEmbedding", "embedding_dim": w.embedding_dim, "frequencies": w.code // 2})
    if w.embedding == "piecewise":
        layers.append({"type": "PiecewiseLinearEmbedding", "embedding_dim": w.embedding_dim, "bins": w.code})
    return layers


def layers_of(w: Workload) -> list[object]:
    """The model of a variation. None of them has members."""
    layers = embeddings_of(w) + ([w.input_norm] if w.input_norm else [])
    for depth, (_, units) in enumerate(w.products):
        block: list[object] = [{"type": "Linear", "units": units}, *([w.norm] if w.norm else []), w.activation]
        block += [{"type": "Dropout", "p": w.dropout}] if w.dropout else []
        layers += [{"type": "Residual", "layers": block}] if w.residual and depth > 0 else block
    return [*layers, "Linear"]


def variation_of(w: Workload) -> tuple[str, dict[str, object]]:
    """The config that has the variation's optimizer and sweep, and the settings that turn it into the variation."""
    settings: dict[str, object] = {"model": layers_of(w), "loss": "CrossEntropy" if w.has_labels else "MSE"}
    if w.shape.values:
        hidden = layers_of(w)[:-1]
        settings["model"] = hidden + [{"type": "Linear", "from": len(hidden) - 1}] * 2
        settings["loss"] = [
            {"type": loss, "output": len(hidden) + place, "target": f"target{place}"}
            for place, loss in enumerate(("CrossEntropy", "MSE"))
        ]
    if w.shape.levels:
        settings["data.categorical"] = list(range(w.shape.inputs, w.shape.inputs + len(w.shape.levels)))
    if w.trials > 1:
        return "periodic-sweep", settings | {"sweep.trials": w.trials}
    return "periodic" if w.optimizer == "AdamW" else "tabular", settings


def require_same_model(w: Workload, parameters: int) -> None:
    if parameters != w.parameters:
        raise RuntimeError(f"The model has {parameters} parameters, but the workload has {w.parameters}.")


class LaminaSteps(Case):
    """`runner bench`, and then ordinary training, for as many epochs as its figure says will fill the time."""

    def __init__(self, bench: Bench, name: str, device: str, trains: bool = True) -> None:
        super().__init__(bench)
        self.name, self.device, self.trains = name, device, trains
        self.workload = WORKLOADS[name].cut_to(self.options.max_rows)
        self.steps_per_epoch = math.ceil(self.workload.rows / self.workload.batch)
        self.flags: list[object] = []

    def runner(self, *arguments: object) -> Any:
        command = [self.options.runner, *arguments, *self.flags, "--device", self.device, "--json", "--quiet"]
        return json.loads(self.bench.run(command, LAMINA_THREADS=self.options.threads))

    def train(self, epochs: int) -> Any:
        return self.runner("--out", self.bench.folder() / "run", f"--set=train.epochs={epochs}")

    def prepare(self) -> None:
        w = self.workload
        settings = self.bench.data_settings(w.data) | {"train.batch_size": w.batch}
        name = self.name
        if name not in CONFIGURED:
            name, changes = variation_of(w)
            settings |= changes | {"train.precision": w.precision if self.device == "cuda" else "fp32"}
        config = ROOT / "configs/bench" / f"{name}.yaml"
        self.flags = ["--config", config, *as_flags(settings)]
        if w.activation == PLUGIN_ACTIVATION:
            self.flags += ["--plugin", self.bench.plugin()]
        if self.trains:
            require_same_model(w, self.train(1)["parameters"])  # This also fills the kernel cache.

    def measure(self) -> Result:
        w, timed = self.workload, self.runner("bench")
        # An epoch's short last batch must not count as a whole step.
        to_full_batches = self.steps_per_epoch * w.batch / w.rows
        bench_us = timed["us_per_step"] * to_full_batches
        result = {"device": timed["device_description"], "path": timed["path"], "precision": timed["precision"]}
        if not self.trains:
            return {"us_per_step": bench_us, "threads": self.options.threads} | result
        summary = self.train(max(2, round(1e6 * TRAINING_SECONDS / timed["us_per_step"] / self.steps_per_epoch)))
        # A sweep's summary times one group of trials, but a step of the workload is a step of them all.
        groups = math.ceil(w.trials / summary["sweep"]["timed_group_size"]) if w.trials > 1 else 1
        scale = groups * to_full_batches
        result |= {"path": summary["path"], "steps": summary["steps"], "scaled_by": scale}
        return {"us_per_step": summary["us_per_step"] * scale, "bench_us_per_step": bench_us} | result


class PeerSteps(Case):
    """A process of peers.py, which sleeps between its preparation and its turn."""

    def __init__(self, bench: Bench, peer: str, name: str, device: str, steps: int) -> None:
        super().__init__(bench)
        self.workload = WORKLOADS[name]
        self.arguments = [peer, name, f"--device={device}", f"--steps={steps}"]
        self.arguments += [f"--max-rows={self.options.max_rows}"] if self.options.max_rows else []
        self.threads = self.options.threads if device == "cpu" else 1
        self.log = bench.folder() / "log"

    def prepare(self) -> None:
        command = [sys.executable, str(ROOT / "benchmarks/peers.py"), *self.arguments]
        environment = os.environ | SHARING | {"OMP_NUM_THREADS": str(self.threads)}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
            )
        self.await_line("ready")

    def await_line(self, start: str) -> str:
        assert self.process.stdout
        with ThreadPoolExecutor(1) as reader:
            lines = (line for line in self.process.stdout if line.startswith(start))
            try:
                found: str = reader.submit(lambda: next(lines, "")).result(self.options.timeout)
            except TimeoutError:
                self.process.kill()
                raise RuntimeError(f"It gave no answer within {self.options.timeout} s.") from None
        if not found:
            raise RuntimeError(f"It exited with {self.process.wait()}: {self.log.read_text()[-600:].strip()}")
        return found

    def measure(self) -> Result:
        print(file=self.process.stdin, flush=True)
        result: Result = json.loads(self.await_line("{"))
        self.process.kill()  # An orderly exit takes these frameworks longer than the timing did.
        self.process.wait()
        require_same_model(self.workload, result["parameters"])
        return result


class Process(Case):
    """The whole Fashion-MNIST job. A warm cache is filled beforehand, and a cold one is empty."""

    def __init__(self, bench: Bench, warm: bool) -> None:
        super().__init__(bench)
        self.warm, self.cache = warm, bench.folder()

    @abstractmethod
    def accuracy(self) -> float:
        """Runs the job."""

    def prepare(self) -> None:
        if self.warm:
            self.accuracy()

    def measure(self) -> Result:
        times = []
        for _ in range(WARM_PROCESSES if self.warm else 1):
            start = time.perf_counter()
            accuracy = self.accuracy()
            times.append(time.perf_counter() - start)
        return {"seconds": statistics.median(times), "all_seconds": times, "accuracy": accuracy}


class LaminaProcess(Process):
    def accuracy(self) -> float:
        files = fashion_mnist_flags(self.options.fashion_mnist)
        command = [self.options.runner, "--config", ROOT / "configs/fashion_mnist.yaml", *files]
        command += ["--out", self.bench.folder() / "run", "--device", self.options.device, "--json", "--quiet"]
        # The driver and NVRTC keep a cache of their own, which must be cold too.
        output = self.bench.run(command, LAMINA_CACHE=self.cache / "lamina", CUDA_CACHE_PATH=self.cache / "cuda")
        return float(json.loads(output)["test"]["accuracy"])


class JaxProcess(Process):
    def accuracy(self) -> float:
        command = [sys.executable, ROOT / "benchmarks/fashion_jax.py", self.options.fashion_mnist]
        output = self.bench.run(command, JAX_COMPILATION_CACHE_DIR=self.cache, JAX_PLATFORMS=self.options.device)
        return float(output.split()[-1])


class RowKernels(Case):
    def prepare(self) -> None:
        self.program = self.options.runner.parents[1] / "benchmarks/row_kernels"
        if not self.program.exists():
            raise RuntimeError(f"There is no {self.program}. Build it with: meson compile -C build row_kernels")

    def measure(self) -> Result:
        result: Result = json.loads(self.bench.run([self.program]))
        if wrong := {name: form["error"] for name, form in result["forms"].items() if "error" in form}:
            result["error"] = f"These forms disagree with the host: {wrong}"
        return result
