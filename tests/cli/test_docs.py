"""Runs the commands and configs of README.md and of every page in docs, and follows their links."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys

import mpi
import pytest
import stand_ins
import yaml
from support import BUILD, CONFIGS, PROGRAM, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = yaml.safe_load((CONFIGS / "mlp.yaml").read_text())
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# These install, build, download, measure or need a cluster. Only the files that they name are checked.
NOT_RUN = re.compile(
    r"(scripts/|\.ci/|meson |micromamba |\.venv/|python3 (-m venv|benchmarks/)|compute-sanitizer |srun )"
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


class Reader:
    """Follows a page from the top, in a folder that looks like a built checkout with the reader's own data in it."""

    def __init__(self, runner, device):
        self.runner = runner
        self.device = device
        self.last_config = None
        stand_ins.fill(runner)
        (runner.folder / "bin").mkdir()
        for name in ("runner", "lamina"):
            (runner.folder / "bin" / name).symlink_to(PROGRAM)
        (runner.folder / "build").symlink_to(BUILD)
        shutil.copytree(ROOT / "examples", runner.folder / "examples", ignore=shutil.ignore_patterns("*.so"))
        runner.environment |= mpi.ENVIRONMENT | {
            "PATH": f"{runner.folder / 'bin'}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(BUILD),
            "CXXFLAGS": "-O0",
        }
        if device == "cpu":
            runner.environment["CUDA_VISIBLE_DEVICES"] = ""

    def execute(self, *command):
        runner = self.runner
        result = subprocess.run(command, cwd=runner.folder, env=runner.environment, capture_output=True, text=True)
        assert result.returncode == 0, f"{command[-1]}\n{result.stdout}{result.stderr}"

    def yaml(self, text):
        """A part of a config is completed with the sample's model, and a table of numbers and categories."""
        stand_ins.train_runs_named_in(self.runner, text)
        config = yaml.safe_load(text)
        if "data" not in config:
            text = yaml.safe_dump(SAMPLE | {"data": {"train": "adult.data", "target": -1}} | config)
        self.last_config = text
        self.runner("check", "--config", self.runner.write("quoted.yaml", text))

    def sh(self, text):
        for line in text.replace("\\\n", "").splitlines():
            words = shlex.split(line, comments=True)
            if NOT_RUN.match(line):
                paths = [word for word in words if re.match(r"(scripts|benchmarks|configs|\.ci)/|\w+\.yml", word)]
                assert [path for path in paths if not (ROOT / path).exists()] == []
                continue
            if ("cuda" in words and self.device == "cpu") or ("mpirun" in words and not mpi.AVAILABLE):
                continue
            for name in re.findall(r"--config (\w+\.yaml)", line):
                self.runner.write(name, self.last_config)
            stand_ins.train_runs_named_in(self.runner, re.sub(r"--out \S+|#.*|^cp .*", "", line))
            self.execute("bash", "-ec", line)

    def python(self, text):
        if "torch" not in text or importlib.util.find_spec("torch"):
            stand_ins.train_runs_named_in(self.runner, text)
            self.execute(sys.executable, "-c", text)


@each_page
def test_commands_and_configs_work(runner, device, page):
    blocks = FENCE.findall(page.read_text())
    assert {language for language, _ in blocks} <= {"yaml", "sh", "python", "c", "cpp", "text", "json"}
    reader = Reader(runner, device)
    for language, text in blocks:
        if hasattr(reader, language):
            getattr(reader, language)(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text()))


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    named = re.findall(r"`((?:benchmarks|core|examples|layers|losses|scripts|tests)/[a-z_/.]*)`", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {ROOT / path for path, _ in links(PAGES[0])}


def test_the_readme_shows_the_sample_and_its_output(runner):
    shown = dict(FENCE.findall(PAGES[0].read_text()))
    assert yaml.safe_load(shown["yaml"]) == SAMPLE
    printed = runner("--config", CONFIGS / "mlp.yaml", "--device", "cpu").stdout
    number = re.compile(r"(?<!\w)\d[\d,.]*")
    assert number.sub("N", printed).split() == number.sub("N", shown["text"]).split()

    # Another processor rounds otherwise, and may find its best epoch elsewhere.
    def table(text):
        return [float(cell.replace(",", "")) for cell in number.findall(text.split("\n\n")[1])]

    assert table(printed) == pytest.approx(table(shown["text"]), abs=0.02)


def test_the_drawing_of_a_graph_is_the_runner_s(runner):
    shown = dict(reversed(FENCE.findall((ROOT / "docs" / "graphs.md").read_text())))
    stand_ins.fill(runner)
    printed = runner("check", "--config", runner.write("graph.yaml", shown["yaml"])).stdout
    drawing = printed[printed.index("graph ") : printed.index("\nParameters:")].splitlines()
    end = drawing[0].index("parameters")
    assert [line[:end].rstrip() for line in drawing] == shown["text"].splitlines()


def test_the_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "plugin_reference.py", PROGRAM], text=True)
    assert generated == (ROOT / "docs" / "plugin-reference.md").read_text(), "See scripts/plugin_reference.py."
