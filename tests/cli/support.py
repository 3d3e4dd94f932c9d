"""Drives the built runner as a user would."""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import yaml
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LAMINA_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "runner" / "runner"
CONFIGS = ROOT / "configs"
DIGITS = CONFIGS / "data" / "digits.csv"


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def copy_of_program(folder):
    """Copies the runner and the built-in plugins, laid out as in the build, and returns the new runner."""
    plugins = (file for kind in ("layers", "losses", "optimizers") for file in BUILD.glob(f"{kind}/*.so"))
    for file in (PROGRAM, *plugins):
        copy = folder / file.relative_to(BUILD)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(file, copy)
    return folder / PROGRAM.relative_to(BUILD)


def stamp(path):
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_mtime_ns


def wait_for_write(process, path, old_stamp):
    deadline = time.monotonic() + 120
    while stamp(path) in (None, old_stamp):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline


NO_TMPFILE = """
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  if ((flags & O_TMPFILE) != O_TMPFILE) return openat(AT_FDCWD, path, flags, va_arg(rest, int));
  errno = EOPNOTSUPP;
  return -1;
}
int open64(const char* path, int flags, ...) __attribute__((alias("open")));
"""


def without_unnamed_files(runner):
    """The environment in which every file system lacks O_TMPFILE, as NFS does."""
    library = runner.folder / "no_tmpfile.so"
    source = runner.write("no_tmpfile.c", NO_TMPFILE)
    subprocess.run(["cc", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


@dataclass
class Run:
    """A run folder, and what the runner said on standard error while it wrote it."""

    folder: Path
    stderr: str = ""

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def config(self):
        return yaml.safe_load((self.folder / "config.yaml").read_text())

    @property
    def epochs(self):
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()]

    @property
    def trials(self):
        """The rows of trials.csv, without their times."""
        return [row | {"seconds": None} for row in read_csv(self.folder / "trials.csv")]

    @property
    def weights(self):
        return load_file(self.folder / "model.safetensors")

    @property
    def model_bytes(self):
        return (self.folder / "model.safetensors").read_bytes()


class Runner:
    """Runs the program inside one test's own folder."""

    def __init__(self, folder):
        self.folder = folder
        # Tests run side by side, so each takes one core.
        self.environment = {"LAMINA_THREADS": "1"} | dict(os.environ)
        self._count = 0

    def start(self, *arguments, env=None, **options):
        defaults = {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment | (env or {}), **(defaults | options))

    def __call__(self, *arguments, code=0, **options):
        """Waits for the program, and checks its exit code."""
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=300)
            finally:
                process.kill()
        assert process.returncode == code, stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def error(self, *arguments, code=2, **options):
        """The message of a command that must fail."""
        result = self(*arguments, code=code, **options)
        assert not result.stdout
        return result.stderr[result.stderr.index("Error: ") :]

    def write(self, name, content):
        """Writes text, bytes, or a dictionary as YAML."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = yaml.safe_dump(json.loads(json.dumps(content, default=str)), sort_keys=False)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def training(self, config, *settings, out, device="cpu"):
        """The arguments that train a config, given as a path or a dictionary. Each setting is a KEY=VALUE."""
        if isinstance(config, dict):
            config = self.write(self._new_name("config") + ".yaml", config)
        return ["--config", config, "--device", device, "--out", out, *(f"--set={setting}" for setting in settings)]

    def train(self, config, *settings, device="cpu", out=None, resume=False, **options):
        folder = self.folder / (out or self._new_name("run"))
        arguments = self.training(config, *settings, out=folder, device=device) + (["--resume"] if resume else [])
        return Run(folder, self(*arguments, **options).stderr)

    def _new_name(self, stem):
        self._count += 1
        return f"{stem}{self._count}"
