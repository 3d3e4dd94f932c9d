"""Lamina as scikit-learn's estimators."""

import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _labels, _library
from ._call import PathLike, Resources
from ._errors import InputError
from ._library import Handle
from ._model import Config, Model, train_on_tables
from ._tables import as_array, check_frame, column_names, is_arrow, is_instance, is_pandas, is_polars, join, to_table


def _is_frame(data: object) -> bool:
    return is_pandas(data) or is_polars(data) or is_arrow(data)


def _holds_text(data: Any) -> bool:
    if not isinstance(data, np.ndarray | list | tuple):
        return False
    array = as_array(data, "X")
    has_text = array.dtype.kind in "UT" or (array.dtype == object and any(isinstance(cell, str) for cell in array.flat))
    return has_text and array.ndim == 2


def _unused(name: str, taken: Sequence[str]) -> str:
    stripped = {other.strip() for other in taken}
    while name.strip() in stripped:
        name += "_"
    return name


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _task: str
    model_: Model

    def __init__(
        self,
        effort: str = "normal",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        config: Config = None,
        plugins: PathLike | Sequence[PathLike] = (),
        verbose: bool | None = None,
    ) -> None:
        self.effort = effort
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.config = config
        self.plugins = plugins
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Trains a new model.

        Args:
            X: A frame of pandas, Polars or Arrow, an array or a sparse matrix. It needs no preprocessing.
            y: The target of each row.
            sample_weight: Each row's weight in the loss.
            X_val: Rows that choose the best epoch, in place of a share of `X`.
            y_val: Their targets.
            sample_weight_val: Their weights, which count only together with `sample_weight`.
        """
        if self.__sklearn_is_fitted__():
            del self.model_
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if (X_val is None) != (y_val is None) or (sample_weight_val is not None and X_val is None):
            raise InputError("A validation set needs both X_val and y_val.")
        if sample_weight_val is not None and sample_weight is None:
            raise InputError("sample_weight_val needs sample_weight. For equal weights, give ones.")
        X = self._checked_inputs(X, reset=True)
        targets = self._checked_targets(y)
        if len(targets) == 1:
            raise InputError("X: It has one sample, which is too few to learn from.")
        inputs = self._input_names()
        added = self._target_names(y, targets.shape[1], inputs)
        added.append(_unused("weight", inputs + added))

        tables = {"train": self._labelled("X", X, targets, sample_weight, added)}
        if X_val is not None:
            checked = self._checked_inputs(X_val, reset=False), self._checked_targets(y_val)
            tables["validation"] = self._labelled("X_val", *checked, sample_weight_val, added)
        settings = self._settings(targets.shape[1], sample_weight is not None)
        model = train_on_tables(self.config, tables, settings, self._resources(), self.verbose)
        self._adopt(model, targets)
        # For `_predict_usual_row`: the columns of an array that the model reads. Frames never use that path.
        is_named = hasattr(self, "feature_names_in_")
        self._input_places = None if is_named else np.array([int(name[1:]) for name in model.inputs])
        self.model_ = model
        return self

    def _checked_targets(self, y: Any) -> NDArray[Any]:
        """Returns [row][target]."""
        raise NotImplementedError

    def _adopt(self, model: Model, targets: NDArray[Any]) -> None:
        """Sets what only this kind of estimator learns."""

    def _resources(self) -> Resources:
        return Resources.of(self.device, self.n_jobs, self.plugins)

    def _settings(self, target_count: int, has_weights: bool) -> dict[str, Any]:
        first = self.n_features_in_
        seed = self.random_state
        settings = {
            "seed": seed if isinstance(seed, numbers.Integral) else check_random_state(seed).randint(2**31 - 1),
            "data.task": self._task,
            "data.target": list(range(first, first + target_count)),
        }
        if has_weights:
            settings["data.weight"] = first + target_count
        if self.effort != "normal":
            settings["effort"] = self.effort
        return settings

    def _input_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{i}" for i in range(self.n_features_in_)]

    @staticmethod
    def _target_names(y: Any, count: int, taken: list[str]) -> list[str]:
        own = column_names(y) or [getattr(y, "name", None)]
        if len(own) != count or not all(isinstance(name, str) and name.strip() for name in own):
            own = ["target"] if count == 1 else [f"target{i}" for i in range(count)]
        names: list[str] = []
        for name in own:
            names.append(_unused(name, taken + names))
        return names

    def _checked_inputs(self, X: Any, reset: bool) -> Any:
        if _is_frame(X):
            check_frame(X, "X")
        elif _holds_text(X):
            X = as_array(X, "X")
        else:
            # The library refuses an infinity itself, and names its column.
            floats = [np.float64, np.float32]
            X = np.ma.filled(X.astype(np.float64), np.nan) if np.ma.isMaskedArray(X) else X
            return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=floats, ensure_all_finite=False)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _labelled(self, name: str, X: Any, targets: NDArray[Any], weights: Any, added: list[str]) -> Handle:
        check_consistent_length(X, targets)
        parts = [to_table(X, name, self._input_names()), to_table(targets, name, added[:-1])]
        if weights is not None:
            weights = np.full(len(targets), weights) if isinstance(weights, numbers.Real) else weights
            weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            if weights.shape != (len(targets),):
                raise InputError(f"The sample weights have the shape {weights.shape}, but need {(len(targets),)}.")
            if not weights.any():
                raise InputError("The sample weights are all zero.")
            parts.append(to_table(weights[:, np.newaxis], name, added[-1:]))
        return join(name, parts)

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        """Returns [row][output]."""
        is_one_row = type(X) is np.ndarray and X.shape == (1, getattr(self, "n_features_in_", None))
        if is_one_row and X.dtype.kind == "f" and self.__sklearn_is_fitted__() and self._input_places is not None:
            outputs = self.model_._predict_usual_row(X[0][self._input_places])
            if outputs is not None:
                return outputs[np.newaxis]
        columns = self._columns(X)
        return np.column_stack([columns[name] for name in self.model_._output_names])

    def _columns(self, X: Any) -> dict[str, Any]:
        check_is_fitted(self)
        table = to_table(self._checked_inputs(X, reset=False), "X", self._input_names())
        return self.model_._columns(_library.predict, table, _library.PredictOptions(), self._resources())

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


_PARAMETERS = """

    Args:
        effort: "quick", "normal" or "best". Any but "normal" takes the place of the config's.
        device: "auto", "cpu", "cuda" or "cuda:N", for fitting and predicting.
        n_jobs: The number of threads. -1 is one for each core, as is None unless the environment sets a limit.
        random_state: Decides the split, the starting weights and all noise, in place of the config's `seed`.
        config: The path of a config, or its content as a dict, for anything else: `model`, `optimizer`, `train`,
            `sweep`, or keys of `data` such as `categorical`. The data, the target and the task come from `fit`.
        plugins: Plugin libraries, or folders of them.
        verbose: As for `lamina.train`.

    Attributes:
        model_: The `lamina.Model`, with its `summary`, its report, `save` and `export_onnx`.
        n_features_in_: The number of columns in `fit`.
        feature_names_in_: Their names, where they had any.
