"""Lays out a column of NumPy or pandas as Arrow does. What its cells mean is left to the library."""

import datetime
import decimal
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrow import ArrowColumn, pack_bits
from ._errors import InputError

_INTEGER_FORMATS = {"i1": "c", "u1": "C", "i2": "s", "u2": "S", "i4": "i", "u4": "I", "i8": "l", "u8": "L"}
_TIME_UNITS = {"s": "s", "ms": "m", "us": "u", "ns": "n"}

# The first match wins. Numbers come late, since booleans and NumPy's durations are subclasses of integers.
_KINDS: list[tuple[str, tuple[type, ...]]] = [
    ("text", (str,)),
    ("booleans", (bool, np.bool_)),
    ("durations", (datetime.timedelta, np.timedelta64)),
    ("numbers", (numbers.Real, decimal.Decimal)),
    ("dates", (datetime.date, np.datetime64)),
    ("times of day", (datetime.time,)),
]


def from_pandas(column: Any, place: str) -> ArrowColumn:
    """`column` is a Series or an Index. `place` starts an error's message, as "X: Column 'age'" does."""
    import pandas as pd

    values, dtype = column.array, column.dtype
    missing = np.asarray(column.isna())
    if isinstance(dtype, pd.CategoricalDtype):
        return ArrowColumn("l", [values.codes.astype(np.int64)], missing, from_pandas(values.categories, place))
    if isinstance(dtype, pd.DatetimeTZDtype):
        values = values.tz_convert(None)
    elif isinstance(dtype, pd.PeriodDtype):
        values = values.to_timestamp()
    elif isinstance(dtype, pd.IntervalDtype):
        values = [str(interval) for interval in values]
    elif not isinstance(dtype, np.dtype) and dtype.kind in "iufb" and hasattr(dtype, "numpy_dtype"):
        values = values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
    return from_numpy(np.asarray(values), place, missing)


def from_numpy(values: NDArray[Any], place: str, missing: NDArray[np.bool_] | None = None) -> ArrowColumn:
    if np.ma.isMaskedArray(values):
        values, missing = np.asarray(values), np.ma.getmaskarray(values)
    if missing is None:
        missing = np.zeros(len(values), bool)
    kind = values.dtype.kind
    if kind in "OUT":
        return _from_objects(values.astype(object, copy=False), place, missing)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if kind == "b":
        return ArrowColumn("b", [pack_bits(values)], missing)
    if kind in "iu":
        return ArrowColumn(_INTEGER_FORMATS[values.dtype.str[1:]], [values], missing)
    if kind == "f":
        is_narrow = values.itemsize <= 4
        return ArrowColumn("f" if is_narrow else "g", [values.astype("f4" if is_narrow else "f8", copy=False)], missing)
    if kind in "Mm":
        unit = np.datetime_data(values.dtype)[0]
        unit = unit if unit in _TIME_UNITS else "s"
        counts = values.astype(f"{kind}8[{unit}]", copy=False).view(np.int64)
        arrow_format = f"ts{_TIME_UNITS[unit]}:" if kind == "M" else f"tD{_TIME_UNITS[unit]}"
        return ArrowColumn(arrow_format, [counts], missing | np.isnat(values))
    raise InputError(f"{place} holds {values.dtype}, and Lamina takes only numbers, booleans, dates and text.")


def _is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return False
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _kind_of(cell_type: type) -> str | None:
    return next((kind for kind, types in _KINDS if issubclass(cell_type, types)), None)


def _only_kind(values: NDArray[Any], missing: NDArray[np.bool_], place: str) -> str:
    kinds = {cell_type: _kind_of(cell_type) for cell_type in set(map(type, values[~missing]))}
    if len(set(kinds.values())) <= 1 and None not in kinds.values():
        return next(iter(kinds.values()), None) or "numbers"
    rows = np.flatnonzero(~missing)
    first = kinds[type(values[rows[0]])]
    row = next(row for row in rows if first is None or kinds[type(values[row])] != first)
    cell = values[row]
    among = f" among {first}" if first else ", and Lamina takes only numbers, booleans, dates and text"
    raise InputError(
        f"{place} holds the {type(cell).__name__} {cell!r:.40} in row {row}{among}. "
        "Give the column one type, as astype(str) does, or leave it out."
    )


def _from_objects(values: NDArray[Any], place: str, missing: NDArray[np.bool_]) -> ArrowColumn:
    missing = missing | np.fromiter(map(_is_missing, values), bool, len(values))
    kind = _only_kind(values, missing, place)
    if kind == "booleans":
        return from_numpy(np.where(missing, False, values).astype(bool), place, missing)
    if kind == "durations":
        return from_numpy(np.where(missing, 0, values).astype("m8[us]"), place, missing)
    if kind == "numbers":
        filled = np.where(missing, 0, values)
        if not all(isinstance(cell, numbers.Integral) for cell in filled):
            return from_numpy(filled.astype(np.float64), place, missing)
        if max(map(abs, filled), default=0) < 2**63:
            return from_numpy(filled.astype(np.int64), place, missing)
    # Dates, with any zones, and very long integers go as the text that a CSV file would hold.
    try:
        cells = [b"" if gap else str(cell).encode() for cell, gap in zip(values, missing.tolist(), strict=True)]
    except UnicodeEncodeError as error:
        raise InputError(f"{place} holds {error.object!r:.40}, which is not valid Unicode.") from None
    offsets = np.cumsum([0, *map(len, cells)], dtype=np.int64)
    return ArrowColumn("U", [offsets, np.frombuffer(b"".join(cells), np.uint8)], missing)
