"""Turns the results of run.py into the tables of performance.md and a chart."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cases import Result
from common import markdown_table, replace_section, svg
from workloads import ON_CPU, PLAIN_FORMS, STANDARD, TABLE_VARIATIONS, TABLES, VARIATIONS

Results = dict[str, Result]

# Microseconds for a step of tiny-cuda-nn 2.0, at its best of two or three runs. No script here measures this, so it is
# quoted, and counts only beside results from the same kind of card.
TINY_CUDA_NN = {"narrow": 173.0}
TINY_CUDA_NN_CARD = "H100 80GB HBM3"
ROW_FORMS = {
    "copy": "A plain copy",
    "softmax": "Lamina: Softmax",
    "mse": "Lamina: per-row MSE",
    "mse_gradient": "Lamina: MSE and its gradient",
    "reduce_by_key": "Thrust: per-row MSE by `reduce_by_key`",
    "atomic_adds": "Thrust: by atomic adds",
    "rows_in_turn": "Thrust: a reduction for each row, in turn",
    "rows_from_threads": "Thrust: the same from 8 host threads",
}


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def speedup(ours: float | None, theirs: float | None) -> str:
    return f"{figure(theirs / ours)}x" if ours and theirs else ""


def best(results: Results, prefix: str, key: str = "us_per_step") -> float | None:
    """The lowest figure among a framework's forms."""
    return min((r[key] for name, r in results.items() if name.startswith(prefix) and key in r), default=None)


def facts(results: Results, pattern: str, key: str) -> str:
    return ", ".join(sorted({str(r[key]) for name, r in results.items() if re.match(pattern, name) and key in r}))


def table(header: Sequence[str], rows: Sequence[Sequence[str]], note: str) -> str:
    """Leaves out the rows without a figure, and is empty if that is all of them."""
    rows = [row for row in rows if any(row[1:])]
    return f"{markdown_table(header, rows)}\n\n{note}\n" if rows else ""


def setting(results: Results, part: str) -> str:
    """What a part ran on and against."""
    found = {
        "Device:": facts(results, f"{part}/.*/lamina", "device"),
        "PyTorch": facts(results, f"{part}/.*/torch", "version"),
        "JAX": facts(results, f"{part}/.*/jax", "version"),
        "Not the standard workloads: rows were cut to": facts(results, f"{part}/", "max_rows"),
    }
    return " ".join(f"{label} {value}." for label, value in found.items() if value)


class Race(NamedTuple):
    name: str
    lamina: float | None
    peers: dict[str, float | None]

    def fastest_peer(self) -> tuple[float | None, str]:
        return min(((time, peer) for peer, time in self.peers.items() if time), default=(None, ""))


def races(results: Results) -> list[Race]:
    same_card = TINY_CUDA_NN_CARD in facts(results, "steps/", "device")
    return [
        Race(
            name,
            best(results, f"steps/{name}/lamina"),
            {
                "PyTorch": best(results, f"steps/{name}/torch"),
                "JAX": best(results, f"steps/{name}/jax"),
                "tiny-cuda-nn*": TINY_CUDA_NN.get(name) if same_card else None,
            },
        )
        for name in STANDARD
    ]


def steps_table(results: Results) -> str:
    entries = races(results)
    rows = [
        [
            race.name,
            facts(results, f"steps/{race.name}/lamina", "path"),
            figure(race.lamina),
            figure(best(results, f"steps/{race.name}/lamina", "bench_us_per_step")),
            *map(figure, race.peers.values()),
            speedup(race.lamina, race.fastest_peer()[0]),
        ]
        for race in entries
    ]
    header = ["Workload", "Path", "Lamina", "`runner bench`", "PyTorch", "JAX", "tiny-cuda-nn*", "Speed-up"]
    note = (
        f"\\* Quoted, for version 2.0 on an {TINY_CUDA_NN_CARD}. No command here reproduces it.\n"
        "The speed-up is over the fastest peer in the row. An empty cell was not measured."
    )
    return table(header, rows, f"{setting(results, 'steps')}\n\n{note}")


def duel_table(results: Results, part: str, names: Sequence[str], peer: str, header: Sequence[str]) -> str:
    rows = []
    for name in names:
        ours, theirs = best(results, f"{part}/{name}/lamina"), best(results, f"{part}/{name}/{peer}")
        path = facts(results, f"{part}/{name}/lamina", "path")
        rows.append([name, path, figure(ours), figure(theirs), speedup(ours, theirs)])
    return table([header[0], "Path", "Lamina", header[1], "Speed-up"], rows, setting(results, part))


