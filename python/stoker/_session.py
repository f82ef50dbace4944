"""One execution context, run on arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from stoker._core import IBuffer, ICudaEngine, IDevice, IOutputAllocator
from stoker._errors import LOGGER, checked
from stoker._frameworks import HOST, NUMPY, Framework, GpuFramework, Shape
from stoker._operands import Operand, Port, operand_for
from stoker._values import Dims

# Makes room for an output, and gives what holds it and its address.
Place = Callable[[Port, Shape], tuple[Any, int]]


class _LateOutput(IOutputAllocator):
    """An output whose shape is known only during a run."""

    def __init__(self, port: Port) -> None:
        super().__init__()
        self.port = port
        self.place: Place | None = None
        self.holder: Any = None
        self.shape: Shape = ()

    def reallocate_output_async(self, tensor_name: str, memory: int, size: int, alignment: int, stream: int) -> int:
        assert self.place
        self.holder, address = self.place(self.port, (size // self.port.dtype.itemsize,))
        return address

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        self.shape = tuple(shape)


class Session:
    """It serves one call at a time."""

    def __init__(self, engine: ICudaEngine, device: IDevice, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
        self._engine = engine
        self._device = device
        self._gpu = device.ordinal
        self._inputs = inputs
        self._outputs = outputs
        self._context = checked(engine.create_execution_context())
        self._own_stream = checked(device.create_stream())
        self._staging: dict[tuple[bool, str], tuple[IBuffer, int]] = {}

        self._profiles = [
            [engine.get_tensor_profile_shape(port.name, profile) for port in inputs]
            for profile in range(engine.num_optimization_profiles)
        ]
        self._input_shapes: list[Shape] | None = None
        self._output_shapes: dict[str, Shape] = {}
        self._late: dict[str, _LateOutput] = {}
        self._has_shape_inputs = any(port.decides_shapes for port in inputs)
        positions = {port.name: position for position, port in enumerate(inputs)}
        aliased = {port.name: engine.get_aliased_input_tensor(port.name) for port in outputs}
        self._aliases = {output: positions[name] for output, name in aliased.items() if name}
        # The caller's stream that may still be using the context's memory.
        self._busy_stream: Any = None
        self._busy_handle: int | None = None

    def run(self, values: Sequence[Any]) -> dict[str, Any]:
        operands = list(map(operand_for, self._inputs, values))
        shapes = [operand.shape for operand in operands]
        if shapes != self._input_shapes:
            self._set_shapes(shapes)

        framework: Framework = NUMPY
        for operand in operands:
            if operand.gpu != HOST:
                assert isinstance(operand.framework, GpuFramework)
                return self._run_on_gpu_arrays(operand.framework, operands, values)
            if framework is NUMPY:
                framework = operand.framework
        if self._gpu == HOST:
            return self._run_in_place(framework, operands, values, 0)
        return self._run_staged(framework, operands, values)

    def cancel(self) -> None:
        self._context.cancel()

    def _set_shapes(self, shapes: list[Shape]) -> None:
        LOGGER.pass_on_errors()
        self._input_shapes = None
        if len(self._profiles) > 1:
            checked(self._context.set_optimization_profile_async(self._profile_for(shapes), 0))
        for port, shape in zip(self._inputs, shapes, strict=True):
            if len(shape) > Dims.MAX_DIMS:
                raise ValueError(
                    f"input '{port.name}' has the shape {list(port.shape)}, but it was given {list(shape)}"
                )
            checked(self._context.set_input_shape(port.name, shape), ValueError)
        for port in self._outputs:
            shape = (
                (-1,)
                if self._has_shape_inputs
                else tuple(checked(self._context.get_tensor_shape(port.name), ValueError))
            )
            self._output_shapes[port.name] = shape
            if -1 in shape and port.name not in self._late and port.name not in self._aliases:
                self._late[port.name] = _LateOutput(port)
                checked(self._context.set_output_allocator(port.name, self._late[port.name]))
        self._input_shapes = shapes

    def _profile_for(self, shapes: list[Shape]) -> int:
        """The first that has room for the shapes."""
        faults = []
        for profile, ranges in enumerate(self._profiles):
            for port, shape, (least, _, most) in zip(self._inputs, shapes, ranges, strict=True):
                if not all(low <= extent <= high for low, extent, high in zip(least, shape, most, strict=False)):
                    faults.append(f"'{port.name}' is {shape}, and profile {profile} allows {least} to {most}")
                    break
            else:
                return profile
        raise ValueError(f"no optimisation profile fits the inputs: {'; '.join(faults)}")

    def _run_on_gpu_arrays(
        self, framework: GpuFramework, operands: list[Operand], values: Sequence[Any]
    ) -> dict[str, Any]:
        for position, (port, operand) in enumerate(zip(self._inputs, operands, strict=True)):
            if operand.gpu not in (HOST, self._gpu):
                raise ValueError(
                    f"input '{port.name}' is on GPU {operand.gpu}, but the model is on {self._device.description}"
                )
            if operand.gpu != HOST and operand.framework is not framework:
                raise TypeError(f"input '{port.name}' is on the GPU in another framework than the inputs before it")
            if port.decides_shapes and operand.gpu != HOST:
                operands[position] = operand_for(port, framework.download(operand.array))
            elif not port.decides_shapes and operand.gpu == HOST:
                operands[position] = operand_for(port, framework.upload(operand.array, self._gpu))

        handle = framework.stream_handle(self._gpu)
        if handle != self._busy_handle:
            if not framework.is_capturing(self._gpu):
                self._wait_for_last_run()
            self._busy_stream, self._busy_handle = framework.stream(self._gpu), handle
        return self._run_in_place(framework, operands, values, handle)

    def _wait_for_last_run(self) -> None:
        if self._busy_stream is not None:
            self._busy_stream.synchronize()
            self._busy_stream = self._busy_handle = None

    def _run_in_place(
        self, framework: Framework, operands: list[Operand], values: Sequence[Any], stream: int
    ) -> dict[str, Any]:
        def place(port: Port, shape: Shape) -> tuple[Any, int]:
            array = framework.empty(shape, port.dtype, self._gpu)
            return array, framework.address(array)

        updated = self._updated_inputs(operands, values) if self._aliases else {}
        results = self._enqueue([operand.address for operand in operands], place, stream)
        for name, late in self._late.items():
            results[name] = results[name][: math.prod(late.shape)].reshape(late.shape)
        return results | updated if updated else results

    def _run_staged(self, framework: Framework, operands: list[Operand], values: Sequence[Any]) -> dict[str, Any]:
        """Host arrays and a model on a GPU. Buffers of its own keep their addresses, so runs replay a graph."""

        def place(port: Port, shape: Shape) -> tuple[int, int]:
            address = self._staging_buffer(False, port, shape)
            return address, address

        self._wait_for_last_run()
        updated = self._updated_inputs(operands, values) if self._aliases else {}
        stream, addresses, results = self._own_stream, [], {}
        try:
            for port, operand in zip(self._inputs, operands, strict=True):
                address = operand.address
                if not port.decides_shapes:
                    address = self._staging_buffer(True, port, operand.shape)
                    checked(stream.copy(address, operand.address, _size_of(port, operand.shape)))
                addresses.append(address)
            sources = self._enqueue(addresses, place, stream.handle)
            for port in self._outputs:
                shape = self._late[port.name].shape if port.name in self._late else self._output_shapes[port.name]
                if port.name in updated:
                    position = self._aliases[port.name]
                    array, shape, source = updated[port.name], operands[position].shape, addresses[position]
                else:
                    array, source = framework.empty(shape, port.dtype, HOST), sources[port.name]
                results[port.name] = array
                checked(stream.copy(operand_for(port, array).address, source, _size_of(port, shape)))
        finally:
            finished = stream.synchronize()
        checked(finished)
        return results

    def _staging_buffer(self, is_input: bool, port: Port, shape: Shape) -> int:
        buffer, capacity = self._staging.get((is_input, port.name), (None, 0))
        size = _size_of(port, shape)
        if buffer is None or capacity < size:
            capacity = max(size, capacity * 3 // 2, 1)
            buffer = checked(self._device.allocate(capacity))
            self._staging[is_input, port.name] = buffer, capacity
        return buffer.data()

    def _updated_inputs(self, operands: list[Operand], values: Sequence[Any]) -> dict[str, Any]:
        """The outputs that the engine writes over inputs."""
        for position in self._aliases.values():
            array = operands[position].array
            if array is not values[position] or (operands[position].framework is NUMPY and not array.flags.writeable):
                raise ValueError(
                    f"input '{self._inputs[position].name}' is updated in place, so it must be a dense, writable array "
                    "that lies with the other inputs"
                )
        return {name: values[position] for name, position in self._aliases.items()}

    def _enqueue(self, addresses: list[int], place: Place, stream: int) -> dict[str, Any]:
        """Returns what holds each output."""
        context = self._context
        holders: dict[str, Any] = {}
        for port, address in zip(self._inputs, addresses, strict=True):
            checked(context.set_input_tensor_address(port.name, address))
        for port in self._outputs:
            name = port.name
            if name in self._late:
                holders[name], self._late[name].place = None, place
                continue
            if name in self._aliases:
                holders[name], address = None, addresses[self._aliases[name]]
            else:
                holders[name], address = place(port, self._output_shapes[name])
            checked(context.set_output_tensor_address(name, address))
        try:
            checked(context.execute_async_v3(stream))
        finally:
            # The context keeps its allocators out of the collector's sight, so they must not lead back to it.
            for name, late in self._late.items():
                holders[name], late.holder, late.place = late.holder, None, None
        return holders


def _size_of(port: Port, shape: Shape) -> int:
    return int(math.prod(shape) * port.dtype.itemsize)
