"""One table as pandas, Polars, pyarrow, openpyxl, XlsxWriter and LibreOffice write it."""

import datetime
import decimal
import resource
import shutil
import subprocess
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from support import BUILD
from test_streaming import assert_same_run, cache, config_of  # noqa: F401

ROWS = 120
needs_arrow = pytest.mark.skipif(not (BUILD / "core/table/arrow/arrow.so").exists(), reason="built without Arrow")


def make_frame():
    random = np.random.default_rng(0)
    size = random.normal(size=ROWS).round(4)
    return pd.DataFrame(
        {
            "size": np.where(np.arange(ROWS) % 17 == 3, np.nan, size),
            "rooms": random.integers(1, 9, ROWS),
            "town": random.choice(["Łódź", 'the "old" one', "Rome, Italy"], ROWS),
            "member": random.random(ROWS) < 0.5,
            "when": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 20_000, ROWS) * 3607, unit="s"),
            "price": (3 * size + random.normal(size=ROWS)).round(3),
        }
    )


def write_arff(frame, path):
    types = ["numeric", "integer", "string", "{True,False}", "date 'yyyy-MM-dd HH:mm:ss'", "real"]
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(frame, types, strict=False))
    rows = [",".join("?" if pd.isna(cell) else f"'{cell}'" for cell in row) for row in frame.itertuples(index=False)]
    path.write_text(f"@relation homes\n{header}@data\n" + "\n".join(rows))


def write_dressed_workbook(frame, path):
    """After a hidden sheet, under a title, off the first column, and with a note and a Mac's dates."""
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    book.active.append(["old", 1])
    book.active.sheet_state = "hidden"
    sheet = book.active = book.create_sheet("Homes 2024")
    sheet["B1"] = "Homes sold"
    for row, cells in enumerate([list(frame), *frame.itertuples(index=False)], start=3):
        for column, cell in enumerate(cells, start=2):
            sheet.cell(row, column, None if pd.isna(cell) else cell)
        sheet.cell(row, 3).number_format = '0 "rooms";[Red]0'
    sheet["B3"] = CellRichText("si", TextBlock(InlineFont(b=True), "ze"))
    sheet.cell(len(frame) + 5, 2, "Source: the registry")
    book.save(path)


def write_with_libreoffice(frame, path):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    frame.to_excel(source := path.with_name("office.xlsx"), index=False, engine="openpyxl")
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", source], cwd=path.parent
    )
    (path.parent / "saved" / source.name).rename(path)


def write_stream(frame, path):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table, max_chunksize=7)


ARROW_WRITERS = {
    "pandas parquet": lambda frame, path: frame.astype({"town": "category"}).to_parquet(path, row_group_size=50),
    "polars parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "pandas feather": lambda frame, path: frame.to_feather(path),
    "polars ipc": lambda frame, path: pl.from_pandas(frame).write_ipc(path, compression="zstd"),
    "arrow stream": write_stream,
}
OTHER_WRITERS = {
    "pandas csv": lambda frame, path: frame.to_csv(path, index=False),
    "polars csv": lambda frame, path: pl.from_pandas(frame).write_csv(path),
    "pandas workbook": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "polars workbook": lambda frame, path: pl.from_pandas(frame).write_excel(path),
    "dressed workbook": write_dressed_workbook,
    "libreoffice workbook": write_with_libreoffice,
    "pandas lines": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "pandas list": lambda frame, path: frame.to_json(path, orient="records", indent=2, date_format="iso"),
    "polars lines": lambda frame, path: pl.from_pandas(frame).write_ndjson(path),
    "arff": write_arff,
}
EVERY_WRITER = [
    *(pytest.param(write, id=name, marks=needs_arrow) for name, write in ARROW_WRITERS.items()),
    *(pytest.param(write, id=name) for name, write in OTHER_WRITERS.items()),
]


def saved(runner, write, frame, name="table.xlsx"):
    """The name suits the writers that mind it. Lamina goes by the content."""
    write(frame, runner.folder / name)
    return runner.folder / name


def train_on_csv(runner):
    return runner.train(config_of(saved(runner, OTHER_WRITERS["pandas csv"], make_frame(), "t.csv"), target="price"))


