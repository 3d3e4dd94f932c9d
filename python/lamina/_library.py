"""lamina/lamina.h, declared for ctypes."""

import ctypes
import os
from collections.abc import Callable, Iterable
from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, ClassVar

from ._errors import InputError, RunError

WRONG_INPUT = 2
WARNING = 1
FLOAT32, FLOAT64 = 1, 2

Texts = POINTER(c_char_p)
OnMessage = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
OnProgress = ctypes.CFUNCTYPE(None, c_void_p, c_double, c_char_p)


class Sized(Structure):
    _fields_: ClassVar[list[Any]] = [("size", c_size_t)]

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class ContextOptions(Sized):
    _fields_ = [
        ("threads", c_int64),
        ("device", c_char_p),
        ("plugins", Texts),
        ("user", c_void_p),
        ("on_message", OnMessage),
        ("on_progress", OnProgress),
    ]


class Array(Sized):
    _fields_ = [
        ("data", c_void_p),
        ("type", c_int64),
        ("rows", c_int64),
        ("columns", c_int64),
        ("row_stride", c_int64),
        ("column_stride", c_int64),
        ("names", Texts),
    ]


class TrainOptions(Sized):
    _fields_ = [
        ("config_file", c_char_p),
        ("config", c_char_p),
        ("settings", Texts),
        ("train", c_void_p),
        ("validation", c_void_p),
        ("test", c_void_p),
        ("out", c_char_p),
        ("resume", c_int64),
    ]


class ModelInfo(Sized):
    _fields_ = [
        ("task", c_char_p),
        ("input_count", c_int64),
        ("input_names", Texts),
        ("input_types", Texts),
        ("input_lows", POINTER(c_double)),
        ("input_highs", POINTER(c_double)),
        ("output_count", c_int64),
        ("output_names", Texts),
        ("target_names", Texts),
        ("classes", Texts),
        ("summary", c_char_p),
        ("report", c_char_p),
        ("positive", c_int64),
        ("threshold", c_double),
    ]


class PredictOptions(Sized):
    _fields_ = [("settings", Texts), ("interval", c_double), ("layer", c_char_p)]


class ExplainOptions(Sized):
    _fields_ = [("settings", Texts), ("background", c_void_p), ("of", c_char_p), ("orders", c_int64)]


class Column(Structure):
    _fields_ = [("name", c_char_p), ("numbers", POINTER(c_double)), ("codes", POINTER(c_int32)), ("texts", Texts)]


class Results(Sized):
    _fields_ = [("rows", c_int64), ("column_count", c_int64), ("columns", POINTER(Column))]


def _open() -> ctypes.CDLL:
    package = Path(__file__).parent
    # The second place is that of a build folder.
    for folder in (package / "lib", package.parents[1] / "core" / "api"):
        if (folder / "liblamina.so.1").exists():
            return ctypes.CDLL(str(folder / "liblamina.so.1"))
    raise ImportError(f"{package} holds no liblamina. Install Lamina with pip, or put BUILD/python in PYTHONPATH.")


_library = _open()


def _plain(name: str, result: Any, *arguments: Any) -> Any:
    function = _library["lamina_" + name]
    function.restype, function.argtypes = result, arguments
    return function


def _check(code: int, *_: object) -> None:
    if code != 0:
        raise (InputError if code == WRONG_INPUT else RunError)(decode(_last_error()))


def _checked(name: str, *arguments: Any) -> Callable[..., None]:
    """The function raises where the C function returns an error's code."""
    function = _plain(name, c_int, *arguments)
    function.errcheck = _check
    return function  # type: ignore[no-any-return]


# Every pointer to an object or a struct is declared as `void*`.
_P = c_void_p
_last_error = _plain("last_error", c_char_p)
free = _plain("free", None, _P)
context_create = _checked("context_create", _P, _P)
context_cancel = _plain("context_cancel", None, _P)
context_free = _plain("context_free", None, _P)
table_from_file = _checked("table_from_file", c_char_p, _P)
table_from_array = _checked("table_from_array", c_char_p, _P, _P)
table_from_arrow = _checked("table_from_arrow", c_char_p, _P, _P, _P)
table_from_arrow_stream = _checked("table_from_arrow_stream", c_char_p, _P, _P)
table_join = _checked("table_join", c_char_p, _P, c_int64, _P)
table_free = _plain("table_free", None, _P)
train = _checked("train", _P, _P, _P)
model_load = _checked("model_load", _P, c_char_p, _P)
model_save = _checked("model_save", _P, c_char_p)
model_from_bytes = _checked("model_from_bytes", _P, c_char_p, c_size_t, _P)
model_to_bytes = _checked("model_to_bytes", _P, _P, _P)
model_export_onnx = _checked("model_export_onnx", _P, c_char_p)
model_info = _plain("model_info", POINTER(ModelInfo), _P)
model_free = _plain("model_free", None, _P)
predict = _checked("predict", _P, _P, _P, _P, _P)
forecast = _checked("forecast", _P, _P, _P, c_int64, _P, _P)
results_free = _plain("results_free", None, _P)
evaluate = _checked("evaluate", _P, _P, _P, _P, _P)
explain = _checked("explain", _P, _P, _P, _P, _P)
explain_rows = _checked("explain_rows", _P, _P, _P, _P, _P)
predict_row = _checked("predict_row", _P, _P, c_int64, _P, c_int64)

__version__: str = _plain("version", c_char_p)().decode()


class Handle:
    """Owns the object that `make(*arguments, &result)` gives, and keeps alive whatever that object borrows."""

    def __init__(self, make: Callable[..., None], *arguments: Any, free: Any, borrows: object = None) -> None:
        self._free = free
        self._borrowed = borrows
        # ctypes passes this attribute wherever a Handle is an argument.
        self._as_parameter_ = c_void_p()
        make(*arguments, ctypes.byref(self._as_parameter_))

    @property
    def pointer(self) -> c_void_p:
        return self._as_parameter_

    def __del__(self) -> None:
        self._free(self._as_parameter_)


def encode(text: str | os.PathLike[str]) -> bytes:
    content = os.fsencode(text) if isinstance(text, os.PathLike) else text.encode(errors="surrogateescape")
    if b"\0" in content:
        raise InputError(f"{text!r} holds a null character.")
    return content


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def text_list(texts: Iterable[str | os.PathLike[str]]) -> ctypes.Array[c_char_p]:
    items = [*map(encode, texts), None]
    return (c_char_p * len(items))(*items)


def read_texts(texts: Any) -> list[str]:
    items: list[str] = []
    while (item := texts[len(items)]) is not None:
        items.append(decode(item))
    return items
