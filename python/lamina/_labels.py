"""A model names its classes by text. This finds the caller's own labels for them."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._tables import column_names, is_arrow, is_pandas, is_polars

_BOOLEANS = {"true": True, "false": False, "True": True, "False": False, "TRUE": True, "FALSE": False}


def _loosely(label: object) -> object:
    """Equal for a label and the name of its class: the library trims text, and spells each number in one way."""
    text = " ".join(str(label).split())
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        return float(text)
    return text.lower() if isinstance(label, bool | np.bool_) else text


def places_among(classes: Sequence[str], labels: Iterable[Any]) -> list[int | None]:
    """For each class, the position of its label."""
    exact: dict[object, int] = {}
    loose: dict[object, int] = {}
    for place, label in enumerate(labels):
        exact.setdefault(str(label), place)
        loose.setdefault(_loosely(label), place)
    return [exact.get(name, loose.get(_loosely(name))) for name in classes]


def from_text(classes: Sequence[str]) -> NDArray[Any]:
    """Without the training data, labels are numbers or booleans only if all are spelled just as Python would."""
    if classes and all(name in _BOOLEANS for name in classes):
        return np.array([_BOOLEANS[name] for name in classes])
    with contextlib.suppress(ValueError):
        numbers = [float(name) if "." in name else int(name) for name in classes]
        if list(map(str, numbers)) == list(classes):
            return np.array(numbers)
    return np.array(classes, dtype=object)


def from_data(classes: Sequence[str], data: Any, target: str) -> tuple[NDArray[Any], Any]:
    """The labels as the training data holds them, and their column's type if that is one of pandas."""
    name = next((name for name in column_names(data) or [] if str(name).strip() == target), None)
    if name is None or not classes:
        return from_text(classes), None
    column = data[name]
    if is_arrow(data):
        labels = column.unique().to_pylist()
    elif is_pandas(data) or is_polars(data):
        labels = list(column.unique())
    else:
        labels = list(dict.fromkeys(column))
    found = [labels[place] for place in places_among(classes, labels) if place is not None]
    if len(found) < len(classes):
        return from_text(classes), None
    pandas_dtype = column.dtype if is_pandas(data) else None
    return np.array(found, dtype=object if isinstance(found[0], str) else None), pandas_dtype
