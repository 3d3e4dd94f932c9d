"""Make the inputs that each fuzz target starts from: seeds.py RUNNER FOLDER."""

import contextlib
import gzip
import io
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import safetensors.numpy
import yaml

SAMPLES = Path(__file__).resolve().parent / "samples"
CONFIGS = SAMPLES.parents[2] / "configs"
READINGS = yaml.safe_load((SAMPLES / "readings.yaml").read_text())
STREAMED = 64


def train(runner, config, *settings):
    """The model of a run, and each checkpoint that was seen while it ran."""
    checkpoints = {}
    with tempfile.TemporaryDirectory() as folder:
        command = [runner, "--config", config, "--device", "cpu", "--out", folder, "--quiet"]
        process = subprocess.Popen(command + [f"--set={setting}" for setting in settings], stdout=subprocess.DEVNULL)
        is_running = True
        while is_running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.002)
                is_running = False
            with contextlib.suppress(FileNotFoundError):
                checkpoints[Path(folder, "checkpoint.safetensors").read_bytes()] = None
        assert process.returncode == 0, config
        return Path(folder, "model.safetensors").read_bytes(), list(checkpoints)


def cache(runner):
    with tempfile.TemporaryDirectory() as folder:
        command = [runner, "check", "--config", SAMPLES / "streamed.yaml", "--device", "cpu", "--quiet"]
        subprocess.run(command, env=os.environ | {"LAMINA_CACHE": folder}, stdout=subprocess.DEVNULL, check=True)
        (table,) = Path(folder).rglob("*.table")
        return table.read_bytes()


def with_each_reading(files):
    return [
        content + bytes([reading]) for content in files for reading in [*range(len(READINGS)), STREAMED, STREAMED + 4]
    ]


def texts():
    table = (SAMPLES / "table.csv").read_text()
    european = re.sub(r"2024-(\d\d)-(\d\d)", r"\2/\1/2024", table.replace(",", ";").replace(".", ","))
    tables = [
        table,
        "A title\r\n" + european.replace("\n", "\r\n"),
        table.replace(",", "\t").replace("\ta\t", "T08:30:00+01:00\ta\t").replace("\tb\t", " 9:15:01.5\tb\t"),
        re.sub(r"2024-02-2(\d)", r"202\1-03", table).replace("red", '"r,""e""\nd"').replace("blue", "blå"),
        "# A comment\n" + "".join(f"{1700 + i}  {i * i}e-2   NA {i % 3} {i}%  $1,{i:03}\n" for i in range(12)),
        "".join(f"{i % 2 * 2 - 1} qid:{i} 1:{i}.5 {2 + i % 3}:-1e{i % 4} 7:1 # note\n" for i in range(12)),
        "".join(f"{i % 3},{3 + i % 2} 1:{i}.5 {1_000_000 + i % 3}:2\n" for i in range(12)),
        'Price,a,b\nTicker,"x\\"",y\nid,,\n' + "".join(f"0{i},{i * i},{i % 2}\n" for i in range(12)) + "\nSource: us\n",
    ]
    files = [text.encode() for text in tables]
    return with_each_reading([*files, table.encode("utf-16"), tables[3].encode("cp1252"), b"\xef\xbb\xbf" + files[0]])


def json_files():
    rows = [{"day": f"2024-02-{i + 1:02}", "c": "ab"[i % 2], "in": {"x": i / 4}, "y": i % 3} for i in range(12)]
    lines = [json.dumps(row) for row in [*rows, {"y": float("nan"), "list": [1, {}]}]]
    return with_each_reading(["\n".join(lines).encode(), json.dumps(rows, indent=1).encode()])


def arff_files():
    header = "% c\n@relation r\n@attribute d date 'dd/MM/yyyy'\n@attribute 'c c' {a,'b\\'s'}\n@attribute s string\n"
    header += "@attribute x real\n@attribute y integer\n@data\n"
    dense = "".join(f"{i + 1}/02/2024,a,'t {i % 2}',{i / 4 or '?'},{i % 3}\n" for i in range(12))
    return with_each_reading([(header + dense + "{1 'b\\'s', 4 1}\n").encode()])


