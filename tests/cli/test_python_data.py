"""Every kind of frame and array, through `lamina.train` and its model."""

import datetime
import decimal
import io
import json
import pickle

import lamina
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from support import ROOT

pytestmark = pytest.mark.filterwarnings("error::lamina.LaminaWarning")

ROWS = 120
CONFIG = {
    "data": {"target": "y"},
    "model": [{"type": "Linear", "units": 8}, "ReLU", "Linear"],
    "train": {"epochs": 2, "precision": "fp64"},
}


def train(data, config=CONFIG, **options):
    return lamina.train(config, train=data, device="cpu", n_jobs=1, **options)


def saved(model, folder):
    model.save(folder / "saved.safetensors")
    return (folder / "saved.safetensors").read_bytes()


@pytest.fixture
def frame():
    random = np.random.default_rng(0)

    def gappy(values, dtype):
        return pd.Series(values, dtype=dtype).mask(random.random(ROWS) < 0.1)

    hours = pd.to_timedelta(random.integers(0, 9000, ROWS), unit="h")
    columns = {
        "size": random.normal(size=ROWS),
        "rooms": random.integers(1, 6, ROWS).astype(np.int8),
        "floor": gappy(random.integers(0, 9, ROWS), "Int64"),
        "share": gappy(random.random(ROWS), "Float64"),
        "lift": random.random(ROWS) < 0.5,
        "garden": gappy(random.random(ROWS) < 0.5, "boolean"),
        "town": gappy(random.choice(["Åre", "Elm, North", "東京"], ROWS), "category"),
        "agent": gappy(random.choice(["Ann", 'Bo "B"'], ROWS), "string"),
        "style": gappy(random.choice(["old", "new"], ROWS), object),
        "listed": pd.Series(pd.Timestamp("2023-01-01", tz="Europe/Oslo") + hours),
        "built": gappy(pd.Timestamp("1960-01-01") + 24 * hours, "datetime64[ns]"),
        "y": random.normal(size=ROWS),
    }
    return pd.DataFrame(columns).set_axis([f"row {i}" for i in range(ROWS)])


FORMS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "pandas on Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "Polars": pl.from_pandas,
    "Arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "batches": lambda frame: pa.Table.from_pandas(frame, preserve_index=False).to_reader(50),
    "dict": lambda frame: {name: column.tolist() for name, column in frame.items()},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_gives_the_model_of_its_csv_bit_for_bit(runner, frame, form):
    frame.to_csv(runner.folder / "frame.csv", index=False)
    run = runner.train(CONFIG | {"data": {"train": "frame.csv", "target": "y"}})
    model = train(FORMS[form](frame))
    assert model.inputs == list(frame.columns[:-1])
    assert saved(model, runner.folder) == run.model_bytes
    assert model.summary["validation"] == run.summary["validation"]


