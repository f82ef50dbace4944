"""What a model needs of NumPy, PyTorch and CuPy. None but NumPy is imported unless the caller has done so."""

import abc
import functools
import sys
from typing import Any

import numpy as np

from stoker._core import DataType, _locate
from stoker._values import TYPE_NAMES, Array, nptype

HOST = -1  # in place of a GPU's number

Shape = tuple[int, ...]


class Framework(abc.ABC):
    def __init__(self) -> None:
        self.dtype = functools.cache(self._dtype)

    @abc.abstractmethod
    def _dtype(self, dtype: DataType) -> Any: ...

    @abc.abstractmethod
    def export(self, array: Any) -> object:
        """What DLPack is to read. Streams are not its concern, as the run goes on the array's current one."""

    @abc.abstractmethod
    def dense_copy(self, array: Any) -> Any: ...

    @abc.abstractmethod
    def empty(self, shape: Shape, dtype: DataType, gpu: int) -> Any: ...

    def address(self, array: Any) -> int:
        return _locate(self.export(array))[0]


class GpuFramework(Framework):
    @abc.abstractmethod
    def upload(self, array: Any, gpu: int) -> Any: ...

    @abc.abstractmethod
    def download(self, array: Any) -> Any: ...

    @abc.abstractmethod
    def stream_handle(self, gpu: int) -> int: ...

    @abc.abstractmethod
    def stream(self, gpu: int) -> Any:
        """The current stream, as an object that has `synchronize`."""

    @abc.abstractmethod
    def is_capturing(self, gpu: int) -> bool: ...


class NumPy(Framework):
    def _dtype(self, dtype: DataType) -> Any:
        return np.dtype(nptype(dtype))

    def export(self, array: Array) -> object:
        # NumPy cannot export the types of ml_dtypes.
        return array.view(f"u{array.itemsize}") if array.dtype.isbuiltin == 2 else array

    def dense_copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def empty(self, shape: Shape, dtype: DataType, gpu: int) -> Array:
        return np.empty(shape, self.dtype(dtype))


class PyTorch(GpuFramework):
    def __init__(self, torch: Any) -> None:
        super().__init__()
        self._torch = torch
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._device = functools.cache(lambda gpu: torch.device("cpu") if gpu == HOST else torch.device("cuda", gpu))

    def _dtype(self, dtype: DataType) -> Any:
        return getattr(self._torch, TYPE_NAMES[dtype])

    def export(self, array: Any) -> object:
        return self._to_dlpack(array)

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def dense_copy(self, array: Any) -> Any:
        return array.detach().clone(memory_format=self._torch.contiguous_format)

    def empty(self, shape: Shape, dtype: DataType, gpu: int) -> Any:
        return self._torch.empty(shape, dtype=self.dtype(dtype), device=self._device(gpu))

    def upload(self, array: Any, gpu: int) -> Any:
        return self._torch.asarray(array, copy=True, requires_grad=False).to(self._device(gpu))

    def download(self, array: Any) -> Any:
        return array.cpu()

    def stream_handle(self, gpu: int) -> int:
        # The public call makes a Stream object, which takes longer than launching a graph.
        return int(self._torch._C._cuda_getCurrentRawStream(gpu))

    def stream(self, gpu: int) -> Any:
        return self._torch.cuda.current_stream(gpu)

    def is_capturing(self, gpu: int) -> bool:
        return bool(self._torch.cuda.is_current_stream_capturing())


class CuPy(GpuFramework):
    def __init__(self, cupy: Any) -> None:
        super().__init__()
        self._cupy = cupy

    def _dtype(self, dtype: DataType) -> Any:
        return NUMPY.dtype(dtype)

    def export(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)

    def dense_copy(self, array: Any) -> Any:
        with array.device:
            return array.copy(order="C")

    def empty(self, shape: Shape, dtype: DataType, gpu: int) -> Any:
        with self._cupy.cuda.Device(gpu):
            return self._cupy.empty(shape, self.dtype(dtype))

    def upload(self, array: Any, gpu: int) -> Any:
        with self._cupy.cuda.Device(gpu):
            return self._cupy.asarray(array)

    def download(self, array: Any) -> Any:
        return array.get()

    def stream_handle(self, gpu: int) -> int:
        return int(self.stream(gpu).ptr)

    def stream(self, gpu: int) -> Any:
        return self._cupy.cuda.get_current_stream(gpu)

    def is_capturing(self, gpu: int) -> bool:
        return bool(self.stream(gpu).is_capturing())


NUMPY = NumPy()


@functools.cache
def _framework_named(module: str) -> Framework:
    return (PyTorch if module == "torch" else CuPy)(sys.modules[module])


@functools.cache
def framework_of(kind: type) -> Framework | None:
    if issubclass(kind, np.ndarray):
        return NUMPY
    for module, name in (("torch", "Tensor"), ("cupy", "ndarray")):
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            return _framework_named(module)
    return None
