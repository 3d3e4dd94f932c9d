#!/usr/bin/env python3
"""Measures streaming on data that it generates. The exit code is 1 if a goal is missed.

speed   The `speech` workload's step, resident and streamed from the page cache. The goal is 85% of the speed.
memory  The CPU's peak memory for data ten times the budget. The goal is the budget plus 200 MB.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import ROOT, add_runner_option, run_measured

SPEED_GOAL = 0.85
ALLOWANCE_MB = 200
COLUMNS = 64
BINS = 257
SHARDS = 50


def in_own_process(work: Callable[..., None], *arguments: Any) -> None:
    """A child's peak memory starts at its parent's, so NumPy stays out of this process."""
    process = multiprocessing.Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode != 0:
        sys.exit("The data could not be written.")


def write_speech(folder: Path) -> None:
    import make_data

    make_data.write("speech", folder)


def speed(options: argparse.Namespace, folder: Path) -> bool:
    in_own_process(write_speech, folder)
    files = f"{{inputs: {folder}/speech_inputs.npy, targets: {folder}/speech_targets.npy}}"
    command = [options.runner, "bench", "--config", ROOT / "configs/bench/speech.yaml", "--json", "--quiet"]
    command += ["--device", options.device, "--set", f"data.train={files}"]

    def bench(name: str, *settings: str) -> float:
        start = time.perf_counter()
        output = subprocess.run([*command, *(f"--set={s}" for s in settings)], stdout=subprocess.PIPE, check=True)
        result = json.loads(output.stdout)
        line = "{us_per_step:.1f} us a step ({us_per_step_min:.1f} to {us_per_step_max:.1f}), {path}, {precision}"
        print(f"{name:22}", line.format(**result), f"[{time.perf_counter() - start:.1f} s in all]")
        if streaming := result.get("streaming"):
            print(
                f"{'':22} {streaming['bytes_per_second'] / 1e9:.2f} GB/s, {streaming['busy_readers']:.1f} readers busy,"
                f" the host waited for them {streaming['waiting_share']:.0%} of the time"
            )
        return float(result["us_per_step"])

    print(f"{len(os.sched_getaffinity(0))} cores")
    resident = bench("resident")
    streamed = bench("streamed", "data.memory=600MB")
    bench("streamed, standardised", "data.memory=600MB", "data.normalize=Standard", "data.validation=0.1")
    bench("streamed, 4x the chunk", "data.chunk_rows=32768")
    print(f"Streamed keeps {resident / streamed:.1%} of the resident speed (goal {SPEED_GOAL:.0%}).")
    return resident / streamed >= SPEED_GOAL


def write_table(folder: Path, kind: str, size: int) -> None:
    """Rows sorted by their class, which is the last column."""
    import numpy as np

    random = np.random.default_rng(0)
    columns = 3 if kind == "narrow" else COLUMNS
    rows = size // (columns * (7 if kind == "csv" else 4)) // SHARDS + 1
    if kind in ("npy", "narrow"):
        whole = np.lib.format.open_memmap(folder / "table.npy", "w+", "f4", (SHARDS * rows, columns))
    for shard in range(SHARDS):
        block = random.standard_normal((rows, columns), np.float32)
        block[:, -1] = shard * 10 // SHARDS
        block[:, 0] += block[:, -1]
        if kind == "shards":
            np.save(folder / f"table-{shard:02}.npy", block)
        elif kind == "csv":
            with (folder / "table.csv").open("a") as file:
                np.savetxt(file, block, "%.4f", ",")
        else:
            whole[shard * rows : (shard + 1) * rows] = block


def write_pfiles(folder: Path, _: str, size: int) -> None:
    import numpy as np

    random = np.random.default_rng(0)
    frames = 300
    sentences = size // (2 * frames * (BINS + 2) * 4) + 1
    header = f"-pfile_header version 0 size 32768\n-num_sentences {sentences}\n-num_frames {sentences * frames}\n"
    for name in ("noisy", "clean"):
        with (folder / f"{name}.pfile").open("wb") as file:
            file.write(f"{header}-num_features {BINS}\n-num_labels 0\n-end\n".encode().ljust(32768, b"\0"))
            for sentence in range(sentences):
                words = random.standard_normal((frames, BINS + 2), np.float32).astype(">f4").view(">i4")
                words[:, 0], words[:, 1] = sentence, np.arange(frames)
                file.write(words.tobytes())
            file.write((frames * np.arange(sentences + 1)).astype(">i4").tobytes())


def memory(options: argparse.Namespace, scratch: Path) -> bool:
    peaks = []

    def measure(name: str, folder: Path, *arguments: str | Path) -> None:
        command = [options.runner, *arguments, "--device", "cpu", "--quiet"]
        environment = os.environ | {"LAMINA_CACHE": str(folder / "cache")}
        cost, _ = run_measured(name, command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        peaks.append(cost.peak_bytes / 1e6)
        print(f"{name:18} {peaks[-1]:5.0f} MB at the peak, {cost.cpu_seconds:6.1f} s of CPU", flush=True)

    sources: dict[str, Any] = {
        "npy": "table.npy",
        "narrow": "table.npy",
        "shards": "table-*.npy",
        "csv": "table.csv",
        "pfile": {"noisy": "noisy.pfile", "clean": "clean.pfile"},
    }
    print(f"A budget of {options.budget} MB, and {10 * options.budget} MB of data")
    for kind in options.only or sources:
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            folder = Path(name)
            in_own_process(write_pfiles if kind == "pfile" else write_table, folder, kind, 10 * options.budget * 10**6)
            data = {"train": sources[kind], "test": 0.1, "memory": f"{options.budget}MB"}
            config = {
                "data": data if kind == "pfile" else data | {"target": -1},
                "model": [{"type": "Linear", "units": 16}, "ReLU", "Linear"],
                "train": {"epochs": 1, "batch_size": 512},
            }
            (folder / "config.yaml").write_text(json.dumps(config))
            measure(f"{kind}: train", folder, "--config", "config.yaml", "--out", "run")
            if kind == "pfile":
                measure(
                    "pfile: predict", folder, "predict", "--model", "run", "--input", "noisy.pfile", "--output", "o"
                )
            elif kind in ("npy", "csv"):
                for command in ("predict", "evaluate"):
                    measure(f"{kind}: {command}", folder, command, "--model", "run", "--input", sources[kind])
    print(f"The greatest peak is {max(peaks):.0f} MB (goal {options.budget + ALLOWANCE_MB} MB).")
    return bool(max(peaks) <= options.budget + ALLOWANCE_MB)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("--device", default="cuda", help="for speed")
    parser.add_argument("--budget", type=int, default=100, help="for memory, in MB")
    parser.add_argument("--only", nargs="+", choices=["npy", "narrow", "shards", "csv", "pfile"], help="for memory")
    parser.add_argument("--scratch", type=Path, help="where the data is written")
    add_runner_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        return 0 if (speed if options.what == "speed" else memory)(options, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
