"""The tree's includes point one way."""

import graphlib
import re

import pytest
from support import ROOT

CORE = ROOT / "core"
SUFFIXES = {".h", ".c", ".cpp", ".cu", ".cuh"}


def includes(folder):
    sources = [source for source in folder.rglob("*") if source.suffix in SUFFIXES]
    assert sources, folder
    pattern = re.compile(r'^\s*#\s*include ([<"])(.+?)[>"]', re.MULTILINE)
    return [(source, *found) for source in sources for found in pattern.findall(source.read_text())]


def edges(*folders):
    """Each source with each header of the tree that it includes."""
    for folder in folders:
        for source, _, header in includes(folder):
            places = (base / header for base in (source.parent, folder, CORE, CORE / "include"))
            if found := next((place for place in places if place.is_file()), None):
                yield source, found.resolve()


def require_no_cycle(pairs):
    graph = {}
    for user, used in pairs:
        if user != used:
            graph.setdefault(user, set()).add(used)
    graphlib.TopologicalSorter(graph).prepare()


def test_a_folder_of_the_core_includes_only_those_before_it():
    order = re.findall(r"^(?:  |subdir\()'(\w+)'[,)]$", (CORE / "meson.build").read_text(), re.MULTILINE)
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
        for folder in ("core/include", "layers", "losses", "optimizers", "examples")
        for source, _, header in includes(ROOT / folder)
        if "/" in header and not header.startswith("lamina/")
    ]
    assert wrong == []


def test_no_headers_include_each_other():
    require_no_cycle(edges(CORE, ROOT / "runner"))


def folder_of(source):
    """The SDK's `detail` is no layer: it holds the private halves of the headers beside it."""
    return source.parent.parent if source.parent == CORE / "include/lamina/detail" else source.parent


def test_no_folders_include_each_other_however_deep_they_lie():
    require_no_cycle(map(folder_of, edge) for edge in edges(CORE, ROOT / "runner"))


def test_a_cycle_through_a_nested_folder_is_found(tmp_path):
    (tmp_path / "inner").mkdir()
    for name, text in {"a.h": "", "a.cpp": '#include "inner/b.h"', "inner/b.h": '#include "a.h"'}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(graphlib.CycleError):
        require_no_cycle(map(folder_of, edge) for edge in edges(tmp_path))