def test_a_model_from_either_side_predicts_the_same_on_the_other(runner, frame):
    frame["y"] = np.where(frame["y"] > 0, 10, 9)
    table = runner.folder / "frame.csv"
    frame.to_csv(table, index=False)
    run = runner.train({"data": {"train": table, "target": "y"}, "train": {"epochs": 2}})
    own = train(frame, {"data": {"target": "y"}, "train": {"epochs": 3}})
    own.save(runner.folder / "own.safetensors")
    for model, file in [(lamina.load(run.folder, device="cpu"), run.folder), (own, "own.safetensors")]:
        arguments = ["--model", file, "--input", table, "--device=cpu"]
        printed = pd.read_csv(io.StringIO(runner("predict", *arguments).stdout)).set_axis(frame.index)
        pd.testing.assert_frame_equal(model.predict(frame[frame.columns[::-1]]), printed, atol=1e-6)
        assert model.predict(table)["p_9"] == pytest.approx(printed["p_9"].to_numpy(), abs=1e-6)
        assert model.evaluate(frame)["confusion"] == runner.json("evaluate", *arguments)["confusion"]
    assert lamina.load(run.folder).summary == run.summary


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([3, 20], dtype=np.int16),
        pd.Series([True, False]),
        pd.Series([1.0, 2.0]),
        pd.Series(["1", "007"]),
        pd.Series(["=b", "a"], dtype="category"),
        pd.Series([5, 6], dtype="Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_predictions_keep_the_index_and_the_type_of_the_labels(labels):
    frame = pd.DataFrame({"x": np.tile([-1.0, 1.0], 30), "y": labels.iloc[[0, 1] * 30].array}, index=[7, 8, 7] * 20)
    model = train(frame, CONFIG | {"train": {"epochs": 40}})
    for copy in (model, pickle.loads(pickle.dumps(model))):
        pd.testing.assert_series_equal(copy.predict(frame)["prediction"], frame["y"], check_names=False)
    assert model.predict(pl.from_pandas(frame))["prediction"].to_list() == frame["y"].tolist()
    assert model.predict(pa.table({"x": frame["x"]}))["prediction"].to_pylist() == frame["y"].tolist()


def test_every_layout_of_an_array_gives_the_same_model(tmp_path):
    matrix = np.random.default_rng(0).integers(0, 30, (ROWS, 4)).astype(float)
    config = CONFIG | {"data": {"target": -1, "task": "regression"}}
    expected = saved(train(matrix, config), tmp_path)
    for form in [
        np.asfortranarray(matrix),
        matrix[::-1].copy()[::-1],
        matrix.repeat(2, axis=1)[:, ::2],
        matrix.astype(">f8"),
        matrix.astype(np.float16),
        matrix.astype(np.uint16),
        matrix.astype(object),
        matrix.tolist(),
        np.ma.masked_less(matrix, 0),
        scipy.sparse.csc_array(matrix),
        pd.DataFrame(matrix),
    ]:
        assert saved(train(form, config), tmp_path) == expected, type(form)


def test_rarer_types_of_columns_are_read_for_what_they_are():
    steps = np.arange(70) % 7
    columns = {
        "decimal": [decimal.Decimal(int(step)) / 4 for step in steps],
        "duration": pd.to_timedelta(steps, unit="m"),
        "day": [datetime.date(2024, 1, 1 + step) for step in steps],
        "month": pd.period_range("2020-01", periods=7, freq="M")[steps],
        "bin": pd.cut(steps, 3),
        "code": pd.Categorical(steps),
        "sparse": pd.arrays.SparseArray(steps * 0.5, fill_value=0),
        "y": steps * 1.5,
    }
    content = pickle.dumps(train(pd.DataFrame(columns), settings={"data.validation": "none"})).decode(errors="replace")
    header = json.JSONDecoder().raw_decode(content, content.index('{"__metadata__"'))[0]
    features = json.loads(header["__metadata__"]["preprocessing"])["features"]
    assert [feature["type"] for feature in features] == ["number"] * 2 + ["date"] * 2 + ["category"] * 2 + ["number"]
    # What fills a gap is the mean, here of the steps 0 to 6 in each column's own unit.
    assert [features[i]["fill"] for i in (0, 1, 2, 6)] == pytest.approx([0.75, 180, 19726, 1.5])


def test_held_out_frames_a_run_folder_and_resuming(tmp_path, frame):
    parts = {"validation": frame[:20], "test": frame[20:50]}
    straight = train(frame, settings={"train.epochs": 4}, **parts)
    assert [straight.summary["rows"][part] for part in ("train", "validation", "test")] == [ROWS, 20, 30]
    train(frame, out=tmp_path / "run", settings={"schedule": "Constant"}, **parts)
    assert (tmp_path / "run" / "report.html").exists()
    resumed = train(frame, None, out=tmp_path / "run", resume=True, settings={"train.epochs": 4}, **parts)
    assert resumed.summary["epochs"] == 4
    with pytest.raises(lamina.InputError, match="Give the table again"):
        train(None, None, out=tmp_path / "run", resume=True)


@pytest.mark.filterwarnings("ignore:The model loses to a baseline")
def test_a_forecast_is_that_of_the_runner(runner):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=ROWS), "y": np.sin(np.arange(ROWS))})
    with pytest.warns(lamina.LaminaWarning, match="loses to a baseline"):
        model = train(days, CONFIG | {"data": {"target": "y", "time": "day", "window": {"lags": 4}}})
    model.save(runner.folder / "model.safetensors")
    days.to_csv(runner.folder / "days.csv", index=False)
    expected = runner.json("predict", "--model=model.safetensors", "--input=days.csv", "--steps=3", "--device=cpu")
    assert model.forecast(days, 3).to_dict("list") == expected["columns"]