def check_error(runner, train, **data):
    return runner.error("check", "--config", runner.write("c.yaml", {"data": {"train": train, "target": "y"} | data}))


@pytest.mark.parametrize("write", EVERY_WRITER)
def test_each_format_gives_the_model_of_the_csv_and_a_prediction_for_each_row(runner, write):
    expected = train_on_csv(runner)
    run = runner.train(config_of(saved(runner, write, make_frame()), target="price"))
    assert {name: w.tolist() for name, w in run.weights.items()} == {n: w.tolist() for n, w in expected.weights.items()}

    gapped = make_frame().astype({"rooms": "Int64", "member": "boolean"}).head(6)
    gapped.iloc[[0, 3]] = None
    whole = runner.json("predict", "--model", expected.folder, "--input", "t.csv")["columns"]["prediction"]
    arguments = ["--model", expected.folder, "--input", saved(runner, write, gapped), "--keep", "when"]
    columns = runner.json("predict", *arguments)["columns"]
    assert len(columns["prediction"]) == 6
    assert [columns["prediction"][i] for i in (1, 2, 4, 5)] == pytest.approx([whole[i] for i in (1, 2, 4, 5)])
    assert pd.Timestamp(columns["when"][1]) == gapped["when"][1]


@needs_arrow
@pytest.mark.parametrize("name", ARROW_WRITERS)
def test_arrow_formats_are_streamed_and_sharded(runner, name):
    frame = make_frame()
    for part, rows in enumerate([frame[:70], frame[70:]]):
        saved(runner, ARROW_WRITERS[name], rows.reset_index(drop=True), f"part-{part}")
    assert_same_run(runner.train(config_of("part-*", target="price")), train_on_csv(runner))


@needs_arrow
def test_predictions_are_written_as_parquet_in_pieces(runner):
    run = runner.train(config_of(saved(runner, ARROW_WRITERS["pandas parquet"], make_frame()), target="town"))
    pd.concat([make_frame()] * 400).to_parquet(runner.folder / "many")
    for name in ["out.csv", "out.parquet"]:
        runner(
            "predict", "--model", run.folder, "--input=many", "--keep=size", "--set=data.memory=1MB", "--output", name
        )
    assert pq.ParquetFile(runner.folder / "out.parquet").num_row_groups > 1
    written = pd.read_parquet(runner.folder / "out.parquet")
    assert len(written) == 400 * ROWS
    pd.testing.assert_frame_equal(written, pd.read_csv(runner.folder / "out.csv", float_precision="round_trip"))


@needs_arrow
def test_kept_columns_keep_their_types_in_parquet(runner):
    run = runner.train(config_of(saved(runner, ARROW_WRITERS["pandas parquet"], make_frame()), target="town"))
    noon = datetime.datetime(2024, 1, 1, 12, 0, 1, 250001)
    kept = {
        "id": pa.array([2**63 + 1, None, 10**15], pa.uint64()),
        "small": pa.array([-3, 0, 100000], pa.int32()),
        "flag": pa.array([True, False, None]),
        "day": pa.array([datetime.date(1969, 12, 31), None, datetime.date(2024, 2, 29)]),
        "time": pa.array([noon, datetime.datetime(2024, 1, 1), datetime.datetime(9999, 12, 31, 23, 59, 59)]),
        "zoned": pa.array([noon, None, noon], pa.timestamp("ns", "Europe/Oslo")),
        "code": pa.array(["007", None, "8"]),
    }
    table = pa.Table.from_pandas(make_frame().head(3))
    for name, column in kept.items():
        table = table.append_column(name, column)
    pq.write_table(table, runner.folder / "new.parquet")
    keep = [f"--keep={name}" for name in kept]
    runner("predict", "--model", run.folder, "--input=new.parquet", *keep, "--output=out.parquet")
    assert pq.read_table(runner.folder / "out.parquet").select(list(kept)) == pa.table(kept)


