"""Files that NumPy and Python's csv module write are read as they were meant."""

import csv
import io
import itertools

import numpy as np
import pytest
import samples


def kept(runner, file, *columns):
    """These columns of the file, as `predict` passes them through."""
    flags = [f"--keep={column}" for column in columns]
    output = runner("predict", "--model=run", "--device=cpu", "--verbatim", "--input", file, *flags, text=False).stdout
    return [row[: len(columns)] for row in csv.reader(io.StringIO(output.decode(), newline=""))][1:]


@pytest.fixture(autouse=True)
def model(runner):
    runner.train(samples.regression(runner)[0], "train.epochs=1", out="run")


def test_arrays_of_every_type_order_and_version(runner):
    types = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
    versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
    for name, ends, order in itertools.product(types, "<>", "CF"):
        values = np.arange(15).reshape(5, 3) * 7.25 - (0 if name[0] in "?u" else 40)
        array = values.astype(ends + name, order=order)
        with (runner.folder / "a.npy").open("wb") as file:
            np.lib.format.write_array(file, array, next(versions))
        np.testing.assert_array_equal(
            np.array(kept(runner, "a.npy", 0, 1, 2), float), array, err_msg=ends + name + order
        )
    for save in (np.savez, np.savez_compressed):
        save(runner.folder / "a.npz", other=np.arange(2), x=values)
        np.testing.assert_array_equal(np.array(kept(runner, "a.npz:x", 0, 1, 2), float), values)


def test_text_in_every_dialect(runner):
    notes = ["plain", "a, b; c", 'say "hi"', "two\nlines", '"\n"', "Zürich ʤ", '{"k": [1, 2]}', "tab\tand|bar"]
    for delimiter, quoting, ending in itertools.product(",;\t|", (csv.QUOTE_MINIMAL, csv.QUOTE_ALL), ("\n", "\r\n")):
        with (runner.folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=ending)
            writer.writerows([["a", "note", "b", "c"], *([i, note, 0.5, -i] for i, note in enumerate(notes))])
        assert kept(runner, "t.csv", "note") == [[note] for note in notes], (delimiter, quoting, ending)
