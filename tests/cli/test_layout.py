"""The tree's includes point one way."""

import graphlib
import re

from support import ROOT

CORE = ROOT / "core"
SUFFIXES = {".h", ".cpp", ".cu", ".cuh"}


def includes(folder):
    sources = [source for source in folder.rglob("*") if source.suffix in SUFFIXES]
    assert sources, folder
    pattern = re.compile(r'^\s*#\s*include ([<"])(.+?)[>"]', re.MULTILINE)
    return [(source, *found) for source in sources for found in pattern.findall(source.read_text())]


def test_a_folder_of_the_core_includes_only_those_before_it():
    order = re.findall(r"^subdir\('(\w+)'\)", (CORE / "meson.build").read_text(), re.MULTILINE)
    assert sorted(order) == sorted(folder.name for folder in CORE.iterdir() if folder.is_dir())
    wrong = [
        f"{source.relative_to(ROOT)} includes {header}"
        for place, name in enumerate(order)
        for source, mark, header in includes(CORE / name)
        if mark == '"' and (".." in header or header.split("/")[0] not in order[: place + 1])
    ]
    assert wrong == []


def test_the_sdk_and_the_plugins_include_nothing_of_the_core():
    wrong = [
        f"{source.relative_to(ROOT)} includes {header}"
        for folder in ("core/include", "layers", "losses", "examples")
        for source, _, header in includes(ROOT / folder)
        if "/" in header and not header.startswith("lamina/")
    ]
    assert wrong == []


def test_no_headers_include_each_other():
    graph = {}
    for folder in (CORE, ROOT / "runner"):
        for source, _, header in includes(folder):
            graph.setdefault(source, set()).update(base / header for base in (folder, CORE / "include", source.parent))
    graphlib.TopologicalSorter(graph).prepare()
