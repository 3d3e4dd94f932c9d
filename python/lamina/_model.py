"""Training from a config, and the model that comes of it."""

import ctypes
import html
import json
import math
import operator
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _labels, _library
from ._call import PathLike, Resources, call
from ._errors import InputError
from ._library import Handle, decode, encode, read_texts
from ._tables import is_pandas, like, to_table

Config = PathLike | Mapping[str, Any] | None


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise InputError(f"A config cannot hold a {type(value).__name__}. Give data as train=, validation= or test=.")


def _as_yaml(value: object) -> str:
    """JSON is YAML."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"The config cannot be read: {error}.") from None


def _settings(settings: Mapping[str, Any] | None) -> "ctypes.Array[ctypes.c_char_p]":
    return _library.text_list(f"{key}={_as_yaml(value)}" for key, value in (settings or {}).items())


def _options(
    settings: Mapping[str, Any] | None, interval: float | None = None, layer: str | int | None = None
) -> _library.PredictOptions:
    if interval == 0:
        raise InputError("'interval' must be a share above 0 and below 1, such as 0.8, but is 0.")
    return _library.PredictOptions(
        settings=_settings(settings),
        interval=0 if interval is None else float(interval),
        layer=None if layer is None else encode(str(layer)),
    )


def _path(path: PathLike) -> bytes:
    return encode(Path(path).expanduser())


class Model:
    """A trained model or ensemble, with its preprocessing. `lamina.train` and `lamina.load` make one.

    Wherever a method takes `data`, that is a frame of pandas, Polars or Arrow, a dict of columns, an array, a sparse
    matrix or a file's path. Columns match by name, or by position where either side has no names. `settings` holds the
    keys that say how to read it, such as `{"data.missing": -999}`.

    Threads may share a model, and it can be pickled.

    Attributes:
        task: "classification", "multi-label classification", "regression", or with a list of losses "several tasks".
        inputs: The names of the columns that the model reads.
        targets: The names of the columns that it predicts.
        classes: The labels of a classification, in the order of their probabilities.
        threshold: The probability from which the positive class is predicted. None where the most probable one is.
        summary: The content of summary.json. None for a model that was loaded without its run folder.
        report: The same for report.html, which a notebook shows.
    """

    __module__ = "lamina"

    def __init__(self, handle: Handle, resources: Resources) -> None:
        info = _library.model_info(handle).contents
        self._handle = handle
        self._resources = resources
        self._class_names = read_texts(info.classes)
        self._output_names = read_texts(info.output_names)
        self._takes_only_numbers = set(read_texts(info.input_types)) == {"number"}
        self._lows = np.array(info.input_lows[: info.input_count])
        self._highs = np.array(info.input_highs[: info.input_count])
        self._label_dtype: Any = None
        self._positive: int = info.positive
        self.threshold: float | None = None if math.isnan(info.threshold) else info.threshold
        self.task = decode(info.task)
        self.inputs = read_texts(info.input_names)
        self.targets = read_texts(info.target_names)
        self.classes: NDArray[Any] = _labels.from_text(self._class_names)
        self.summary: dict[str, Any] | None = json.loads(info.summary) if info.summary else None
        self.report: str | None = decode(info.report) if info.report else None

    @property
    def positive(self) -> Any:
        """The label that `f1`, `precision`, `recall` and `pr_auc` are about, or None."""
        return None if self._positive < 0 else self.classes[self._positive]

    def predict(
        self,
        data: Any,
        settings: Mapping[str, Any] | None = None,
        *,
        interval: float | None = None,
        layer: str | int | None = None,
    ) -> Any:
        """The columns that `runner predict` writes, with a row for each row of `data`.

        They come as the kind of frame that `data` is, with its index, or else as a dict of arrays. For a regression,
        `interval` adds `lower` and `upper`, which hold that share of the values. With the name of a `layer`, the
        columns are that layer's outputs.
        """
        options = _options(settings, interval, layer)
        columns = self._columns(_library.predict, to_table(data, "data"), options, self._resources)
        if self._label_dtype is not None and layer is None and is_pandas(data):
            import pandas as pd

            columns["prediction"] = pd.Series(columns["prediction"], index=data.index, dtype=self._label_dtype)
        return like(data, columns, keeps_index=True)

    def forecast(
        self, data: Any, steps: int, settings: Mapping[str, Any] | None = None, *, interval: float | None = None
    ) -> Any:
        """For a model of a time series: the next `steps` rows of each series in `data`, as `predict` gives columns."""
        table, options = to_table(data, "data"), _options(settings, interval)
        columns = self._columns(_library.forecast, table, options, self._resources, operator.index(steps))
        return like(data, columns, keeps_index=False)

    def evaluate(self, data: Any, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The metrics on rows that have their targets, as `runner evaluate --json` gives them."""
        return self._json(_library.evaluate, data, settings)

    def explain(
        self,
        data: Any,
        settings: Mapping[str, Any] | None = None,
        *,
        rows: bool = False,
        background: Any = None,
        of: Any = None,
        orders: int | None = None,
    ) -> Any:
        """Which columns the model relies on.

        Without `rows`, `data` needs its targets, and the result is the dict of `runner explain --json`, whose
        "importance" has a number for each column.

        Args:
            rows: Give `base` and each column's Shapley value for each row, as `predict` gives columns.
            background: The usual rows, with which each row is compared. By default those of `data`.
            of: The class or the target to explain. By default the positive or predicted class, or the first target.
            orders: The orders of the columns to sample for each row. More are slower and closer.
        """
        if not rows:
            if background is not None or of is not None or orders is not None:
                raise InputError("background, of and orders need rows=True.")
            return self._json(_library.explain, data, settings)
        usual = None if background is None else to_table(background, "background")
        names = [name for name, label in zip(self._class_names, self.classes, strict=True) if label == of]
        options = _library.ExplainOptions(
            settings=_settings(settings),
            background=None if usual is None else usual.pointer,
            of=None if of is None else encode(names[0] if names else str(of)),
            orders=0 if orders is None else operator.index(orders),
        )
        # The thread that explains holds the options, and so the table, even if its caller is interrupted twice.
        options.held = usual
        columns = self._columns(_library.explain_rows, to_table(data, "data"), options, self._resources)
        return like(data, columns, keeps_index=True)

    def save(self, path: PathLike) -> None:
        """Writes a model file, which `lamina.load`, the command line and the C API all read."""
        _library.model_save(self._handle, _path(path))

    def export_onnx(self, path: PathLike) -> None:
        """Writes an ONNX graph that goes from raw columns to predictions."""
        _library.model_export_onnx(self._handle, _path(path))

    def _json(self, function: Any, data: Any, settings: Mapping[str, Any] | None) -> dict[str, Any]:
        arguments = self._handle, to_table(data, "data"), ctypes.byref(_options(settings))
        text = call(lambda context: Handle(function, context, *arguments, free=_library.free), self._resources)
        return dict(json.loads(ctypes.string_at(text.pointer)))

    def _columns(
        self, function: Any, table: Handle, options: _library.Sized, resources: Resources, *steps: int
    ) -> dict[str, Any]:
        arguments = self._handle, table, *steps, ctypes.byref(options)
        owner = call(lambda context: Handle(function, context, *arguments, free=_library.results_free), resources)
        results = ctypes.cast(owner.pointer, ctypes.POINTER(_library.Results)).contents
        columns = {}
        for column in results.columns[: results.column_count]:
            name = decode(column.name)
            cells = np.ctypeslib.as_array(column.numbers or column.codes, (results.rows,))
            columns[name] = cells.copy() if column.numbers else self._values(name, read_texts(column.texts))[cells]
        return columns

    def _values(self, column: str, texts: list[str]) -> NDArray[Any]:
        if column != "prediction" or not self._class_names:
            return np.array(texts, dtype=object)
        places = {name: place for place, name in enumerate(self._class_names)}
        return self.classes[[places[text] for text in texts]]

    def _predict_usual_row(self, row: NDArray[Any]) -> NDArray[np.float64] | None:
        """The outputs for a number in each of `inputs`, by `lamina_predict_row`, which is faster than a table.

        That call gives no warnings, so this returns None for a row outside the training range, which may deserve one.
        """
        if not (self._takes_only_numbers and ((row >= self._lows) & (row <= self._highs)).all()):
            return None
        # A cell is a double and then a pointer, which stays null.
        cells = np.zeros((len(row), 2))
        cells[:, 0] = row
        outputs = (ctypes.c_double * len(self._output_names))()
        _library.predict_row(self._handle, cells.tobytes(), len(row), outputs, len(outputs))
        return np.frombuffer(memoryview(outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        size = ctypes.c_size_t()

        def to_bytes(result: Any) -> None:
            _library.model_to_bytes(self._handle, result, ctypes.byref(size))

        owner = Handle(to_bytes, free=_library.free)
        content = bytes(ctypes.cast(owner.pointer, ctypes.POINTER(ctypes.c_char * size.value)).contents)
        state = {name: getattr(self, name) for name in ("classes", "summary", "report", "_label_dtype")}
        resources = self._resources
        return _unpickle, (content, resources.device, resources.n_jobs, resources.plugins), state

    def __repr__(self) -> str:
        return f"<lamina.Model: {self.task} of {', '.join(self.targets)} from {len(self.inputs)} columns>"

    def _repr_html_(self) -> str | None:
        if self.report is None:
            return None
        # A frame of its own keeps the report's styles apart from the notebook's.
        return f'<iframe sandbox srcdoc="{html.escape(self.report)}" style="width:100%;height:640px;border:0"></iframe>'


def _unpickle(content: bytes, device: str, n_jobs: int | None, plugins: tuple[str, ...]) -> Model:
    """Stored pickles name this function, so it must stay where it is, with these arguments."""
    resources = Resources(device, n_jobs, plugins)
    return _make_model(_library.model_from_bytes, content, len(content), resources=resources)


def _make_model(function: Any, *arguments: Any, resources: Resources, verbose: bool | None = False) -> Model:
    handle = call(lambda context: Handle(function, context, *arguments, free=_library.model_free), resources, verbose)
    return Model(handle, resources)


def train_on_tables(
    config: Config,
    tables: Mapping[str, Handle],
    settings: Mapping[str, Any] | None,
    resources: Resources,
    verbose: bool | None,
    out: PathLike | None = None,
    resume: bool = False,
) -> Model:
    options = _library.TrainOptions(
        config_file=_path(config) if isinstance(config, str | os.PathLike) else None,
        config=None if config is None or isinstance(config, str | os.PathLike) else encode(_as_yaml(config)),
        settings=_settings(settings),
        out=None if out is None else _path(out),
        resume=resume,
        **{key: table.pointer for key, table in tables.items()},
    )

    # The thread that trains holds this function, and so the tables, even if its caller is interrupted twice.
    def start(context: Handle, result: Any, _tables: object = tables) -> None:
        _library.train(context, ctypes.byref(options), result)

    return _make_model(start, resources=resources, verbose=verbose)


def train(
    config: Config = None,
    train: Any = None,
    validation: Any = None,
    test: Any = None,
    out: PathLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    device: str = "auto",
    n_jobs: int | None = None,
    plugins: PathLike | Sequence[PathLike] = (),
    verbose: bool | None = None,
) -> Model:
    """Trains one model or runs a sweep, as the config says. Other threads run meanwhile, and Ctrl-C stops it.

    Args:
        config: The path of a YAML file, or its content as a dict.
        train: Data in place of the config's `data.train`, of any kind that `Model` takes.
        validation: The same for `data.validation`.
        test: The same for `data.test`.
        out: A run folder to write. Without one, nothing is written.
        settings: Changes to the config by their dotted keys, such as `{"optimizer.lr": 0.01}`.
        resume: Go on with the run in `out`. Data that was in memory must be given again.
        device: "auto", "cpu", "cuda" or "cuda:N". The model predicts there too.
        n_jobs: The number of threads. -1 is one for each core, as is None unless the environment sets a limit.
        plugins: Plugin libraries, or folders of them.
        verbose: True prints what Lamina makes of the data, and progress. False prints nothing. None shows progress
            on a terminal or in a notebook.
    """
    given = {"train": train, "validation": validation, "test": test}
    tables = {key: to_table(data, key) for key, data in given.items() if data is not None}
    model = train_on_tables(config, tables, settings, Resources.of(device, n_jobs, plugins), verbose, out, resume)
    if model.task == "classification":
        model.classes, model._label_dtype = _labels.from_data(model._class_names, train, model.targets[0])
    return model


def load(
    path: PathLike, *, device: str = "auto", n_jobs: int | None = None, plugins: PathLike | Sequence[PathLike] = ()
) -> Model:
    """Opens a model file or a run folder. The other arguments are those of `train`."""
    model = _make_model(_library.model_load, _path(path), resources=Resources.of(device, n_jobs, plugins))
    summary, report = (Path(path).expanduser() / name for name in ("summary.json", "report.html"))
    if summary.is_file() and report.is_file():
        model.summary = json.loads(summary.read_bytes())
        model.report = decode(report.read_bytes())
    return model
