"""The time of one run through each interface, and how fast Python builds a network.

A run is enqueueV3 and a wait for the stream, or whatever stands for those. The default model is one Relu, so that
little but overhead is left. Another's inputs must be static.
"""

import argparse
import importlib.util
import re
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
PROGRAMS = Path(trt.__file__).parent / "bin"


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


def cpp_time(engine: Path) -> float:
    return float(subprocess.run([PROGRAMS / "run_times", engine], stdout=subprocess.PIPE, check=True).stdout)


def command_times(engine: Path) -> dict[str, float]:
    def call(*flags: str) -> str:
        command = [f"{PROGRAMS}/stoker", f"--loadEngine={engine}", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    [latency] = re.findall(r"\] Latency: .* median = (\S+) ms", call("--duration=1"))
    process = microseconds(lambda: call("--iterations=1", "--warmUp=0", "--duration=0"))
    return {"the command's Latency, with any copies": float(latency) * 1e3, "the command, from start to exit": process}


def server_times(engine: Path, model: trt.Model, arrays: list[Any]) -> dict[str, float]:
    import ray
    import tritonclient.http as triton
    from tritonclient.utils import np_to_triton_dtype

    from stoker import serve

    serve.run(engine, block=False, replicas=1)
    try:
        inputs = [
            triton.InferInput(port.name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
            for port, array in zip(model.inputs, arrays, strict=True)
        ]
        with triton.InferenceServerClient("127.0.0.1:8000") as client:
            # In turns, so that their difference means something on a machine whose speed drifts.
            turns = [
                (microseconds(lambda: client.infer(engine.stem, inputs)), microseconds(lambda: model(*arrays)))
                for _ in range(3)
            ]
        served, direct = map(statistics.median, zip(*turns, strict=True))
        return {"a request to the server": served, "model(NumPy), in turns with that": direct}
    finally:
        ray.shutdown()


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
    parser.add_argument("engine", nargs="?")
    parser.add_argument("--serve", action="store_true", help="also through stoker.serve, on port 8000 of this machine")
    args = parser.parse_args()
    builder = trt.Builder(trt.Logger())
    if args.engine:
        model = trt.load(args.engine)
    else:
        start = time.perf_counter()
        relu_chain(builder, LAYERS)
        print(f"{LAYERS} layers, each with its shape: {time.perf_counter() - start:.3f} s")
        model = trt.Model(builder.build_engine_with_config(relu_chain(builder, 1), builder.create_builder_config()))
    print(model.device)

    arrays = [np.ones(port.shape, trt.nptype(port.dtype)) for port in model.inputs]
    folder = tempfile.TemporaryDirectory()
    engine = Path(folder.name, "model.engine")
    model.save(engine)
    times = {"C++": cpp_time(engine), "execute_async_v3": api_time(model, arrays)}
    times["model(NumPy), with any copies"] = microseconds(lambda: model(*arrays))
    if model.engine.open_device().is_gpu and importlib.util.find_spec("torch"):
        import torch

        tensors, stream = [torch.from_numpy(array).cuda() for array in arrays], torch.cuda.current_stream()
        times["model(PyTorch on the GPU)"] = microseconds(lambda: (model(*tensors), stream.synchronize()))
    times |= command_times(engine)
    if args.serve:
        times |= server_times(engine, model, arrays)
    folder.cleanup()
    for name, value in times.items():
        print(f"{name:40}{value:12.1f} us{value - times['C++']:+12.1f}")


if __name__ == "__main__":
    main()
