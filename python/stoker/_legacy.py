"""The names of TensorRT 8.6 that programs still use, each said in today's."""

from collections.abc import Sequence
from typing import Any, SupportsInt

from stoker import _core
from stoker._core import DataType, MemoryPoolType, TensorFormat, TensorIOMode, TensorLocation
from stoker._extend import into_base
from stoker._values import Dims

Bindings = Sequence[SupportsInt]


@into_base
class _Builder(_core.Builder):
    @property
    def max_batch_size(self) -> int:
        return 1

    @max_batch_size.setter
    def max_batch_size(self, size: int) -> None:
        """Batches are always explicit, so the size has no effect."""

    def build_engine(self, network: _core.INetworkDefinition, config: _core.IBuilderConfig) -> _core.ICudaEngine:
        return self.build_engine_with_config(network, config)


@into_base
class _Config(_core.IBuilderConfig):
    @property
    def max_workspace_size(self) -> int:
        return self.get_memory_pool_limit(MemoryPoolType.WORKSPACE)

    @max_workspace_size.setter
    def max_workspace_size(self, size: int) -> None:
        self.set_memory_pool_limit(MemoryPoolType.WORKSPACE, size)


@into_base
class _Engine(_core.ICudaEngine):
    """The bindings are the inputs and outputs in order, once for each profile. Each has an index and a name."""

    @property
    def max_batch_size(self) -> int:
        return 1

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return False

    @property
    def num_bindings(self) -> int:
        return self.num_io_tensors * self.num_optimization_profiles

    def __getitem__(self, binding: int | str) -> Any:
        return self.get_binding_index(binding) if isinstance(binding, str) else self.get_binding_name(binding)

    def get_binding_name(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        return self.get_tensor_name(range(self.num_bindings)[index] % self.num_io_tensors)

    def get_binding_index(self, name: str) -> int:
        """In the first profile, or in profile K if " [profile K]" follows the name."""
        suffixes = ["", *(f" [profile {k}]" for k in range(1, self.num_optimization_profiles))]
        names = [each + suffix for suffix in suffixes for each in self]
        return names.index(name) if name in names else -1

    def binding_is_input(self, index: int | str) -> bool:
        return self.get_tensor_mode(self.get_binding_name(index)) == TensorIOMode.INPUT

    def is_shape_binding(self, binding: int | str) -> bool:
        return self.is_shape_inference_io(self.get_binding_name(binding))

    def is_execution_binding(self, binding: int | str) -> bool:
        return self.get_location(binding) == TensorLocation.DEVICE

    def get_location(self, index: int | str) -> TensorLocation:
        return self.get_tensor_location(self.get_binding_name(index))

    def get_binding_shape(self, index: int | str) -> Dims:
        return self.get_tensor_shape(self.get_binding_name(index))

    def get_binding_dtype(self, index: int | str) -> DataType:
        return self.get_tensor_dtype(self.get_binding_name(index))

    def get_binding_format(self, index: int | str) -> TensorFormat:
        return self.get_tensor_format(self.get_binding_name(index))

    def get_binding_format_desc(self, index: int | str) -> str:
        return self.get_tensor_format_desc(self.get_binding_name(index))

    def get_binding_bytes_per_component(self, index: int | str) -> int:
        return self.get_tensor_bytes_per_component(self.get_binding_name(index))

    def get_binding_components_per_element(self, index: int | str) -> int:
        return self.get_tensor_components_per_element(self.get_binding_name(index))

    def get_binding_vectorized_dim(self, index: int | str) -> int:
        return self.get_tensor_vectorized_dim(self.get_binding_name(index))

    def get_profile_shape(self, profile_index: int, binding: int | str) -> list[Dims]:
        return self.get_tensor_profile_shape(self.get_binding_name(binding), profile_index)

    def get_profile_shape_input(self, profile_index: int, binding: int | str) -> list[list[int]]:
        return self.get_tensor_profile_values(profile_index, self.get_binding_name(binding))


@into_base
class _Context(_core.IExecutionContext):
    @property
    def active_optimization_profile(self) -> int:
        return self._profile_index

    @active_optimization_profile.setter
    def active_optimization_profile(self, index: int) -> None:
        if not self.set_optimization_profile_async(index, 0):
            raise IndexError(f"there is no profile {index}")

    def set_binding_shape(self, binding: int, shape: Sequence[int]) -> bool:
        return self.set_input_shape(self.engine.get_binding_name(binding), shape)

    def get_binding_shape(self, binding: int) -> Dims:
        return self.get_tensor_shape(self.engine.get_binding_name(binding))

    def get_strides(self, binding: int) -> Dims:
        return self.get_tensor_strides(self.engine.get_binding_name(binding))

    def execute_async_v2(
        self, bindings: Bindings, stream_handle: SupportsInt, input_consumed: SupportsInt | None = None
    ) -> bool:
        return (
            self.set_tensor_addresses(bindings)
            and self.set_input_consumed_event(input_consumed)
            and self.execute_async_v3(stream_handle)
        )

    # The tensors' shapes hold the batch, so these two do not use its size.
    def execute_async(
        self,
        batch_size: int = 1,
        bindings: Bindings = (),
        stream_handle: SupportsInt = 0,
        input_consumed: SupportsInt | None = None,
    ) -> bool:
        return self.execute_async_v2(bindings, stream_handle, input_consumed)

    def execute(self, batch_size: int = 1, bindings: Bindings = ()) -> bool:
        return self.execute_v2(bindings)
