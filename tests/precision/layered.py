"""Small models whose nodes have the names of their results."""

import json

import numpy as np
import onnx
import onnx.parser


def model(graph, **weights):
    parsed = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> small {graph}')
    for name, array in weights.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in parsed.graph.node:
        node.name = node.output[0]
    return parsed


def normal(*shape, scale=1.0, seed=0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * scale).astype(np.float32)


def dense(rows, columns, gain=1.0, seed=0):
    return normal(rows, columns, scale=gain / np.sqrt(rows), seed=seed)


def three_layers(batch="4"):
    return model(
        f"""(float[{batch}, 32] x) => (float[{batch}, 32] y) {{
            up = MatMul(x, a)  act = Relu(up)  mid = MatMul(act, b)  bent = Relu(mid)  y = MatMul(bent, c) }}""",
        a=dense(32, 32),
        b=dense(32, 32, seed=1),
        c=dense(32, 32, seed=2),
    )


def one_frail_tensor():
    """The values of `high` ride on a large offset, which the next layer takes away."""
    b = dense(32, 32, seed=1)
    return model(
        """(float[16, 32] x) => (float[16, 32] y) {
            up = MatMul(x, a)  bent = Tanh(up)  high = Add(bent, offset)  mid = MatMul(high, b)  low = Sub(mid, back)
            act = Tanh(low)  y = MatMul(act, a) }""",
        a=dense(32, 32),
        b=b,
        offset=np.full(32, 100, np.float32),
        back=100 * b.sum(0),
    )


def layers(stoker, network, *flags):
    path = stoker.new_file(".json")
    device = [] if any(flag.startswith("--target") for flag in flags) else [f"--device={stoker.device}"]
    export = ["--profilingVerbosity=detailed", f"--exportLayerInfo={path}"]
    stoker.call(stoker.source(network), "--skipInference", *export, *device, *flags)
    return json.loads(path.read_text())["Layers"]


def product_of(steps, node):
    (step,) = (step for step in steps if step["Origins"][:1] == [node] and step["LayerType"] == "MatMul")
    return step


def samples(stoker, *feeds):
    """The flag for a folder of these."""
    folder = stoker.new_file("")
    folder.mkdir()
    for number, feed in enumerate(feeds):
        np.savez(folder / f"{number}.npz", **feed)
    return f"--calibData={folder}"


def error(got, want):
    return np.abs(got - want).max() / np.abs(want).max()