def test_every_kind_of_model_of_the_first_release_loads_and_pickles():
    folders = sorted((ROOT / "tests/compatibility/1.0.0").glob("*/finished"))
    models = {folder.parent.name: pickle.loads(pickle.dumps(lamina.load(folder))) for folder in folders}
    released = folders[0].parents[1]
    expected = pd.read_csv(released / "sweep/prediction.csv")["prediction"].to_numpy()
    with pytest.warns(lamina.LaminaWarning):
        assert models["sweep"].predict(released / "new.csv")["prediction"] == pytest.approx(expected, rel=1e-4)
    with pytest.raises(lamina.InputError, match="a model of sound"):
        models["sound"].predict(np.ones((2, 2)))


def test_a_streamed_frame_gets_the_preprocessing_of_one_in_memory(tmp_path, frame, monkeypatch):
    monkeypatch.setenv("LAMINA_CACHE", str(tmp_path))
    whole, streamed = (train(frame, settings={"data.chunk_rows": rows}) for rows in (0, 32))
    assert streamed.inputs == whole.inputs and streamed.summary["rows"] == whole.summary["rows"]
    assert streamed.summary["baseline"]["validation"] == pytest.approx(whole.summary["baseline"]["validation"])


def test_an_exported_graph_predicts_alike(tmp_path, frame):
    model = train(frame[["size", "rooms", "y"]])
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    (values,) = session.run(None, {"features": frame[["size", "rooms"]].to_numpy(np.float32)})
    assert values[:, 0] == pytest.approx(model.predict(frame)["prediction"].to_numpy(), abs=1e-5)


def with_cell(frame, column, cell):
    values = frame[column].astype(object).to_numpy(copy=True)
    values[3] = cell
    return frame.assign(**{column: pd.Series(values, frame.index, dtype=float if cell == np.inf else object)})


MISTAKES = {
    "an empty frame": (lambda frame: frame[:0], "no rows.*'size'"),
    "no columns": (lambda frame: frame[[]], "no columns"),
    "a name twice": (lambda frame: frame.rename(columns={"rooms": "size"}), "Two columns are named 'size'"),
    "a name twice in Arrow": (lambda _: pa.table([[1], [2]], names=["size", "size"]), "Two columns are named 'size'"),
    "an infinity": (lambda frame: with_cell(frame, "size", np.inf), "Row 3 of column 'size' holds inf"),
    "text among numbers": (lambda frame: with_cell(frame, "size", "big"), "'size' holds the str 'big' in row 3"),
    "a number among text": (lambda frame: with_cell(frame, "style", 4), "'style' holds the int 4 in row 3"),
    "a list": (lambda frame: with_cell(frame, "style", [1]), "'style' holds the list"),
    "half a character": (lambda frame: with_cell(frame, "style", "\ud800"), "'style' holds .* not valid Unicode"),
    "complex numbers": (lambda frame: frame.assign(size=1j), "'size' holds complex128"),
    "lists in Polars": (lambda frame: pl.from_pandas(frame).with_columns(size=[1, 2]), "'size' holds lists"),
    "uneven columns": (lambda frame: FORMS["dict"](frame) | {"y": [1.0]}, "'y' has fewer rows"),
    "no table": (lambda _: 3, "must be a frame"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_table_is_an_error_that_names_the_column(frame, mistake):
    spoil, message = MISTAKES[mistake]
    for use in (train, train(frame).predict):
        with pytest.raises(lamina.InputError, match=message):
            use(spoil(frame))


def test_the_library_s_errors_and_warnings_are_python_s(frame):
    model = train(frame)
    with pytest.raises(ValueError, match="no column 'size'.*'sise'"):
        model.predict(frame.rename(columns={"size": "sise"}))
    with pytest.raises(lamina.RunError, match="diverged"):
        train(frame, settings={"optimizer": {"type": "SGD", "lr": 1e200}})
    with pytest.raises(lamina.InputError, match="cannot hold a DataFrame"):
        lamina.train({"data": {"train": frame}})
    with pytest.warns(lamina.LaminaWarning, match="unseen category 'Oak'") as caught:
        model.predict(frame.assign(town="Oak"))
    assert caught[0].filename == __file__
