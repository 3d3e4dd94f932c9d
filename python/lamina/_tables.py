"""Hands frames, arrays and files to the library as its tables, without a copy where their layout allows."""

import collections
import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _columns, _library
from ._arrow import ArrowColumn, stream_in
from ._errors import InputError
from ._library import Handle, encode


def is_instance(data: object, module: str, *classes: str) -> bool:
    """It imports nothing: there can be no frame of a library that nobody has imported."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(data, tuple(getattr(loaded, name) for name in classes))


def is_pandas(data: object) -> bool:
    return is_instance(data, "pandas", "DataFrame")


def is_polars(data: object) -> bool:
    return is_instance(data, "polars", "DataFrame")


def is_arrow(data: object) -> bool:
    return is_instance(data, "pyarrow", "Table", "RecordBatch")


def column_names(data: Any) -> list[Any] | None:
    """None unless the data is a frame or a dict."""
    if is_arrow(data):
        return list(data.column_names)
    if is_pandas(data) or is_polars(data):
        return list(data.columns)
    return list(data) if isinstance(data, Mapping) else None


def check_frame(data: Any, name: str) -> None:
    """Refuses a frame that is empty or has a name twice."""
    names = [str(column) for column in column_names(data) or []]
    if not names:
        raise InputError(f"{name}: It has no columns.")
    if repeated := [column for column, count in collections.Counter(names).items() if count > 1]:
        raise InputError(f"{name}: Two columns are named {repeated[0]!r}. Rename one.")
    if not isinstance(data, Mapping) and len(data) == 0:
        listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
        raise InputError(f"{name}: It has no rows. Its columns are {listed}.")


def to_table(data: Any, name: str, names: Sequence[str] | None = None) -> Handle:
    """`name` stands for the data in messages. `names` are for the columns, in place of any that they have."""
    if isinstance(data, str | os.PathLike):
        return _table(_library.table_from_file, encode(os.path.expanduser(data)))  # noqa: PTH111
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    own_names = column_names(data)
    if own_names is None:
        is_stream = hasattr(data, "__arrow_c_stream__") and not hasattr(data, "__array__")
        return _from_stream(data, name) if is_stream else _from_matrix(data, name, names)
    check_frame(data, name)
    if is_polars(data) or is_arrow(data):
        if names is not None and list(names) != own_names:
            data = (
                data.rename_columns(names) if is_arrow(data) else data.rename(dict(zip(own_names, names, strict=True)))
            )
        return _from_stream(data, name)
    if names is None:
        # pandas numbers the columns of a frame that was given no names.
        is_unnamed = own_names == list(range(len(own_names)))
        names = [""] * len(own_names) if is_unnamed else [str(column) for column in own_names]
    return _from_columns([column for _, column in data.items()], name, names)


def join(name: str, parts: Sequence[Handle]) -> Handle:
    pointers = (ctypes.c_void_p * len(parts))(*(part.pointer for part in parts))
    return _table(_library.table_join, encode(name), pointers, len(parts), borrows=parts)


def _table(make: Any, *arguments: Any, borrows: object = None) -> Handle:
    return Handle(make, *arguments, free=_library.table_free, borrows=borrows)


def _from_stream(data: Any, name: str) -> Handle:
    capsule = data.__arrow_c_stream__()
    return _table(_library.table_from_arrow_stream, encode(name), stream_in(capsule))


def _from_matrix(data: Any, name: str, names: Sequence[str] | None) -> Handle:
    if is_instance(data, "scipy.sparse", "sparray", "spmatrix"):
        data = data.toarray()
    matrix = as_array(data, name)
    if matrix.dtype.names and matrix.ndim == 1:
        return to_table({field: matrix[field] for field in matrix.dtype.names}, name, names)
    if matrix.ndim != 2:
        raise InputError(
            f"{name}: It must be a frame, a path, or an array of rows by columns, but is a {type(data).__name__} "
            f"of the shape {matrix.shape}. For one row of an array, use reshape(1, -1)."
        )
    if _is_readable_in_place(matrix):
        return _from_floats(matrix, name, names)
    return _from_columns(list(matrix.T), name, names or [""] * matrix.shape[1])


def as_array(data: Any, name: str) -> NDArray[Any]:
    if np.ma.isMaskedArray(data):
        return data
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    # From a list, NumPy would turn the numbers into text wherever there is any text.
    return np.asarray(data, object) if array.dtype.kind == "U" and not isinstance(data, np.ndarray) else array


def _is_readable_in_place(array: NDArray[Any]) -> bool:
    is_plain = array.flags.aligned and any(array.strides) and not np.ma.isMaskedArray(array)
    return is_plain and array.dtype in (np.float32, np.float64)


def _from_floats(matrix: NDArray[Any], name: str, names: Sequence[str] | None) -> Handle:
    array = _library.Array(
        data=matrix.ctypes.data,
        type=_library.FLOAT32 if matrix.itemsize == 4 else _library.FLOAT64,
        rows=matrix.shape[0],
        columns=matrix.shape[1],
        row_stride=matrix.strides[0],
        column_stride=matrix.strides[1],
        names=_library.text_list(names) if names and any(names) else None,
    )
    return _table(_library.table_from_array, encode(name), ctypes.byref(array), borrows=matrix)


def _from_columns(columns: Sequence[Any], name: str, names: Sequence[str]) -> Handle:
    parts = []
    for position, (column, column_name) in enumerate(zip(columns, names, strict=True)):
        place = f"{name}: Column {column_name or position!r}"
        parts.append(_from_column(column, name, column_name, place))
    return join(name, parts)


def _from_column(column: Any, name: str, column_name: str, place: str) -> Handle:
    if is_instance(column, "polars", "Series"):
        return _from_stream(column.to_frame(column_name), name)
    is_series = is_instance(column, "pandas", "Series")
    if is_series and is_instance(column.array, "pandas.arrays", "ArrowExtensionArray"):
        column = column.array.__arrow_array__()
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        return _from_stream(sys.modules["pyarrow"].table({column_name: column}), name)
    if is_series and not isinstance(column.dtype, np.dtype):
        return _from_arrow(_columns.from_pandas(column, place), name, column_name)
    values = as_array(column, place)
    if values.ndim != 1 or len(values) == 0:
        raise InputError(f"{place} must hold a cell for each row, but has the shape {values.shape}.")
    if _is_readable_in_place(values):
        return _from_floats(values[:, np.newaxis], name, [column_name])
    return _from_arrow(_columns.from_numpy(values, place), name, column_name)


def _from_arrow(column: ArrowColumn, name: str, column_name: str) -> Handle:
    column.schema.name = encode(column_name)
    structs = ctypes.byref(column.schema), ctypes.byref(column.array)
    return _table(_library.table_from_arrow, encode(name), *structs, borrows=column)


def like(data: Any, columns: dict[str, Any], keeps_index: bool) -> Any:
    """The columns as the kind of frame that `data` is, or else as they are."""
    if is_pandas(data):
        return sys.modules["pandas"].DataFrame(columns, index=data.index if keeps_index else None)
    if not (is_instance(data, "polars", "DataFrame", "LazyFrame") or is_arrow(data)):
        return columns
    lists = {name: cells.tolist() if cells.dtype == object else cells for name, cells in columns.items()}
    return sys.modules["pyarrow"].table(lists) if is_arrow(data) else sys.modules["polars"].DataFrame(lists)
