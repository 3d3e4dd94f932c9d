"""What `meson install` gives, after the prefix has moved. scripts/check_install also builds it afresh."""

import re
import shutil
import subprocess

import pytest
import released
from mpi import needs_mpi
from support import BUILD, ROOT

pytestmark = pytest.mark.skipif(not shutil.which("meson"), reason="Meson is not installed")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder / "staged")
    (program,) = folder.rglob("bin/runner")
    return program.parents[1].rename(folder / "some prefix")


def test_it_trains_its_sample(runner, prefix):
    config = prefix / "share/lamina/configs/mlp.yaml"
    arguments = ["--config", config, "--set=train.epochs=2", "--device=cpu", "--out=run"]
    assert "Trained 2 epochs" in run(prefix / "bin/lamina", *arguments, cwd=runner.folder)
    assert "Alpaydin" in (prefix / "share/lamina/NOTICE").read_text()


@needs_mpi
def test_it_trains_on_two_ranks(launcher, prefix):
    config = prefix / "share/lamina/configs/mlp.yaml"
    assert launcher.train(config, "train.epochs=2", executable=prefix / "bin/lamina").summary["ranks"] == 2


def test_a_new_project_builds_against_it(runner, prefix):
    assert "lamina [OPTIONS]" in run(prefix / "bin/lamina", "--help")
    run(prefix / "bin/lamina", "plugins", "new", "gate", cwd=runner.folder)
    output = run("make", "-C", "gate", "check", cwd=runner.folder)
    assert "No check failed" in output
    assert str(ROOT / "core") not in output and str(BUILD) not in output


def test_the_man_page_has_every_flag_and_variable(runner, prefix):
    page = (prefix / "share/man/man1/runner.1").read_text().replace("\\-", "-")
    common = page[page.index(".SH OPTIONS") :]
    sections = {" ".join(re.match(r'"lamina([a-z ]*)', part)[1].split()): part for part in page.split(".SS ")[1:]}
    for command, _, flag in (entry.rpartition(" ") for entry in released.flags(runner)):
        assert flag in sections[command] + common, (command, flag)
    sources = "".join(file.read_text() for folder in ("core", "runner") for file in (ROOT / folder).rglob("*.cpp"))
    assert set(re.findall(r'\("(LAMINA_[A-Z_]+)"', sources)) == set(re.findall(r"\.B (LAMINA_[A-Z_]+)", page))


def offers(prefix, *words):
    script = 'source "$0"; COMP_WORDS=(lamina "$@") COMP_CWORD=$#; _lamina; echo "${COMPREPLY[@]}"'
    return run("bash", "-c", script, prefix / "share/bash-completion/completions/runner", *words).split()


def test_completion_offers_each_command_its_own_flags(runner, prefix):
    flags = released.flags(runner)
    commands = {entry.rpartition(" ")[0] for entry in flags}
    assert {f"{name} {flag}".strip() for name in commands for flag in offers(prefix, *name.split(), "--")} == flags


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["p"], ["predict", "plugins"]),
        (["--json", "plugins", ""], ["new", "check"]),
        (["check", "--device", "c"], ["cpu", "cuda"]),
        (["--device", "=", "a"], ["auto"]),
        (["plugins", "new", "mine", "--kind", "r"], ["row"]),
        (["--config", "ch"], []),
        (["--out", "check", "--res"], ["--resume"]),
    ],
)
def test_completion_of_words(prefix, words, expected):
    assert offers(prefix, *words) == expected