@needs_arrow
def test_arrow_types_mean_what_their_text_does(runner):
    noon = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    columns = {
        "money": [decimal.Decimal(i) / 4 for i in range(30)],
        "zoned": [noon + datetime.timedelta(hours=i * i) for i in range(30)],
        "day": [datetime.date(1969, 12, 1 + i) for i in range(30)],
        "small": np.arange(30, dtype=np.int8) % 7,
        "half": np.arange(30, dtype=np.float16) / 8,
        "y": [10**17 + i % 3 for i in range(30)],
    }
    pq.write_table(pa.table(columns), runner.folder / "t.parquet")
    pd.DataFrame(columns).to_csv(runner.folder / "t.csv", index=False)
    typed, text = (runner.train(config_of(name, target="y")) for name in ["t.parquet", "t.csv"])
    assert typed.weights["3.weight"].tolist() == text.weights["3.weight"].tolist()
    assert len(typed.weights["3.bias"]) == 3


@needs_arrow
@pytest.mark.parametrize("reading", [{}, {"chunk_rows": 8}], ids=["in memory", "streamed"])
def test_a_type_that_cannot_be_used_is_named_with_its_column(runner, reading):
    table = pa.table({"x": np.arange(20) / 4, "tags": [[i] for i in range(20)], "y": np.arange(20) % 2})
    pq.write_table(table, runner.folder / "t.parquet")
    assert "Column 'tags' holds lists" in check_error(runner, "t.parquet", **reading)
    runner.train(config_of("t.parquet", target="y", ignore="tags", **reading))