"""


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    __doc__ = f"A network that predicts classes from raw columns.{_PARAMETERS}        classes_: The labels, sorted.\n"
    __module__ = "lamina"
    _task = "classification"
    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row, of the type that `y` had."""
        if self.__sklearn_is_fitted__() and self.model_.threshold is not None:
            return self._columns(X)["prediction"]  # type: ignore[no-any-return]
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        probabilities = self._outputs(X)[:, self._output_order]
        # The network computes in float32, and scikit-learn's metrics want sums of 1 to the precision of the array.
        return probabilities / probabilities.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def _checked_targets(self, y: Any) -> NDArray[Any]:
        if is_instance(y, "pandas", "Series") and y.hasnans:
            raise InputError(f"y: {y.isna().sum()} of the labels are NaN or missing. Drop those rows.")
        # scikit-learn would make floats of the nullable integers and booleans of pandas.
        y = y.to_numpy() if is_instance(y, "pandas", "Series") else y
        labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(labels)
        return np.asarray(labels)[:, np.newaxis]

    def _adopt(self, model: Model, targets: NDArray[Any]) -> None:
        labels = np.unique(targets)
        places = _labels.places_among(model._class_names, labels)
        if lost := set(range(len(labels))) - set(places):
            label = labels.tolist()[min(lost)]
            raise InputError(f"y: Lamina reads the label {label!r} as a missing value or as another label. Rename it.")
        self.classes_ = labels
        self._output_order = np.argsort(np.array(places))
        model.classes = labels[np.array(places)]


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    __doc__ = f"A network that predicts one or more numbers from raw columns.{_PARAMETERS}"
    __module__ = "lamina"
    _task = "regression"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The value of each row. With several targets, or a loss with several quantiles, each has a column."""
        values = self._outputs(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def _checked_targets(self, y: Any) -> NDArray[Any]:
        values = check_array(y, ensure_2d=False, dtype=[np.float64, np.float32], input_name="y")
        return np.asarray(values).reshape(len(values), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
