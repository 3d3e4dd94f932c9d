"""Arrow's C data interface over NumPy arrays, so that no Arrow library is needed."""

import ctypes
from ctypes import Structure, c_char_p, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Release = ctypes.CFUNCTYPE(None, c_void_p)
_NULLABLE = 2


class _Schema(Structure):
    _fields_ = [
        ("format", c_char_p),
        ("name", c_char_p),
        ("metadata", c_char_p),
        ("flags", c_int64),
        ("n_children", c_int64),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    ]


class _Array(Structure):
    _fields_ = [
        ("length", c_int64),
        ("null_count", c_int64),
        ("offset", c_int64),
        ("n_buffers", c_int64),
        ("n_children", c_int64),
        ("buffers", c_void_p),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    ]


def _releaser(struct: Any) -> Any:
    """The memory belongs to an `ArrowColumn`, so releasing a struct only marks it as released."""

    def release(address: int) -> None:
        struct.from_address(address).release = nothing

    nothing = _Release()
    return _Release(release)


_release_schema, _release_array = _releaser(_Schema), _releaser(_Array)


def pack_bits(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return np.packbits(flags, bitorder="little")


class ArrowColumn:
    """One column as Arrow's two structs. It must outlive whatever they are given to."""

    def __init__(
        self,
        arrow_format: str,
        buffers: list[NDArray[Any]],
        missing: NDArray[np.bool_],
        dictionary: "ArrowColumn | None" = None,
    ) -> None:
        self._dictionary = dictionary
        self._buffers = [pack_bits(~missing), *map(np.ascontiguousarray, buffers)]
        self._addresses = (c_void_p * len(self._buffers))(*(buffer.ctypes.data for buffer in self._buffers))
        self.schema = _Schema(format=arrow_format.encode(), flags=_NULLABLE, release=_release_schema)
        self.array = _Array(
            length=len(missing),
            null_count=np.count_nonzero(missing),
            n_buffers=len(self._buffers),
            buffers=ctypes.addressof(self._addresses),
            release=_release_array,
        )
        if dictionary is not None:
            self.schema.dictionary = ctypes.addressof(dictionary.schema)
            self.array.dictionary = ctypes.addressof(dictionary.array)


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def stream_in(capsule: object) -> int:
    """The address of the stream that `__arrow_c_stream__` has given. It is valid for as long as the capsule lives."""
    return int(_capsule_pointer(capsule, b"arrow_array_stream"))
