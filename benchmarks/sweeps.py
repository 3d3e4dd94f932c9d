#!/usr/bin/env python3
"""Measures sweeps: their speed, the housing ensemble, halving, TPE against Optuna, and memory.

FOLDER holds housing.csv; docs/defaults.md says where to get it. The goals of `speed` and `cold` are for an H100.
`tpe` needs Optuna, and `ninja -C build tests/sweep/next_points`. The exit code is 1 if a figure misses its goal.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import ROOT, absolute, add_runner_option, run_measured

Config = dict[str, Any]
Function = Callable[[Sequence[float]], float]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_most: float
    detail: str = ""


@dataclass(frozen=True)
class Run:
    summary: dict[str, Any]
    seconds: float
    peak_mib: float

    @property
    def stages(self) -> str:
        return ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in self.summary["timing"].items() if seconds)


def sweep(options: argparse.Namespace, config: Config | Path, seed: int = 0, cold: bool = False) -> Run:
    """Runs one whole process on the housing file."""
    with tempfile.TemporaryDirectory() as scratch:
        file = config if isinstance(config, Path) else Path(scratch, "sweep.yaml")
        if isinstance(config, dict):
            file.write_text(json.dumps(config))
        settings = [f"data.train={json.dumps(str(options.folder / 'housing.csv'))}", f"seed={seed}", *options.set]
        command = [options.runner, "--config", file, "--out", Path(scratch, "run"), "--device", options.device]
        command += ["--json", "--quiet", *(f"--set={setting}" for setting in settings)]
        environment = os.environ | ({"LAMINA_CACHE": scratch} if cold else {})
        cost, output = run_measured("The sweep", command, env=environment)
    return Run(json.loads(output), cost.seconds, cost.peak_bytes / 2**20)


def layers(width: int, depth: int) -> list[Any]:
    return [{"type": "Linear", "units": width}, "ReLU"] * depth + ["Linear"]


def search(trials: int, vary_structure: bool = False, **section: Any) -> Config:
    space: Config = {
        "optimizer.lr": {"log_uniform": [1e-4, 3e-2]},
        "optimizer.weight_decay": {"log_uniform": [1e-4, 1.0]},
    }
    if vary_structure:
        space["model"] = [layers(width, depth) for width in (64, 128, 256, 512) for depth in (1, 2, 3, 4)]
    return {
        "data": {"target": "median_house_value", "test": 0.2},
        "model": layers(128, 2),
        "optimizer": "AdamW",
        "schedule": "Cosine",
        "train": {"epochs": 50, "batch_size": 256},
        "sweep": {"method": "random", "trials": trials, "space": space} | section,
    }


def speed(options: argparse.Namespace) -> Iterator[Figure]:
    for name, config, goal in (("256 trials", search(256), 2), ("100 trials, 16 structures", search(100, True), 10)):
        first, run = sweep(options, config), sweep(options, config)
        detail = f"{run.stages}; {run.summary['us_per_step']:.0f} us a step; the run before took {first.seconds:.2f} s"
        yield Figure(f"seconds, {name}", run.seconds, goal, detail)


def cold(options: argparse.Namespace) -> Iterator[Figure]:
    run = sweep(options, search(100, True), cold=True)
    yield Figure("seconds, 100 trials, empty kernel cache", run.seconds, 60, run.stages)


def ensemble(options: argparse.Namespace) -> Iterator[Figure]:
    scores = []
    for seed in range(options.seeds):
        run = sweep(options, ROOT / "configs" / "recipes" / "housing_ensemble.yaml", seed)
        scores.append(run.summary["test"]["rmse"])
        detail = f"test RMSE {scores[-1]:.0f}; {run.stages}; best {run.summary['sweep']['best']['values']}"
        yield Figure(f"seconds, ensemble of seed {seed}", run.seconds, 60, detail)
    yield Figure("mean test RMSE of the ensembles", statistics.mean(scores), 45_000)


def halving(options: argparse.Namespace) -> Iterator[Figure]:
    for seed in range(options.seeds):
        full, cut = (
            sweep(options, search(options.trials, prune=prune), seed).summary["sweep"] for prune in ("none", "halving")
        )
        scores = cut["best"]["score"], full["best"]["score"]
        yield Figure(f"halving's RMSE over the full search's, seed {seed}", scores[0] / scores[1], 1.02, str(scores))
        yield Figure(f"halving's share of the steps, seed {seed}", cut["steps"] / full["steps"], 1 / 3)


def memory(options: argparse.Namespace) -> Iterator[Figure]:
    small = {"model": layers(32, 1), "train": {"epochs": 1, "batch_size": 1024}}
    few, many = (sweep(options, search(trials) | small).peak_mib for trials in (2_000, 10_000))
    yield Figure("peak memory of 10,000 trials over that of 2,000", many / few, 1.1, f"{many:.0f} and {few:.0f} MiB")


def branin(point: Sequence[float]) -> float:
    """The Branin function on the unit square, less its minimum."""
    x, y = 15 * point[0] - 5, 15 * point[1]
    valley = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * (math.cos(x) + 1)


def hartmann(point: Sequence[float]) -> float:
    """The six-dimensional Hartmann function, less its minimum."""
    wells = (
        (1.0, (10, 3, 17, 3.5, 1.7, 8), (0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886)),
        (1.2, (0.05, 10, 17, 0.1, 8, 14), (0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991)),
        (3.0, (3, 3.5, 1.7, 10, 17, 8), (0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650)),
        (3.2, (17, 8, 0.05, 10, 0.1, 14), (0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381)),
    )
    return 3.32237 - sum(
        depth * math.exp(-sum(a * (x - c) ** 2 for a, x, c in zip(steepness, point, centre, strict=True)))
        for depth, steepness, centre in wells
    )


def own_best(program: Path, method: str, function: Function, dimensions: int, rounds: list[int], seed: int) -> float:
    points: list[list[float]] = []
    for count in rounds:
        request = " ".join(map(str, [method, seed, dimensions, count, *(x for point in points for x in point)]))
        answer = subprocess.run([program], input=request, text=True, capture_output=True, check=True).stdout.split()
        points += [list(map(float, answer[i : i + dimensions])) for i in range(0, len(answer), dimensions)]
        points.sort(key=function)
    return function(points[0])


def optuna_best(function: Function, dimensions: int, rounds: list[int], seed: int) -> float:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    space: Config = {f"x{i}": optuna.distributions.FloatDistribution(0, 1) for i in range(dimensions)}
    for count in rounds:
        for trial in [study.ask(space) for _ in range(count)]:
            study.tell(trial, function([trial.params[key] for key in space]))
    return float(study.best_value)


def tpe(options: argparse.Namespace) -> Iterator[Figure]:
    program = options.runner.parents[1] / "tests" / "sweep" / "next_points"
    rounds = [min(options.round_size, 200 - done) for done in range(0, 200, options.round_size)]
    for function, dimensions in ((branin, 2), (hartmann, 6)):
        ours, random = (
            statistics.median(own_best(program, method, function, dimensions, rounds, seed) for seed in range(20))
            for method in ("tpe", "random")
        )
        theirs = statistics.median(optuna_best(function, dimensions, rounds, seed) for seed in range(20))
        detail = f"Optuna {theirs:.3g}, random search {random:.3g}"
        yield Figure(f"TPE's median distance from the least {function.__name__}", ours, min(random, theirs), detail)


PARTS = {part.__name__: part for part in (speed, cold, ensemble, halving, memory, tpe)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=absolute, metavar="FOLDER")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=5, help="of `ensemble` and `halving`")
    parser.add_argument("--trials", type=int, default=256, help="of `halving`")
    parser.add_argument("--round-size", type=int, default=16, help="of `tpe`")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to every run")
    add_runner_option(parser)
    options = parser.parse_args()

    all_met = True
    for name in options.only:
        for figure in PARTS[name](options):
            is_met = figure.value <= figure.at_most
            all_met &= is_met
            verdict = "met" if is_met else "MISSED"
            print(
                f"{figure.name}: {figure.value:.5g}; goal {figure.at_most:.5g}: {verdict}. {figure.detail}", flush=True
            )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
