"""The calls that detector toolkits such as Ultralytics make: export with a header of metadata, then load and predict.

Usage: export_and_predict.py MODEL.onnx OUTPUT.engine IMAGES.npy [fp16|int8]

A toolkit keeps its tensors in PyTorch and passes their data_ptr(). To need no framework, this takes device memory from
Stoker's open_device.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import stoker as trt

Array = npt.NDArray[Any]


class DeviceArray:
    def __init__(self, device: trt.IDevice, host: Array) -> None:
        self.host, self.stream, self.buffer = host, device.create_stream(), device.allocate(host.nbytes)
        self.stream.copy(self.data_ptr(), host.ctypes.data, host.nbytes)
        self.stream.synchronize()

    def data_ptr(self) -> int:
        return self.buffer.data()

    def numpy(self) -> Array:
        self.stream.copy(self.host.ctypes.data, self.data_ptr(), self.host.nbytes)
        self.stream.synchronize()
        return self.host


class Calibrator(trt.IInt8Calibrator):
    def __init__(self, device: trt.IDevice, batches: Iterable[Array], cache: Path) -> None:
        trt.IInt8Calibrator.__init__(self)
        self.device, self.batches, self.cache = device, iter(batches), cache

    def get_algorithm(self) -> trt.CalibrationAlgoType:
        return trt.CalibrationAlgoType.MINMAX_CALIBRATION

    def get_batch_size(self) -> int:
        return 1

    def get_batch(self, names: list[str]) -> list[int] | None:
        batch = next(self.batches, None)
        if batch is None:
            return None
        self.current = DeviceArray(self.device, batch)
        return [self.current.data_ptr()]

    def read_calibration_cache(self) -> bytes | None:
        return self.cache.read_bytes() if self.cache.exists() else None

    def write_calibration_cache(self, cache: bytes) -> None:
        self.cache.write_bytes(cache)


def export(onnx_file: Path, engine_file: Path, images: Array, precision: str) -> None:
    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    config = builder.create_builder_config()
    assert int(trt.__version__.split(".")[0]) == 10
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 4 << 30)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(onnx_file)):
        sys.exit(f"{onnx_file} could not be parsed")

    profile = builder.create_optimization_profile()
    batch, channels, height, width = images.shape
    for tensor in map(network.get_input, range(network.num_inputs)):
        print(f'input "{tensor.name}" with shape{tensor.shape} {tensor.dtype}')
        profile.set_shape(
            tensor.name, min=(1, channels, 32, 32), opt=images.shape, max=(batch, channels, 2 * height, 2 * width)
        )
    config.add_optimization_profile(profile)

    if precision == "fp16" and builder.platform_has_fast_fp16:
        config.set_flag(trt.BuilderFlag.FP16)
    if precision == "int8":
        config.set_flag(trt.BuilderFlag.INT8)
        config.set_calibration_profile(profile)
        config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
        config.int8_calibrator = Calibrator(config.open_device(), [images], engine_file.with_suffix(".cache"))
        # The scores of the head stay exact.
        for layer in map(network.get_layer, range(network.num_layers)):
            if layer.type == trt.LayerType.ACTIVATION and "Sigmoid" in layer.name:
                print(f"{layer.name} stays in FP32")
                layer.precision = trt.float32
                layer.set_output_type(0, trt.float32)
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)

    with builder.build_serialized_network(network, config) as engine, engine_file.open("wb") as file:
        metadata = json.dumps({"imgsz": [height, width]}).encode()
        file.write(len(metadata).to_bytes(4, byteorder="little", signed=True))
        file.write(metadata)
        file.write(engine)


def predict(engine_file: Path, images: Array) -> dict[str, Array]:
    with engine_file.open("rb") as file, trt.Runtime(trt.Logger(trt.Logger.WARNING)) as runtime:
        print("metadata", json.loads(file.read(int.from_bytes(file.read(4), byteorder="little"))))
        model = runtime.deserialize_cuda_engine(file.read())
    context = model.create_execution_context()
    device = model.open_device()

    bindings, outputs = {}, []
    for name in map(model.get_tensor_name, range(model.num_io_tensors)):
        dtype = trt.nptype(model.get_tensor_dtype(name))
        if model.get_tensor_mode(name) == trt.TensorIOMode.INPUT:
            print(f"{name} may be as large as {tuple(model.get_tensor_profile_shape(name, 0)[2])}")
            context.set_input_shape(name, images.shape)
            bindings[name] = DeviceArray(device, np.ascontiguousarray(images, dtype))
        else:
            outputs.append(name)
            bindings[name] = DeviceArray(device, np.empty(tuple(context.get_tensor_shape(name)), dtype))
    if not context.execute_v2([array.data_ptr() for array in bindings.values()]):
        sys.exit("The run failed")
    return {name: bindings[name].numpy() for name in outputs}


if __name__ == "__main__":
    onnx_path, engine_path, images_path = map(Path, sys.argv[1:4])
    export(onnx_path, engine_path, np.load(images_path), "".join(sys.argv[4:]))
    results = predict(engine_path, np.load(images_path))
    np.savez(engine_path.with_suffix(".npz"), allow_pickle=False, **results)
