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
    # With an empty cache, the check needs the installed compiler of kernels.
    output = run("make", "-C", "gate", "check", f"LAMINA_CACHE={runner.folder / 'cache'}", cwd=runner.folder)
    assert "No check failed" in output
    assert str(ROOT / "core") not in output and str(BUILD) not in output


def test_the_library_s_examples_build_against_it_and_agree_with_the_runner(runner, prefix):
    # Make cannot take a path with a space from pkg-config.
    plain = shutil.copytree(prefix, runner.folder / "prefix", symlinks=True)
    folder = plain / "share/lamina/examples/library"
    output = run(
        "make",
        "-C",
        folder,
        f"PKG_CONFIG_PATH={plain}/share/pkgconfig",
        "CFLAGS=-Werror -pedantic",
        "CXXFLAGS=-Werror -O0",
    )
    assert str(ROOT / "core") not in output and str(BUILD) not in output
    trained = run(folder / "train_from_memory", "wave.safetensors", cwd=runner.folder, env=runner.environment)
    assert float(trained.split()[-1]) < 0.1

    rows = "".join(f"{i / 40},{2 - i / 50}\n" for i in range(100))
    *replies, refusal = run(
        folder / "serve", "wave.safetensors", cwd=runner.folder, input=rows + "1,many\n"
    ).splitlines()
    table = runner.write("rows.csv", "x,y\n" + rows)
    expected = runner.json("predict", "--model", "wave.safetensors", "--input", table, "--device=cpu")["columns"]
    assert list(map(float, replies)) == pytest.approx(expected["prediction"], abs=1e-4)
    assert refusal.startswith("Error: Column 'y' holds 'many'")


def test_the_library_exports_its_header_and_nothing_else(prefix):
    header = re.sub(r"/\*.*?\*/", "", (prefix / "include/lamina/lamina.h").read_text(), flags=re.DOTALL)
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", prefix / "lib/liblamina.so").split()
    assert {name.split("@")[0] for name in symbols} - {"LAMINA_1"} == set(re.findall(r"(lamina_\w+)\(", header))


def test_the_library_leaves_its_host_as_it_was_and_one_row_allocates_nothing(runner, prefix):
    host = runner.folder / "host"
    run("cc", "-Wall", "-Werror", ROOT / "tests/api/host.c", f"-I{prefix}/include", "-ldl", "-o", host)
    common = "data: {target: -1, categorical: [0]}\ntrain: {epochs: 1}\n"
    wide = "model: [{type: Linear, units: 256}, ReLU, {type: Linear, units: 256}, ReLU, Linear]\n"
    configs = [
        common,
        common + wide + "sweep: {space: {optimizer.lr: [0.01, 0.02]}, ensemble: 2}",
        common + "model: [Embedding, {type: Linear, units: 8}, BatchNorm, Linear]",
        common.replace("epochs: 1", "epochs: 1, fusion: false") + wide,
    ]
    result = subprocess.run([host, "lib/liblamina.so", *configs], cwd=prefix, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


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
