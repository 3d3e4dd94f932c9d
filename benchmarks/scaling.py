#!/usr/bin/env python3
"""Runs each kind of job at one and at ten times its size, on one thread of the CPU.

The exit code is 1 if processor time or peak memory grows faster than the job.
"""

import argparse
import array
import math
import os
import random
import subprocess
import sys
import tempfile
import wave
from collections.abc import Callable, Iterable
from pathlib import Path

from common import ROOT, add_runner_option

FACTOR = 10
# Sorting and caches cost a little more for each item of a larger job, and timings are noisy.
MOST_GROWTH = 1.5 * FACTOR
SMALL = "model: [{type: Linear, units: 16}, ReLU, Linear]\ntrain: {epochs: 1}\n"
TRAIN = ["--config", "c.yaml", "--out", "run"]
PREDICT = ["predict", "--model", "run", "--output"]

# A job writes its files into the current folder, and returns the commands to measure.
Commands = list[list[str]]


def write_table(name: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with Path(name).open("w") as file:
        file.write(",".join(header) + "\n")
        file.writelines(",".join(map(str, row)) + "\n" for row in rows)


def numbers(count: int) -> list[float]:
    return [round(random.random(), 3) for _ in range(count)]


def write_config(data: str = "", rest: str = SMALL) -> None:
    Path("c.yaml").write_text(f"data: {{train: d.csv, target: y, {data}}}\n{rest}")


def rows(size: int) -> Commands:
    write_table("d.csv", "abcdy", (numbers(5) for _ in range(size)))
    write_config()
    return [TRAIN, [*PREDICT, "p.csv", "--input", "d.csv"]]


def columns(size: int) -> Commands:
    """They are listed in the config, and the file to predict has their names in capitals."""
    names = [f"gene{i}" for i in range(size)]
    cells = [numbers(size + 1) for _ in range(20)]
    write_table("d.csv", [*names, "y"], cells)
    write_table("upper.csv", map(str.upper, [*names, "y"]), cells)
    write_config(f"features: [{', '.join(names)}]")
    return [TRAIN, [*PREDICT, "p.csv", "--input", "upper.csv"]]


def classes(size: int) -> Commands:
    write_table("d.csv", "aby", ([*numbers(2), f"c{i % size}"] for i in range(30_000)))
    write_config()
    return [TRAIN]


def categories(size: int) -> Commands:
    write_table("d.csv", "aby", ([f"k{i % size}", *numbers(2)] for i in range(200_000)))
    write_config("", "model: [Embedding, ReLU, Linear]\ntrain: {epochs: 1, batch_size: 1024}\n")
    return [TRAIN, [*PREDICT, "p.csv", "--input", "d.csv"]]


def layers(size: int) -> Commands:
    write_table("d.csv", "abcdy", (numbers(5) for _ in range(100)))
    blocks = "{type: Residual, layers: [Linear, Tanh]}, " * size
    write_config("", f"model: [{blocks}Linear]\noptimizer: {{type: SGD, lr: 1e-12}}\ntrain: {{epochs: 1}}\n")
    return [TRAIN, [*PREDICT, "p.csv", "--input", "d.csv"]]


def seeds(size: int) -> Commands:
    write_table("d.csv", "abcdy", (numbers(5) for _ in range(100)))
    write_config("", f"{SMALL}sweep: {{seeds: {size}, space: {{optimizer.lr: [0.01]}}}}\n")
    return [TRAIN]


def series(size: int) -> Commands:
    write_table("d.csv", "gty", ([f"s{i}", t, *numbers(1)] for i in range(size) for t in range(100)))
    write_config("group: g, time: t, window: {lags: 8}")
    return [TRAIN, [*PREDICT, "p.csv", "--input", "d.csv", "--steps", "10"]]


def write_sound(name: str, seconds: int, tone: float) -> None:
    second = array.array("h", (round(tone * math.sin(i / 20) + random.gauss(0, 300)) for i in range(16_000)))
    Path(name).parent.mkdir(exist_ok=True)
    with wave.open(name, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        for _ in range(seconds):
            file.writeframes(second.tobytes())


def minutes(size: int) -> Commands:
    for i in range(4):
        write_sound(f"clean/{i}.wav", 1, 4000)
    write_sound("noise/0.wav", 2, 0)
    write_sound("in.wav", 60 * size, 4000)
    Path("c.yaml").write_text(f"data: {{train: {{clean: clean, noise: noise}}}}\n{SMALL}")
    return [TRAIN, [*PREDICT, "out.wav", "--input", "in.wav"]]


JOBS: dict[str, tuple[Callable[[int], Commands], int]] = {
    "rows": (rows, 100_000),
    "columns": (columns, 4_000),
    "classes": (classes, 500),
    "categories": (categories, 5_000),
    "layers": (layers, 1_000),
    "seeds": (seeds, 2_000),
    "series": (series, 300),
    "minutes": (minutes, 6),
}


def measure(runner: Path, job: Callable[[int], Commands], size: int) -> tuple[float, float]:
    """The processor's seconds for all the job's commands, and the megabytes of the largest."""
    seconds = megabytes = 0.0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        random.seed(0)
        environment = os.environ | {"LAMINA_THREADS": "1", "LAMINA_CACHE": folder}
        for command in job(size):
            # A child's peak memory starts at its parent's, so a fresh and small process starts it.
            launcher = [sys.executable, "-Sc", LAUNCHER, str(runner), *command, "--device=cpu", "--quiet"]
            usage = subprocess.run(launcher, env=environment, stdout=subprocess.PIPE, check=True).stdout.split()
            seconds += float(usage[0])
            megabytes = max(megabytes, float(usage[1]) / 1000)
        os.chdir(ROOT)
    return seconds, megabytes


LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"Any of {', '.join(JOBS)}. By default all")
    add_runner_option(parser)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"There is no job {min(unknown)}.")
    print("| Job | Sizes | Seconds | Growth | Peak MB | Growth |\n|---|---|---|---|---|---|")
    growths = []
    for name in options.jobs or JOBS:
        job, size = JOBS[name]
        (time, memory), (later_time, later_memory) = (
            measure(options.runner, job, size * factor) for factor in (1, FACTOR)
        )
        growths += [later_time / time, later_memory / memory]
        print(
            f"| {name} | {size:,}, {FACTOR * size:,} | {time:.2f}, {later_time:.2f} | {growths[-2]:.1f} "
            f"| {memory:.0f}, {later_memory:.0f} | {growths[-1]:.1f} |",
            flush=True,
        )
    return 1 if max(growths) > MOST_GROWTH else 0


if __name__ == "__main__":
    sys.exit(main())
