#!/usr/bin/env python3
"""Scores each `effort` on a folder of real tables, and draws docs/quality.svg and the table of docs/defaults.md.

FOLDER has a NAME.csv.gz for each row of its tables.tsv, whose columns are name, task, target and categorical. Scores
go into benchmarks/quality.jsonl, beside those of the peers. Without FOLDER, it only writes the docs.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import ROOT, add_runner_option, markdown_table, replace_section, svg

REFERENCE = "CatBoost"
Score = dict[str, Any]


def measure(about: dict[str, str], effort: str, options: argparse.Namespace) -> Score:
    """One whole process with a cold kernel cache. A fifth of the rows are kept from it, and scored."""
    import pandas as pd
    from sklearn.model_selection import train_test_split

    table = pd.read_csv(options.folder / f"{about['name']}.csv.gz", low_memory=False)
    classifies = about["task"] != "regression"
    strata = table[about["target"]] if classifies else None
    train, test = train_test_split(table, test_size=0.2, random_state=options.seed, stratify=strata)
    data = {"train": "train.csv", "target": about["target"], "task": "classification" if classifies else "regression"}
    coded = {"categorical": about["categorical"].split(",")} if about["categorical"] else {}
    with tempfile.TemporaryDirectory() as scratch:
        train.to_csv(Path(scratch, "train.csv"), index=False)
        test.to_csv(Path(scratch, "test.csv"), index=False)
        Path(scratch, "config.yaml").write_text(json.dumps({"effort": effort, "data": data | coded}))
        caches = {"LAMINA_CACHE": f"{scratch}/kernels", "CUDA_CACHE_PATH": f"{scratch}/driver"}

        def runner(*words: str) -> Any:
            command = [options.runner, *words, "--json", "--quiet"]
            return json.loads(subprocess.check_output(command, cwd=scratch, env=os.environ | caches))

        start = time.perf_counter()
        runner("--config", "config.yaml", "--out", "run", "--device", options.device)
        seconds = round(time.perf_counter() - start, 2)
        metrics = runner("evaluate", "--model", "run", "--input", "test.csv", "--device", "cpu")
    error = float(f"{metrics['log_loss' if classifies else 'rmse']:.6g}")
    return {"table": about["name"], "seed": options.seed, "method": effort, "error": error, "seconds": seconds}


def ratios_of(scores: list[Score]) -> dict[str, dict[str, float]]:
    """By method and table, the error over the reference's on the first split. The best method comes first."""
    first = [score for score in scores if score["seed"] == 0]
    reference = {score["table"]: score["error"] for score in first if score["method"] == REFERENCE}
    ratios: dict[str, dict[str, float]] = {}
    for score in first:
        ratios.setdefault(score["method"], {})[score["table"]] = score["error"] / reference[score["table"]]
    # A mean over only some of the tables could not be compared with the others.
    ratios = {method: own for method, own in ratios.items() if len(own) == len(reference)}
    return dict(sorted(ratios.items(), key=lambda item: statistics.geometric_mean(item[1].values())))


def label_of(method: str) -> str:
    return f"Lamina, {method}" if method.islower() else method


def ratio_table(ratios: dict[str, dict[str, float]]) -> str:
    methods = [method for method in ratios if method != REFERENCE]
    rows = [[name, *(f"{ratios[method][name]:.2f}" for method in methods)] for name in sorted(ratios[REFERENCE])]
    rows.append(["**Geometric mean**", *(f"**{statistics.geometric_mean(ratios[m].values()):.3f}**" for m in methods)])
    rows.append(["Wins", *(str(sum(ratio < 1 for ratio in ratios[method].values())) for method in methods)])
    return markdown_table(["Table", *map(label_of, methods)], rows)


def chart(ratios: dict[str, dict[str, float]]) -> str:
    """A row for each method, with a dot for each table and a bar at their geometric mean."""
    top, pitch = 76, 32
    bottom = top + pitch * len(ratios)

    def place(ratio: float) -> float:
        return 450 + 195 * math.log2(ratio)

    shapes = ['<text x="16" y="28" font-size="16" font-weight="bold">Test error over that of CatBoost</text>']
    count = len(ratios[REFERENCE])
    shapes.append(
        f'<text x="16" y="48">Each dot is one of {count} real tables, and the bar their mean. Left is better.</text>'
    )
    for tick in (0.5, 0.7, 1, 1.4, 2):
        colour = "#57606a" if tick == 1 else "#d8dee4"
        shapes.append(f'<path d="M{place(tick):.0f} {top - 10}V{bottom - 10}" stroke="{colour}"/>')
        shapes.append(f'<text x="{place(tick):.0f}" y="{bottom + 8}" text-anchor="middle">{tick}</text>')
    for row, (method, own) in enumerate(ratios.items()):
        y, mean = top + pitch * row + 6, statistics.geometric_mean(own.values())
        colour = "#0969da" if method.islower() else "#6e7781"
        shapes.append(f'<text x="16" y="{y + 5}" font-weight="bold">{label_of(method)}</text>')
        shapes += [f'<circle cx="{place(r):.1f}" cy="{y}" r="4" fill="{colour}" opacity=".45"/>' for r in own.values()]
        shapes.append(f'<path d="M{place(mean):.1f} {y - 11}v22" stroke="{colour}" stroke-width="4"/>')
        shapes.append(
            f'<text x="744" y="{y + 5}" font-size="16" font-weight="bold" text-anchor="end">{mean:.2f}</text>'
        )
    return svg(bottom + 22, shapes)


def write_docs(scores: list[Score]) -> None:
    ratios = ratios_of(scores)
    (ROOT / "docs/quality.svg").write_text(chart(ratios))
    replace_section(ROOT / "docs/defaults.md", "quality", ratio_table(ratios) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER")
    parser.add_argument("--efforts", nargs="+", choices=("quick", "normal", "best"), default=["normal", "best"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.add_argument("--jobs", type=int, default=1, help="tables at a time; above 1 the seconds mean little")
    parser.add_argument("--scores", type=Path, default=ROOT / "benchmarks/quality.jsonl")
    add_runner_option(parser)
    options = parser.parse_args()

    known = [json.loads(line) for line in options.scores.read_text().splitlines()]
    scores = {(score["method"], score["seed"], score["table"]): score for score in known}
    if options.folder:
        header, *lines = (line.split("\t") for line in (options.folder / "tables.tsv").read_text().splitlines())
        runs = [(dict(zip(header, line, strict=True)), effort) for effort in options.efforts for line in lines]
        with ThreadPoolExecutor(options.jobs) as pool:
            for score in pool.map(lambda run: measure(run[0], run[1], options), runs):
                print(json.dumps(score), flush=True)
                scores[score["method"], score["seed"], score["table"]] = score
                options.scores.write_text("".join(json.dumps(scores[key]) + "\n" for key in sorted(scores)))
    write_docs(list(scores.values()))


if __name__ == "__main__":
    main()
