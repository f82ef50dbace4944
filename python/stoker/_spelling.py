"""Where TensorRT's Python API has another form than its C++ API, such as protocols and calls with several results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsInt

import numpy as np
import numpy.typing as npt

from stoker import _core
from stoker._core import ErrorCode, IGpuAllocator, ILayer, MatrixOperation, OptProfileSelector
from stoker._extend import into_base
from stoker._values import Dims, data_type_of


def _write_only(setter: Callable[[Any, Any], None]) -> Any:
    return property(None, setter)


class ParserError:
    """A copy of one of a parser's errors, so that it outlives clear_errors."""

    code: Callable[[], ErrorCode]
    desc: Callable[[], str]
    node: Callable[[], int]
    node_name: Callable[[], str]
    node_operator: Callable[[], str]
    file: Callable[[], str]
    line: Callable[[], int]
    func: Callable[[], str]

    def __init__(self, error: _core._ParserError | None) -> None:
        if error is None:
            raise IndexError("the parser has no error of that index")
        for name in ParserError.__annotations__:
            fact = getattr(error, name)()
            setattr(self, name, lambda fact=fact: fact)

    def __repr__(self) -> str:
        return f"{self.code().name}: {self.desc()}"


@into_base
class _OnnxParser(_core.OnnxParser):
    def get_error(self, index: int) -> ParserError:
        return ParserError(self._get_error(index))


@into_base
class _OnnxParserRefitter(_core.OnnxParserRefitter):
    def get_error(self, index: int) -> ParserError:
        return ParserError(self._get_error(index))


@into_base
class _HostMemory(_core.IHostMemory):
    if TYPE_CHECKING:

        def __buffer__(self, flags: int, /) -> memoryview: ...


@into_base
class _Network(_core.INetworkDefinition):
    def get_layer(self, index: int) -> ILayer:
        """A plain ILayer. Assign the class that its type names to its __class__ to reach its settings."""
        layer = self._get_layer(index)
        return layer and layer._plain()

    def __len__(self) -> int:
        return self.num_layers

    def __bool__(self) -> bool:
        return True  # Programs write `if not network` to see whether one was made.

    def __getitem__(self, index: int) -> ILayer:
        return self.get_layer(range(self.num_layers)[index])

    def __iter__(self) -> Iterator[ILayer]:
        return map(self.get_layer, range(self.num_layers))


@into_base
class _Tensor(_core.ITensor):
    @property
    def dynamic_range(self) -> tuple[float, float] | None:
        return (self.dynamic_range_min, self.dynamic_range_max) if self.dynamic_range_is_set else None

    @dynamic_range.setter
    def dynamic_range(self, bounds: Sequence[float]) -> None:
        if not self.set_dynamic_range(*bounds):
            raise ValueError(f"{bounds} cannot be a dynamic range")


@into_base
class _Layer(ILayer):
    def __setattr__(self, name: str, value: Any) -> None:
        """Programs assign to __class__ to reach a layer's settings. A wrong class would crash, so it is checked."""
        if name == "__class__" and not isinstance(own := self._in_own_class(), value):
            raise TypeError(f"the layer '{self.name}' is an {type(own).__name__}, not an {value.__name__}")
        object.__setattr__(self, name, value)


@into_base
class _MatrixMultiplyLayer(_core.IMatrixMultiplyLayer):
    @property
    def op0(self) -> MatrixOperation:
        return self._get_operation(0)

    @op0.setter
    def op0(self, op: MatrixOperation) -> None:
        self._set_operation(0, op)

    @property
    def op1(self) -> MatrixOperation:
        return self._get_operation(1)

    @op1.setter
    def op1(self, op: MatrixOperation) -> None:
        self._set_operation(1, op)


@into_base
class _ResizeLayer(_core.IResizeLayer):
    @property
    def scales(self) -> list[float]:
        return self._get_scales()

    @scales.setter
    def scales(self, scales: Sequence[float]) -> None:
        self.set_scales(scales)


@into_base
class _Profile(_core.IOptimizationProfile):
    def set_shape(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        for selector, shape in zip(OptProfileSelector, (min, opt, max), strict=True):
            if not self._set_dimensions(input, selector, shape):
                raise ValueError(f"{tuple(shape)} cannot be a shape of '{input}'; the logger has the cause")

    def get_shape(self, input: str) -> list[Dims]:
        """The minimum, optimum and maximum; or nothing if they are not set."""
        shapes = [self._get_dimensions(input, selector) for selector in OptProfileSelector]
        return [] if None in shapes else shapes

    def set_shape_input(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        """The range of an input whose values decide shapes. Such an input lies in host memory."""
        for selector, values in zip(OptProfileSelector, (min, opt, max), strict=True):
            if not self._set_shape_values(input, selector, np.ravel(values).tolist()):
                raise ValueError(f"{values} cannot be the values of '{input}'; the logger has the cause")

    def get_shape_input(self, input: str) -> list[list[int]]:
        values = [self._get_shape_values(input, selector) for selector in OptProfileSelector]
        return values if all(values) else []

    def __bool__(self) -> bool:
        return self.is_valid()


@into_base
class _Config(_core.IBuilderConfig):
    def set_samples(self, samples: Sequence[Mapping[str, npt.ArrayLike]]) -> None:
        """Real inputs, by name. A build keeps wide what overflows FP16 on them, and calibrates INT8 and FP8 on them."""
        arrays = [{name: np.asarray(value, order="C") for name, value in sample.items()} for sample in samples]
        rows = [[(name, data_type_of(x), x.shape, x.ctypes.data) for name, x in each.items()] for each in arrays]
        self._set_samples(rows, arrays)


@into_base
class _Builder(_core.Builder):
    gpu_allocator: IGpuAllocator | None = _write_only(_core.Builder._set_gpu_allocator)


@into_base
class _Runtime(_core.Runtime):
    gpu_allocator: IGpuAllocator | None = _write_only(_core.Runtime._set_gpu_allocator)


@into_base
class _Engine(_core.ICudaEngine):
    def __iter__(self) -> Iterator[str]:
        return map(self.get_tensor_name, range(self.num_io_tensors))

    def __len__(self) -> int:
        return self.num_io_tensors

    def get_tensor_profile_shape(self, name: str, profile_index: int) -> list[Dims]:
        """The minimum, optimum and maximum. It works for static inputs too."""
        return [self._get_profile_shape(name, profile_index, selector) for selector in OptProfileSelector]

    def get_tensor_profile_values(self, profile_index: int, name: str) -> list[list[int]]:
        """The same, of the values of an input that decides shapes."""
        return [self._get_profile_values(name, profile_index, selector) for selector in OptProfileSelector]


@into_base
class _Context(_core.IExecutionContext):
    device_memory: SupportsInt = _write_only(_core.IExecutionContext._set_device_memory)
