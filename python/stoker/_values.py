"""Shapes, weights and element types."""

import ctypes
import importlib
import math
import mmap
from collections.abc import Iterable
from typing import Any, ClassVar, SupportsIndex, SupportsInt, TypeAlias, overload

import numpy as np
import numpy.typing as npt

from stoker._core import DataType, IHostMemory

Array: TypeAlias = npt.NDArray[Any]
Buffer: TypeAlias = bytes | bytearray | memoryview | mmap.mmap | IHostMemory | Array

# NumPy, ml_dtypes, PyTorch and CuPy agree on these names.
TYPE_NAMES = {
    DataType.FLOAT: "float32",
    DataType.HALF: "float16",
    DataType.DOUBLE: "float64",
    DataType.BF16: "bfloat16",
    DataType.BOOL: "bool",
    DataType.INT8: "int8",
    DataType.INT16: "int16",
    DataType.INT32: "int32",
    DataType.INT64: "int64",
    DataType.UINT8: "uint8",
    DataType.UINT16: "uint16",
    DataType.UINT32: "uint32",
    DataType.UINT64: "uint64",
    DataType.FP8: "float8_e4m3fn",
    DataType.FP8E4M3FNUZ: "float8_e4m3fnuz",
    DataType.FP8E5M2: "float8_e5m2",
    DataType.FP8E5M2FNUZ: "float8_e5m2fnuz",
    DataType.E8M0: "float8_e8m0fnu",
    DataType.FP6E2M3: "float6_e2m3fn",
    DataType.FP6E3M2: "float6_e3m2fn",
    DataType.UNPACKED_FP4: "float4_e2m1fn",
    DataType.UNPACKED_INT4: "int4",
    DataType.UINT4: "uint4",
    DataType.INT2: "int2",
    DataType.UINT2: "uint2",
}
_TYPES_BY_NAME = {name: dtype for dtype, name in TYPE_NAMES.items()}


def nptype(trt_type: DataType) -> type[np.generic]:
    """NumPy's scalar type for an element type. Those that NumPy lacks, such as bfloat16, come from ml_dtypes."""
    if trt_type not in TYPE_NAMES:
        raise TypeError(f"NumPy has no type for {trt_type}")
    name = TYPE_NAMES[trt_type]
    found: type[np.generic] = np.sctypeDict.get(name) or getattr(importlib.import_module("ml_dtypes"), name)
    return found


def data_type_of(array: Array) -> DataType:
    if array.dtype.name not in _TYPES_BY_NAME or not array.dtype.isnative:
        raise TypeError(f"no tensor can have the type {array.dtype}")
    return _TYPES_BY_NAME[array.dtype.name]


def volume(iterable: Iterable[int]) -> int:
    """The number of elements of a shape."""
    return math.prod(iterable)


def copy_from(address: int, count: int, dtype: npt.DTypeLike) -> Array:
    array = np.empty(count, dtype)
    ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array


class Dims(list[int]):
    """A shape, in which -1 is a dynamic extent. It can be edited as a list, and otherwise behaves as a tuple."""

    __slots__ = ()
    MAX_DIMS: ClassVar[int] = 8

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        return tuple(self)[index]

    def __add__(self, other: Iterable[Any]) -> Any:
        return (*self, *other)

    def __radd__(self, other: Iterable[int]) -> Any:
        return (*other, *self)

    def __repr__(self) -> str:
        return repr(tuple(self))


class _FixedDims(Dims):
    __slots__ = ()
    _RANK: ClassVar[int]

    def __init__(self, *extents: Any) -> None:
        super().__init__(extents[0] if len(extents) == 1 else extents or [0] * self._RANK)
        if len(self) != self._RANK:
            raise ValueError(f"{type(self).__name__} takes {self._RANK} extents, not {len(self)}")


class Dims2(_FixedDims):
    _RANK = 2


class Dims3(_FixedDims):
    _RANK = 3


class Dims4(_FixedDims):
    _RANK = 4


class DimsHW(Dims2):
    h = property(lambda self: self[0], lambda self, value: self.__setitem__(0, value))
    w = property(lambda self: self[1], lambda self, value: self.__setitem__(1, value))


class Permutation(Dims):
    """Axis i of the result is axis self[i] of the input."""


class Weights:
    """Values for a layer or a refitter, which copy them: an array, `count` elements at an address, or none."""

    @overload
    def __init__(self, a: "WeightsLike | DataType | None" = None, /) -> None: ...
    @overload
    def __init__(self, type: DataType, ptr: SupportsInt, count: int, /) -> None: ...
    def __init__(self, source: Any = None, address: SupportsInt = 0, count: int = 0, /) -> None:
        self._owner: object = source
        if isinstance(source, np.ndarray | np.generic):
            self._owner = array = np.ascontiguousarray(source)
            source, address, count = data_type_of(array), array.ctypes.data, array.size
        elif isinstance(source, Weights):
            source, address, count = source.dtype, source.address, source.size
        elif not isinstance(source, DataType | None):
            raise TypeError(f"weights are a NumPy array, not {type(source).__name__}")
        self.dtype: DataType = source or DataType.FLOAT
        self.address: int = int(address)
        self.size: int = count

    @property
    def nbytes(self) -> int:
        return math.ceil(self.size * self.dtype.itemsize)

    def __len__(self) -> int:
        return self.size

    def numpy(self) -> Array:
        """A flat copy of weights that are in host memory."""
        if self.size and not self.address:
            raise ValueError("these weights have a type and a size, but no values")
        return copy_from(self.address, self.size, nptype(self.dtype))


WeightsLike: TypeAlias = Weights | Array | np.generic