def cpu_table(results: Results) -> str:
    rows = []
    for name in ON_CPU:
        ours, torch, gemms = (best(results, f"cpu/{name}/{form}") for form in ("lamina", "torch", "gemms"))
        rows.append([name, figure(ours), figure(torch), speedup(ours, torch), figure(gemms), speedup(gemms, ours)])
    header = ["Workload", "Lamina", "PyTorch", "Speed-up", "GEMMs alone", "Lamina over those"]
    return table(header, rows, setting(results, "cpu"))


def plain_forms_table(results: Results) -> str:
    rows = []
    for name in PLAIN_FORMS:
        whole, plain = (best(results, f"cpu-tables/{name}/lamina-{form}") for form in ("whole", "plain"))
        rows.append([name, figure(whole), figure(plain), speedup(plain, whole)])
    return table(["Workload", "Whole model", "Plain form", "Ratio"], rows, setting(results, "cpu-tables"))


def process_table(results: Results) -> str:
    forms = {"lamina-warm": "Lamina, warm cache", "lamina-cold": "Lamina, cold cache", "jax-warm": "JAX, warm cache"}
    rows = [
        [label, *(figure(best(results, f"process/fashion/{form}", key)) for key in ("seconds", "accuracy"))]
        for form, label in forms.items()
    ]
    return table(["Process", "Seconds", "Test accuracy"], rows, "Each warm figure is the median of three runs.")


def rows_table(results: Results) -> str:
    forms = {
        name: form for name, form in results.get("rows/matrix/lamina", {}).get("forms", {}).items() if "us" in form
    }
    if "copy" not in forms:
        return ""
    rates = {name: form["bytes"] / form["us"] / 1e3 for name, form in forms.items()}
    rows = [
        [label, figure(forms[name]["us"]), figure(rates[name]), f"{figure(100 * rates[name] / rates['copy'])}%"]
        for name, label in ROW_FORMS.items()
        if name in forms
    ]
    return table(["Form", "Microseconds", "GB/s", "Share of the copy's"], rows, setting(results, "rows"))


def chart(results: Results) -> str:
    """A pair of bars for each workload, scaled to the slower of the two."""
    left, longest, top, pitch, blue, grey = 96, 400, 68, 48, "#0969da", "#afb8c1"
    shapes: list[str] = []

    def text(x: float, y: float, words: str, style: str = "") -> None:
        shapes.append(f'<text x="{x:.0f}" y="{y}" {style}>{words}</text>')

    text(16, 28, "Time for one training step, beside the fastest peer", 'font-size="16" font-weight="bold"')
    text(16, 48, f"{facts(results, 'steps/.*/lamina', 'device')}. Shorter is better; each pair has its own scale.")
    y, quoted = top, False
    for race in races(results):
        theirs, peer = race.fastest_peer()
        if not race.lamina or not theirs:
            continue
        text(16, y + 22, race.name, 'font-weight="bold"')
        for offset, time, who, colour in ((0, race.lamina, "Lamina", blue), (18, theirs, peer, grey)):
            width = longest * time / max(race.lamina, theirs)
            shapes.append(f'<rect x="{left}" y="{y + offset}" width="{width:.1f}" height="16" fill="{colour}"/>')
            text(left + width + 6, y + offset + 13, f"{who} {figure(time)} µs")
        text(744, y + 23, speedup(race.lamina, theirs), 'font-size="16" font-weight="bold" text-anchor="end"')
        y, quoted = y + pitch, quoted or peer.endswith("*")
    if y == top:
        return ""
    if quoted:
        text(16, y + 8, "* Quoted, for version 2.0 on the same kind of card.", 'font-size="11"')
    return svg(y + 20, shapes)


def write(results: Results, docs: Path) -> None:
    tables = {
        "steps": steps_table(results),
        "process": process_table(results),
        "cliff": duel_table(results, "cliff", list(VARIATIONS), "jax", ("Variation", "JAX")),
        "tables": duel_table(results, "tables", list(TABLES), "jax", ("Workload", "JAX")),
        "table-cliff": duel_table(results, "table-cliff", list(TABLE_VARIATIONS), "jax", ("Variation", "JAX")),
        "cpu-tables": plain_forms_table(results),
        "rows": rows_table(results),
        "cpu": cpu_table(results),
    }
    for part, text in tables.items():
        if text:
            replace_section(docs / "performance.md", part, text)
    if picture := chart(results):
        (docs / "speed.svg").write_text(picture)
    for name, result in results.items():
        if "error" in result:
            print(f"The tables lack figures of {name}, which failed.", file=sys.stderr)