def workbooks():
    """The parts that `try_workbook` packs."""

    def links(**parts):
        return "<a>" + "".join(f'<Relationship Id="{p}" Type="x/{t}" Target="{p}"/>' for t, p in parts.items()) + "</a>"

    cells = '<c s="1"><v>4500{0}.5</v></c><c t="s"><v>{1}</v></c><c t="b"><v>{1}</v></c><c r="D1"><f/><v>{0}</v></c>'
    header = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in "dcby")
    rows = "".join(f'<row r="{i + 3}">{cells.format(i, i % 2)}</row>' for i in range(8))
    merged = '<row><c><v>1</v></c><c t="str"><v>1,250</v></c></row><row><c><v>2</v></c></row><mergeCell ref="B11:B12"/>'
    parts = [
        links(officeDocument="book"),
        links(worksheet="sheet", styles="styles", sharedStrings="strings"),
        '<a><workbookPr date1904="0"/><sheet name="s" r:id="sheet"/></a>',
        '<a><numFmts><numFmt numFmtId="9" formatCode="[Red]d\\-m"/></numFmts>'
        '<cellXfs><xf/><xf numFmtId="9"/></cellXfs></a>',
        "<a><si><t>a_x000D_</t></si><si><r><t>b</t></r><rPh><t>c</t></rPh></si></a>",
        f"<a><row>{header}</row>{rows}{merged}</a>",
    ]
    return ["\0".join(parts).encode()]


def saved(save, *arguments, **arrays):
    file = io.BytesIO()
    save(file, *arguments, **arrays)
    return file.getvalue()


def arrays():
    numbers = np.arange(24).reshape(8, 3) % 7
    files = [saved(np.save, numbers.astype(kind)) for kind in ("<f4", ">f8", "<f2", "u1", ">i2", "<i8", "?")]
    files += [saved(np.save, np.asfortranarray(numbers.reshape(6, 2, 2))), saved(np.save, np.array(list("abab")))]
    for code, kind in ((8, "u1"), (11, ">i2"), (13, ">f4")):
        files.append(struct.pack(">4B2I", 0, 0, code, 2, 8, 3) + numbers.astype(kind).tobytes())
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("table.csv", "a,b\n1,2\n3,5\n4,4\n")
    files += [saved(np.savez, x=numbers), saved(np.savez_compressed, x=numbers, y=numbers[:, 0]), archive.getvalue()]
    files += [gzip.compress(files[0], 0), gzip.compress(files[9][:9]) + gzip.compress(files[9][9:])]
    return [content + bytes([reading]) for content in files for reading in (0, len(READINGS) - 1, STREAMED)]


def pfile(counts, features, labels):
    """With one zero in place of the header's padding."""
    header = f"-pfile_header version 0 size 32768\n-num_sentences {len(counts)}\n-num_frames {sum(counts)}\n"
    header += f"-num_features {features}\n-num_labels {labels}\n-end\n\0"
    rows = [
        struct.pack(f">2I{features}f{labels}I", sentence, frame, *np.sin(np.arange(features) + frame), *[0] * labels)
        for sentence, count in enumerate(counts)
        for frame in range(count)
    ]
    return header.encode() + b"".join(rows) + np.cumsum([0, *counts]).astype(">u4").tobytes()


def seeds(runner):
    configs = [path for path in sorted(SAMPLES.glob("*.yaml")) if path.stem not in ("readings", "streamed")]
    runs = {config.stem: train(runner, config) for config in configs}
    weights = {"hidden.weight": np.ones((2, 15), "f2"), "hidden.bias": np.ones(2, "f4"), "steps": np.ones(1, "i8")}
    return {
        "config": [path.read_bytes() for path in [*sorted(SAMPLES.glob("*.yaml")), *sorted(CONFIGS.rglob("*.yaml"))]],
        "model": [model for model, _ in runs.values()] + [safetensors.numpy.save(weights)],
        "checkpoint": runs["sweep"][1] + train(runner, SAMPLES / "single.yaml", "train.epochs=2")[1],
        "text": texts(),
        "arrays": arrays(),
        "json": json_files(),
        "arff": arff_files(),
        "workbook": workbooks(),
        "pfile": [pfile([3, 2, 4], 3, 1), pfile([2] * 12, 1, 0)],
        "cache": [cache(runner)],
    }


if __name__ == "__main__":
    for target, inputs in seeds(sys.argv[1]).items():
        folder = Path(sys.argv[2], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(content)
