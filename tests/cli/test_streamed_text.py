"""Streamed text whose later rows are unlike its first, its cache, and patterns of shards."""

import os

import numpy as np
import pytest
from test_streaming import STREAM, assert_same_run, cache, config_of, long_lines, messy_lines, write_lines  # noqa: F401

# The column, its cells in the first shard and in the second, and further keys of `data`.
LATE = {
    "boolean labels": ("y", [""], ["yes", "no"], {}),
    "boolean feature": ("c", [""], ["yes", "no"], {}),
    "booleans after numbers": ("c", ["0", "1"], ["true", "false"], {}),
    "boolean labels after numbers": ("y", ["0", "1", "2"], ["true", "false"], {}),
    "rare word": ("y", ["0", "1"], ["0", "1"] * 10 + ["other"], {"task": "classification"}),
    "early rare word": ("y", ["0", "1"] * 10 + ["other"], ["0", "1"], {"task": "classification"}),
    "padded label": ("y", ["10", "11"], ["07", "10"], {}),
    "placeholder labels": ("y", ["0", "1"], ["-", "None", "1"], {}),
    "placeholder values": ("y", ["0.5", "1.5"], ["-", "2.5"], {}),
    "long codes": ("c", [f"{10**17}", f"{10**17 + 1}"], [f"{10**17 + 2}"], {"categorical": "c", "test": "all.csv"}),
}


@pytest.mark.parametrize("case", LATE)
def test_cells_mean_what_they_mean_in_memory(runner, case):
    column, early, late, keys = LATE[case]
    random = np.random.default_rng(0)
    columns = {name: random.random(200).astype(str).tolist() for name in "xcy"}
    columns[column] = np.resize(early, 100).tolist() + np.resize(late, 100).tolist()
    lines = [",".join(row) for row in zip(*columns.values(), strict=True)]
    for name, part in {"all": lines, "part-0": lines[:100], "part-1": lines[100:]}.items():
        write_lines(runner, f"{name}.csv", ["x,c,y", *part])
    streamed, resident = (runner.train(config_of(train, target="y", **keys)) for train in ("part-*.csv", "all.csv"))
    assert_same_run(streamed, resident)
    assert "unseen" not in runner("predict", "--model", streamed.folder, "--input", "all.csv", "--device", "cpu").stderr


def test_codes_that_are_equal_as_numbers_stay_apart_in_a_file_or_a_piece_of_only_numbers(runner):
    lines = [f"{code},{code}" for code in ("250.0", "250.00", "V58", "V45", "E11")]
    write_lines(runner, "table.csv", ["code,label", *lines * 100])
    write_lines(runner, "later.csv", ["code,label", *lines[:2] * 10])
    config = config_of("table.csv", target="label", test="later.csv") | {"model": ["Linear"]}
    for settings in ([], [STREAM]):
        run = runner.train(config, "optimizer.lr=0.2", *settings)
        assert run.summary["test"]["accuracy"] == 1
        assert np.diag(run.summary["test"]["confusion"]).tolist() == [10, 10, 0, 0, 0]
    output = runner("predict", "--model", run.folder, "--input", "later.csv", "--device", "cpu").stdout
    assert [line.split(",")[0] for line in output.splitlines()[1:3]] == ["250.0", "250.00"]


def test_a_file_of_labels_keeps_their_zeros(runner):
    np.save(runner.folder / "x.npy", np.random.default_rng(0).random((100, 2)))
    write_lines(runner, "y.csv", ["label", *["007", "010"] * 50])
    config = config_of({"inputs": "x.npy", "targets": "y.csv"})
    for run in (runner.train(config), runner.train(config, STREAM)):
        output = runner("predict", "--model", run.folder, "--input", "x.npy", "--device", "cpu").stdout
        assert output.startswith("prediction,p_007,p_010\n")


@pytest.mark.parametrize("values", [50, 150_000], ids=["few", "too many for a dictionary"])
def test_a_stray_word_that_no_sample_holds_is_refused_with_its_line(runner, values):
    lines = ["x,y"] + [f"{i % values}.5,{i % values}.25" for i in range(150_000)]
    config = runner.write("config.yaml", config_of("table.csv", target="y", chunk_rows=96))
    for row, message in {"yes,1": "Column 'x' holds", "1,oops": "Column 'y' holds 'oops'"}.items():
        write_lines(runner, "table.csv", [*lines[:140_001], row, *lines[140_002:]])
        assert f"table.csv:140002: {message}" in runner.error("check", "--config", config)
    write_lines(runner, "table.csv", [*lines, "1,-"])
    assert sum(runner.json("check", "--config", config)["rows"].values()) == 150_000


def test_resuming_looks_at_the_cells_and_not_at_how_they_are_stored(runner):
    """Only the larger budget has room for the names."""
    lines = long_lines()
    write_lines(runner, "table.csv", lines)
    config = config_of("table.csv", target="y", memory="10MB") | {"model": ["Linear"]}
    runner.train(config, "train.batch_size=4096", out="run")
    settings = ["train.batch_size=4096", "train.epochs=3", "data.memory=1GB"]
    resumed = runner.train(config, *settings, out="run", resume=True)
    assert "Converting" in resumed.stderr
    assert "Resuming after step" in resumed.stderr
    write_lines(runner, "table.csv", [line.replace(",a,", ",c,") for line in lines])
    assert "hold other values" in runner.error(*runner.training(config, *settings, out="run"), "--resume")


def test_the_cache_is_not_trusted_for_its_size_or_the_time_of_its_file(runner):
    write_lines(runner, "table.csv", messy_lines(900))
    config = config_of("table.csv", target="amount", chunk_rows=96)
    first = runner.train(config)
    (table,) = runner.folder.glob("cache/data/*.table")
    with table.open("r+b") as file:
        file.seek(1000)
        file.write(bytes(1000))
    assert runner.train(config).model_bytes == first.model_bytes

    path = runner.folder / "table.csv"
    before = path.stat()
    path.write_text(path.read_text().replace("Oslo", "Bern"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b"Bern" in runner.train(config).model_bytes


def test_patterns_take_their_folder_as_written_and_warn_of_a_file_named_twice(runner):
    (runner.folder / "run[1]").mkdir()
    for name in ("rows-0", "rows-test"):
        write_lines(runner, f"run[1]/{name}.csv", messy_lines(900))
    config = runner.write("run[1]/config.yaml", config_of("rows-*.csv", target="amount"))
    assert "Warning" not in runner("check", "--config", config).stderr
    overlap = runner("check", "--config", config, "--set=data.test=run[1]/rows-test.csv")
    assert "rows-test.csv is in both data.train and data.test" in overlap.stderr
    twice = runner("check", "--config", config, '--set=data.train=["run[1]/rows-0.csv", "run[1]/rows-*"]')
    assert "rows-0.csv is in data.train more than once" in twice.stderr