@needs_arrow
@pytest.mark.parametrize("name", ARROW_WRITERS)
def test_a_file_that_is_cut_short_is_named(runner, name):
    content = saved(runner, ARROW_WRITERS[name], make_frame()).read_bytes()
    message = check_error(runner, runner.write("cut", content[: len(content) // 2 + 3]))
    assert "cut: This" in message and "damaged or cut short" in message


@needs_arrow
def test_a_csv_run_loads_nothing_of_arrow(runner):
    def loaded(path):
        config = runner.write("c.yaml", config_of(path, target="price"))
        return runner("check", "--config", config, env={"LD_DEBUG": "files"}).stderr

    assert "libarrow" in loaded(saved(runner, ARROW_WRITERS["pandas parquet"], make_frame()))
    assert "libarrow" not in loaded(saved(runner, OTHER_WRITERS["pandas csv"], make_frame()))


@pytest.mark.parametrize("name", ["pandas csv", "pandas lines", "pandas workbook"])
def test_a_dash_is_standard_input(runner, name):
    expected, path = train_on_csv(runner), saved(runner, OTHER_WRITERS[name], make_frame())

    def piped():
        return subprocess.Popen(["cat", path], stdout=subprocess.PIPE).stdout

    assert runner.train(config_of("-", target="price"), stdin=piped()).summary["test"] == expected.summary["test"]
    predict = ["predict", "--model", expected.folder, "--input"]
    assert runner(*predict, "-", stdin=piped()).stdout == runner(*predict, "t.csv").stdout


def test_a_sheet_is_named_after_a_colon(runner):
    with pd.ExcelWriter(runner.folder / "book.xlsx") as book:
        pd.DataFrame({"About": ["The price is in euros"]}).to_excel(book, sheet_name="Read me")
        for name, rows in [("Old", 30), ("New data", 50)]:
            make_frame().head(rows).to_excel(book, sheet_name=name)
    run = runner.train(config_of("book.xlsx", target="price", test="book.xlsx:new data", validation=0))
    assert run.summary["rows"] == {"train": 30, "validation": 0, "test": 50}
    assert "Read the sheet 'Old', of 'Read me', 'Old', 'New data'" in run.stderr
    assert "no sheet 'Other'. Its sheets are 'Read me', 'Old'" in check_error(runner, "book.xlsx:Other")


@pytest.mark.parametrize(
    ("place", "cell", "cause"),
    [
        ("A9", "=A8+1", "Cell A9 holds a formula that was never calculated"),
        ("A9", "#DIV/0!", "book.xlsx:9: Column 'x' holds '#DIV/0!'"),
        ("A9", "1,75", "Mend the cell, or set data.decimal to ','"),
        ("XFD1048576", 1, "Cell XFD1048576 takes the sheet past the limit"),
    ],
)
def test_a_workbook_names_the_cell_that_fails(runner, place, cell, cause):
    book = openpyxl.Workbook()
    for row in [["x", "y"], *([i / 4, i % 2] for i in range(30))]:
        book.active.append(row)
    book.active["C1"] = book.active["C4"] = "three\nlines of\ntext"
    book.active[place] = cell
    book.save(runner.folder / "book.xlsx")
    assert cause in check_error(runner, "book.xlsx")


def test_a_cell_is_what_its_format_shows(runner):
    book = xlsxwriter.Workbook(runner.folder / "book.xlsx")
    sheet = book.add_worksheet()
    # 71 is the standard's own number for a Thai date.
    formats = {"code": "00000", "thai": 71, "salary": "#,##0 USD", "y": "General"}
    for column, (name, shown) in enumerate(formats.items()):
        values = [[1001, 2134, 90210][i % 3] if name == "code" else 45292 + i * i for i in range(30)]
        sheet.write_column(0, column, [name, *values], book.add_format({"num_format": shown}))
    book.close()
    run = runner.train({"data": {"train": "book.xlsx", "target": "y"}, "train": {"epochs": 1}})
    assert run.config["data"]["categorical"] == ["code"]
    kept = runner("predict", "--model", run.folder, "--input=book.xlsx", "--keep=code", "--keep=thai", "--keep=salary")
    assert kept.stdout.splitlines()[2].startswith("02134,2024-01-02,45293,")


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_merged_cell_counts_for_each_of_its_rows(runner, engine):
    frame = make_frame().sort_values(["town", "member"]).set_index(["town", "member", "when"])
    frame.to_csv(runner.folder / "t.csv")
    frame.to_excel(runner.folder / "book.xlsx", engine=engine, merge_cells=True)
    text, book = (runner.train(config_of(path, target="price")) for path in ["t.csv", "book.xlsx"])
    assert book.weights["0.weight"].tolist() == text.weights["0.weight"].tolist()


def test_a_comma_in_a_workbooks_text_is_not_taken_for_thousands_silently(runner):
    def check(cells, **data):
        pd.DataFrame({"x": cells * 10, "y": np.arange(20) / 8}).to_excel(runner.folder / "book.xlsx", index=False)
        config = runner.write("c.yaml", {"data": {"train": "book.xlsx", "target": "y"} | data})
        return runner("check", "--config", config)

    assert "Cell A2 holds the text '1,250', which is read as 1250" in check(["1,250", "2,500"]).stderr
    assert "Warning" not in check(["1,250", "2,500.5"]).stderr
    told = check(["1,250", "2,500"], decimal=",")
    assert "1.25 to 2.5" in told.stdout and "Warning" not in told.stderr


@needs_arrow
def test_a_partitioned_table_names_the_column_that_its_files_lack(runner):
    make_frame().to_parquet(runner.folder / "homes", partition_cols=["rooms"])
    assert "homes/*.parquet'" in check_error(runner, "homes")
    assert "To train on 'rooms', save it" in runner.train(config_of("homes/*/*.parquet", target="price")).stderr
    assert "save it" not in runner.train(config_of("homes/rooms=3/*.parquet", target="price")).stderr


@needs_arrow
def test_a_type_that_arrow_lacks_is_no_damage(runner):
    pl.DataFrame({"y": pl.Series([1, 2], dtype=pl.Int128)}).write_ipc(runner.folder / "t.arrow")
    assert "has a type or a feature that Apache Arrow cannot read" in check_error(runner, "t.arrow")


def test_json_past_its_limit_is_refused_before_its_gaps_take_memory(runner):
    runner.write("t.jsonl", "".join(f'{{"y": 1, "key{i}": 1}}\n' for i in range(30_000)))
    config = runner.write("c.yaml", {"data": {"train": "t.jsonl", "target": "y"}})
    message = runner.error(
        "check", "--config", config, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    )
    assert "keys are past the limit of 500000000" in message


def test_a_workbook_may_declare_no_entities(runner):
    with zipfile.ZipFile(runner.folder / "book.xlsx", "w") as book:
        book.writestr("[Content_Types].xml", "")
        book.writestr("_rels/.rels", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    assert "declares a document type" in check_error(runner, "book.xlsx")
