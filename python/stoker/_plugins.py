"""Plugins' values, and the classes that plugins written in Python derive from."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stoker import _core
from stoker._core import (
    DataType,
    IDimensionExpr,
    IExprBuilder,
    IPluginCreator,
    IPluginResourceContext,
    ITensor,
    PluginCapabilityType,
    PluginFieldType,
    TensorFormat,
    TensorRTPhase,
)
from stoker._extend import into_base
from stoker._values import Array, Buffer, Dims, copy_from

# How each is stored. NumPy lacks BF16 and FP8, so those are their bits.
_STORAGE: dict[PluginFieldType, Any] = {
    PluginFieldType.FLOAT16: np.float16,
    PluginFieldType.FLOAT32: np.float32,
    PluginFieldType.FLOAT64: np.float64,
    PluginFieldType.INT8: np.int8,
    PluginFieldType.INT16: np.int16,
    PluginFieldType.INT32: np.int32,
    PluginFieldType.INT64: np.int64,
    PluginFieldType.CHAR: np.uint8,
    PluginFieldType.UNKNOWN: np.uint8,
    PluginFieldType.BF16: np.uint16,
    PluginFieldType.FP8: np.uint8,
    PluginFieldType.DIMS: np.dtype([("nb_dims", np.int32), ("d", np.int64, Dims.MAX_DIMS)], align=True),
}


class PluginField:
    """A named setting of a plugin. With no type, it has that of its array."""

    def __init__(self, name: str = "", data: Buffer | None = None, type: PluginFieldType | None = None) -> None:
        if data is None:
            array = np.empty(0, np.uint8)
        else:
            array = np.ascontiguousarray(data if isinstance(data, np.ndarray | np.generic) else memoryview(data))
        fitting = (each for each, storage in _STORAGE.items() if array.dtype == storage and array.dtype != np.uint8)
        self.name = name
        self.data: Array = array
        self.type = type or next(fitting, PluginFieldType.UNKNOWN)
        if self.type not in _STORAGE:
            raise TypeError(f"the field '{name}' has the packed type {self.type.name}, which is not supported")
        storage = np.dtype(_STORAGE[self.type])
        if array.size and storage.kind in "if" and array.dtype != storage and array.dtype != np.uint8:
            raise TypeError(f"the field '{name}' has the type {self.type.name}, but its data is {array.dtype}")

    @property
    def size(self) -> int:
        return int(self.data.nbytes // np.dtype(_STORAGE[self.type]).itemsize)

    @property
    def address(self) -> int:
        return self.data.ctypes.data if self.data.size else 0

    @classmethod
    def copied_from(cls, name: str, address: int, type: PluginFieldType, size: int) -> "PluginField":
        return cls(name, copy_from(address, size if address else 0, _STORAGE.get(type, np.uint8)), type)


class PluginFieldCollection(list[PluginField]):
    pass


@dataclasses.dataclass
class PluginTensorDesc:
    dims: Dims
    type: DataType
    format: TensorFormat
    scale: float


@dataclasses.dataclass
class DynamicPluginTensorDesc:
    desc: PluginTensorDesc
    min: Dims
    max: Dims
    opt: Dims


class DimsExprs(list[Any]):
    """A shape whose extents are IDimensionExprs, or that many places for them."""

    def __init__(self, extents: int | Iterable[IDimensionExpr] = ()) -> None:
        super().__init__([None] * extents if isinstance(extents, int) else extents)


class IPluginV3:
    """A plugin derives from this and from its three capabilities."""

    def get_capability_interface(self, type: PluginCapabilityType) -> Any:
        return self

    def clone(self) -> "IPluginV3":
        return copy.copy(self)


class IPluginV3OneCore:
    plugin_name: str
    plugin_version = "1"
    plugin_namespace = ""


class IPluginV3OneBuild:
    num_outputs: int

    def get_output_data_types(self, input_types: list[DataType]) -> Sequence[DataType]:
        raise NotImplementedError

    def get_output_shapes(
        self, inputs: list[DimsExprs], shape_inputs: list[DimsExprs], expr_builder: IExprBuilder
    ) -> Sequence[DimsExprs]:
        """The expressions and their builder last only for this call."""
        raise NotImplementedError

    def supports_format_combination(self, pos: int, in_out: list[DynamicPluginTensorDesc], num_inputs: int) -> bool:
        raise NotImplementedError

    def configure_plugin(self, inputs: list[DynamicPluginTensorDesc], outputs: list[DynamicPluginTensorDesc]) -> None:
        pass

    def get_workspace_size(self, inputs: list[DynamicPluginTensorDesc], outputs: list[DynamicPluginTensorDesc]) -> int:
        return 0

    def get_valid_tactics(self) -> Sequence[int]:
        return []


class IPluginV3OneRuntime:
    # True lets a CUDA graph stand in for `enqueue`, which must then do nothing but issue work to its stream.
    capturable = False

    def attach_to_context(self: Any, resource_context: IPluginResourceContext) -> IPluginV3:
        """A plugin for one execution context."""
        attached: IPluginV3 = self.clone()
        return attached

    def set_tactic(self, tactic: int) -> None:
        pass

    def on_shape_change(self, inputs: list[PluginTensorDesc], outputs: list[PluginTensorDesc]) -> None:
        pass

    def enqueue(
        self,
        input_desc: list[PluginTensorDesc],
        output_desc: list[PluginTensorDesc],
        inputs: list[int],
        outputs: list[int],
        workspace: int,
        stream: int,
    ) -> None:
        raise NotImplementedError

    def get_fields_to_serialize(self) -> PluginFieldCollection:
        """What the engine file keeps, and gives to the creator when it is loaded."""
        raise NotImplementedError


class IPluginCreatorV3One:
    name: str
    plugin_version = "1"
    plugin_namespace = ""
    field_names: Sequence[PluginField] = ()

    def create_plugin(self, name: str, field_collection: PluginFieldCollection, phase: TensorRTPhase) -> IPluginV3:
        raise NotImplementedError


# The library's stand-in for each creator that is written in Python, and the way back.
_stand_ins: dict[int, _core.IPluginCreatorInterface] = {}
_originals: dict[_core.IPluginCreatorInterface, IPluginCreatorV3One] = {}


def _native(creator: IPluginCreatorV3One | _core.IPluginCreatorInterface) -> _core.IPluginCreatorInterface:
    if isinstance(creator, _core.IPluginCreatorInterface):
        return creator
    if id(creator) not in _stand_ins:
        stand_in = _stand_ins[id(creator)] = _core._adapt_creator(creator)
        _originals[stand_in] = creator
    return _stand_ins[id(creator)]


@into_base
class _Registry(_core.IPluginRegistry):
    def register_creator(
        self, creator: IPluginCreatorV3One | _core.IPluginCreatorInterface, plugin_namespace: str = ""
    ) -> bool:
        return self._register_creator(_native(creator), plugin_namespace)

    def deregister_creator(self, creator: IPluginCreatorV3One | _core.IPluginCreatorInterface) -> bool:
        return self._deregister_creator(_native(creator))

    def get_creator(self, name: str, version: str, namespace: str = "") -> Any:
        """A creator of either generation, or None."""
        creator = self._get_creator(name, version, namespace)
        return _originals.get(creator, creator)

    @property
    def all_creators(self) -> list[Any]:
        return [_originals.get(creator, creator) for creator in self._all_creators()]

    @property
    def all_creators_recursive(self) -> list[Any]:
        return self.all_creators

    @property
    def plugin_creator_list(self) -> list[IPluginCreator]:
        return [creator for creator in self._all_creators() if isinstance(creator, IPluginCreator)]


@into_base
class _Network(_core.INetworkDefinition):
    def add_plugin_v3(
        self, inputs: Sequence[ITensor], shape_inputs: Sequence[ITensor], plugin: IPluginV3 | _core.NativePluginV3
    ) -> _core.IPluginV3Layer:
        native = plugin if isinstance(plugin, _core.NativePluginV3) else _core._adapt_plugin(plugin)
        return self._add_plugin_v3(inputs, shape_inputs, native)
