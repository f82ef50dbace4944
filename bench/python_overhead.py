"""What Python adds to a run, and how fast it builds a network. Usage: python_overhead.py [MODEL.onnx]

A run is execute_async_v3 and a wait for the stream. C++'s time is that of the same two calls, from run_times.cpp.
The default model is one Relu, so that little but overhead is left. Its inputs must be static.
"""

import argparse
import importlib.util
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import stoker as trt

LAYERS = 10_000


def microseconds(work: Callable[[], object]) -> float:
    """The median of a second of calls."""
    times: list[float] = []
    end = time.perf_counter() + 1
    while (start := time.perf_counter()) < end or len(times) < 10:
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def relu_chain(builder: trt.Builder, length: int) -> trt.INetworkDefinition:
    network = builder.create_network()
    tensor = network.add_input("x", trt.float32, (1, 64))
    for _ in range(length):
        tensor = network.add_activation(tensor, trt.ActivationType.RELU).get_output(0)
        assert tensor.shape == (1, 64)
    network.mark_output(tensor)
    return network


def cpp_time(model: trt.Model) -> float:
    program = Path(trt.__file__).parent / "bin/run_times"
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.engine"))
        return float(subprocess.run([program, f"{folder}/model.engine"], stdout=subprocess.PIPE, check=True).stdout)


def api_time(model: trt.Model, arrays: list[Any]) -> float:
    device, context = model.engine.open_device(), model.engine.create_execution_context()
    stream = device.create_stream()
    everything = [*arrays, *model(*arrays).values()]
    buffers = [device.allocate(array.nbytes) for array in everything]
    for array, buffer in zip(everything, buffers, strict=True):
        stream.copy(buffer.data(), array.ctypes.data, array.nbytes)
    assert context.set_tensor_addresses([buffer.data() for buffer in buffers])
    handle = stream.handle
    return microseconds(lambda: context.execute_async_v3(handle) and stream.synchronize())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    path = parser.parse_args().model
    builder = trt.Builder(trt.Logger())
    if path:
        model = trt.load(path, fp16=True)
    else:
        start = time.perf_counter()
        relu_chain(builder, LAYERS)
        print(f"{LAYERS} layers, each with its shape: {time.perf_counter() - start:.3f} s")
        model = trt.Model(builder.build_engine_with_config(relu_chain(builder, 1), builder.create_builder_config()))
    print(model.device)

    arrays = [np.ones(port.shape, trt.nptype(port.dtype)) for port in model.inputs]
    times = {"C++": cpp_time(model), "execute_async_v3": api_time(model, arrays)}
    times["model(NumPy), with any copies"] = microseconds(lambda: model(*arrays))
    if model.engine.open_device().is_gpu and importlib.util.find_spec("torch"):
        import torch

        tensors, stream = [torch.from_numpy(array).cuda() for array in arrays], torch.cuda.current_stream()
        times["model(PyTorch on the GPU)"] = microseconds(lambda: (model(*tensors), stream.synchronize()))
    for name, value in times.items():
        print(f"{name:32}{value:10.1f} us{value - times['C++']:+10.1f}")


if __name__ == "__main__":
    main()
