"""What ONNX Runtime says of a model: its answers, and the least work that they take."""

import json
import math
import tempfile
from pathlib import Path

import onnx
import onnxruntime
from skeleton import Tensors, example_inputs

# An H100's ceilings.
FLOPS_PER_SECOND = 800e12
BYTES_PER_SECOND = 3.0e12


def floor_milliseconds(flops: float, size: float) -> float:
    return 1e3 * max(flops / FLOPS_PER_SECOND, size / BYTES_PER_SECOND)


def sampled_rows(batch: int) -> list[int]:
    return sorted({0, batch // 3, batch - 1})


def answers_of(session: onnxruntime.InferenceSession, feed: Tensors, rows: list[int]) -> Tensors:
    answers = session.run(None, {name: array[rows] for name, array in feed.items()})
    return {output.name: answer for output, answer in zip(session.get_outputs(), answers, strict=True)}


def weight_bytes(model: onnx.ModelProto) -> int:
    """In 16 bits. A table that is only looked up in does not count."""
    read = {name for node in model.graph.node for name in node.input[node.op_type == "Gather" :]}
    return 2 * sum(math.prod(tensor.dims) for tensor in model.graph.initializer if tensor.name in read)


def work_of_one_sample(path: Path, model: onnx.ModelProto) -> tuple[int, int]:
    """The FLOPs of the matrix products and convolutions, and the bytes of the inputs and outputs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_prepacking", "1")  # which would hide the weights' shapes
    options.enable_profiling = True
    feed = example_inputs(model, 1)
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(path, options)
        tensors = [*feed.values(), *session.run(None, feed)]
        nodes = [event["args"] for event in json.loads(Path(session.end_profiling()).read_text())]

    flops = 0
    for node in (node for node in nodes if node.get("op_name") in ("Conv", "Gemm", "MatMul")):
        a, b, *_, out = (
            shape for typed in node["input_type_shape"] + node["output_type_shape"] for shape in typed.values()
        )
        flops += 2 * math.prod(out) * (math.prod(b[1:]) if node["op_name"] == "Conv" else a[-1])
    return flops, sum(tensor.nbytes for tensor in tensors)
