"""What the benchmark scripts share. It imports only the standard library, so that it adds little to peak memory."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def absolute(text: str) -> Path:
    return Path(text).resolve()


def add_runner_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runner", type=absolute, default=ROOT / "build/runner/runner")


def as_flags(settings: dict[str, object]) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def fashion_mnist_flags(folder: Path) -> list[str]:
    """The settings that point configs/fashion_mnist.yaml at the four IDX files in this folder."""
    return as_flags(
        {
            f"data.{part}.{key}": str(folder / f"{prefix}-{name}-ubyte.gz")
            for part, prefix in (("train", "train"), ("test", "t10k"))
            for key, name in (("inputs", "images-idx3"), ("targets", "labels-idx1"))
        }
    )


def plugin_build_command(source: Path, library: Path) -> list[str | Path]:
    """With the optimisation flags of `plugin_flags` in core/include/meson.build."""
    flags = ["-std=c++20", "-O3", "-fno-math-errno", "-fno-trapping-math", "-shared", "-fPIC"]
    return ["g++", *flags, f"-I{ROOT / 'core/include'}", source, "-o", library]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def run_measured(name: str, command: Sequence[str | Path], **options: Any) -> tuple[Cost, str]:
    """What a process costs, and its standard output. `options` go to Popen. If it fails, the script exits."""
    options.setdefault("stdout", subprocess.PIPE)
    start = time.perf_counter()
    with subprocess.Popen(command, text=True, **options) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{name} failed.")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024), output


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def replace_section(file: Path, part: str, text: str) -> None:
    """Puts the text between a page's `<!-- begin PART -->` and `<!-- end PART -->`."""
    before, begin, rest = file.read_text().partition(f"<!-- begin {part} -->\n")
    _, end, after = rest.partition(f"<!-- end {part} -->")
    if not end:
        sys.exit(f"{file} lacks the markers of the '{part}' table.")
    file.write_text(f"{before}{begin}\n{text}\n{end}{after}")


def svg(height: int, shapes: Sequence[str]) -> str:
    """A chart of the README's width, on a white background that also suits a dark page."""
    frame = f'width="760" height="{height}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328"'
    background = '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *shapes, "</svg>", ""])
