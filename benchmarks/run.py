#!/usr/bin/env python3
"""Time Lamina beside PyTorch and JAX, and write the tables of docs/performance.md and the chart docs/speed.svg.

Each result goes into the results file as it comes, in place of that case's last. The exit code is 1 if a case failed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import report
from cases import Bench, Case, JaxProcess, LaminaProcess, LaminaSteps, PeerSteps, Result, RowKernels
from common import ROOT, absolute, add_runner_option
from workloads import ON_CPU, PLAIN_FORMS, STANDARD, TABLE_VARIATIONS, TABLES, VARIATIONS, WORKLOADS

PARTS = ("steps", "cliff", "tables", "table-cliff", "rows", "process", "cpu", "cpu-tables")
FRAMEWORKS = ("lamina", "torch", "jax", "gemms")


def all_cases(bench: Bench) -> Iterator[tuple[str, Case]]:
    """Each is named PART/WORKLOAD/FRAMEWORK, with a suffix where a framework has several forms."""
    device = bench.options.device
    for name, workload in STANDARD.items():
        yield f"steps/{name}/lamina", LaminaSteps(bench, name, device)
        if workload.trials == 1:
            yield f"steps/{name}/torch", PeerSteps(bench, "torch", name, device, 10)
        for steps in (20, 100) if name in ("sunspots", "tabular") else (20,):
            yield f"steps/{name}/jax-{steps}", PeerSteps(bench, "jax", name, device, steps)
    for part, names in (("cliff", VARIATIONS), ("tables", TABLES), ("table-cliff", TABLE_VARIATIONS)):
        for name in names:
            yield f"{part}/{name}/lamina", LaminaSteps(bench, name, device)
            yield f"{part}/{name}/jax-20", PeerSteps(bench, "jax", name, device, 20)
    yield "rows/matrix/lamina", RowKernels(bench)
    yield "process/fashion/lamina-cold", LaminaProcess(bench, warm=False)
    yield "process/fashion/lamina-warm", LaminaProcess(bench, warm=True)
    yield "process/fashion/jax-warm", JaxProcess(bench, warm=True)
    for name in ON_CPU:
        yield f"cpu/{name}/lamina", LaminaSteps(bench, name, "cpu", trains=False)
        yield f"cpu/{name}/torch", PeerSteps(bench, "torch", name, "cpu", 10)
        if STANDARD[name].batch > 1:
            yield f"cpu/{name}/gemms", PeerSteps(bench, "gemms", name, "cpu", 1)
    for name in PLAIN_FORMS:
        yield f"cpu-tables/{name}/lamina-whole", LaminaSteps(bench, name, "cpu", trains=False)
        yield f"cpu-tables/{name}/lamina-plain", LaminaSteps(bench, f"{name}-plain", "cpu", trains=False)


def is_chosen(key: str, options: argparse.Namespace) -> bool:
    part, workload, form = key.split("/")
    wanted = not options.only or workload in options.only
    return wanted and part in options.parts and form.split("-")[0] in options.frameworks


def load(file: Path) -> dict[str, Result]:
    return json.loads(file.read_text())["results"] if file.exists() else {}


def record(file: Path, key: str, result: Result) -> None:
    results = load(file) | {key: result}
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".tmp")
    draft.write_text(json.dumps({"format_version": 1, "results": results}, indent=1, sort_keys=True) + "\n")
    draft.replace(file)


def median_of(results: list[Result]) -> Result:
    """The result with the middle time for a step. Those that time something else give their latest."""
    if not all("us_per_step" in result for result in results):
        return results[-1]
    return sorted(results, key=lambda result: result["us_per_step"])[len(results) // 2]


def measure(options: argparse.Namespace, scratch: Path, rounds: dict[str, list[Result]]) -> bool:
    """Adds a result to each case's in `rounds`, and returns whether every case gave one."""
    start = time.perf_counter()

    def say(text: str) -> None:
        print(f"{time.perf_counter() - start:5.0f} s  {text}", flush=True)

    cases = {key: case for key, case in all_cases(Bench(options, scratch)) if is_chosen(key, options)}
    if not cases:
        sys.exit("No case is in all of --parts, --frameworks and --only.")
    with ThreadPoolExecutor(options.jobs or len(cases)) as pool:
        preparations = {key: pool.submit(case.prepare) for key, case in cases.items()}
        keys = {preparation: key for key, preparation in preparations.items()}
        for done in as_completed(keys):
            say(f"{keys[done]:42} {'could not prepare' if done.exception() else 'is ready'}")

    all_worked = True
    for key, case in cases.items():
        try:
            preparations[key].result()
            result = case.measure()
        except Exception as error:  # Whatever stopped this case, the others still run.
            result = {"error": f"{type(error).__name__}: {error}"}
        all_worked &= "error" not in result
        say(f"{key:42} {json.dumps(result)}")
        rounds.setdefault(key, []).append(result | ({"max_rows": options.max_rows} if options.max_rows else {}))
        record(options.results, key, median_of(rounds[key]))
    return all_worked


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("action", nargs="?", choices=("measure", "report"), help="only one of the two")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--frameworks", nargs="+", choices=FRAMEWORKS, default=FRAMEWORKS)
    add("--only", nargs="+", choices=WORKLOADS, metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}")
    add("--results", type=Path, default=ROOT / "benchmarks/results.json")
    add("--docs", type=Path, default=ROOT / "docs", help="the folder of performance.md and speed.svg")
    add_runner_option(parser)
    add("--fashion-mnist", type=absolute, default="/usr/share/datasets/fashion-mnist", help="the IDX files' folder")
    add("--plugin", type=absolute, help="examples/swish.cpp as a library; by default g++ builds it")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for both sides on the CPU")
    add("--rounds", type=int, default=1, help="time all cases so many times, and keep each one's median step")
    add("--jobs", type=int, help="cases that prepare at a time; by default all")
    add("--timeout", type=float, default=600, help="seconds that a case may take to prepare, or to run")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu tries the GPU's parts without one")
    add("--max-rows", type=int, help="cut the random data and the batches, for a quick trial")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    all_worked = True
    if options.action != "report":
        rounds: dict[str, list[Result]] = {}
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as scratch:
                all_worked &= measure(options, Path(scratch), rounds)
    if options.action != "measure":
        results = load(options.results)
        if not results:
            sys.exit(f"There are no results in {options.results}.")
        report.write(results, options.docs)
    return 0 if all_worked else 1


if __name__ == "__main__":
    sys.exit(main())
