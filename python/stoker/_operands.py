"""Checks what a caller gives for an input, and finds where it lies."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from stoker._core import DataType, _locate
from stoker._frameworks import NUMPY, Framework, Shape, framework_of
from stoker._values import TYPE_NAMES, Array


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or an output of a model. An extent of -1 is dynamic."""

    name: str
    dtype: DataType
    shape: Shape
    decides_shapes: bool = False  # Such an input is read on the host.

    def __str__(self) -> str:
        return f"{self.name}: {TYPE_NAMES[self.dtype]}{list(self.shape)}"


class Operand(NamedTuple):
    array: Any  # keeps the address valid
    framework: Framework
    address: int
    shape: Shape
    gpu: int


def operand_for(port: Port, value: Any) -> Operand:
    framework = framework_of(value.__class__)
    if framework is None:
        framework, value = NUMPY, _as_numpy(port, value)
    if value.dtype != framework.dtype(port.dtype):
        raise TypeError(f"input '{port.name}' must be {TYPE_NAMES[port.dtype]}, but it is {value.dtype}")
    address, shape, gpu, is_usable = _locate(framework.export(value))
    if not is_usable:
        return operand_for(port, framework.dense_copy(value))
    return Operand(value, framework, address, shape, gpu)


def _as_numpy(port: Port, value: Any) -> Array:
    if hasattr(value, "__dlpack__"):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError) as cause:
            raise TypeError(
                f"input '{port.name}' is a {type(value).__name__} that NumPy cannot read; on a GPU, give it through "
                "torch.from_dlpack or cupy.from_dlpack"
            ) from cause
    if isinstance(value, np.generic):
        return np.asarray(value)
    if isinstance(value, dict):
        raise TypeError(f"input '{port.name}' must be an array; give a dict of inputs as model(**inputs)")
    if not isinstance(value, int | float | list | tuple):
        raise TypeError(f"input '{port.name}' must be an array, but it is a {type(value).__name__}")
    return array_from_numbers(port, value)


def array_from_numbers(port: Port, value: object) -> Array:
    """Python's numbers have no width, so they take the input's."""
    wanted, found = NUMPY.dtype(port.dtype), np.asarray(value)
    if found.size and found.dtype.kind not in {"b": "b", "i": "biu", "u": "biu"}.get(wanted.kind, "biuf"):
        raise TypeError(f"input '{port.name}' must be {wanted}, but it holds {found.dtype}")
    return np.asarray(found.tolist(), wanted)  # Unlike a cast, this refuses an integer that does not fit.
