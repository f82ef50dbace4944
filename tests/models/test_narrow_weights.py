"""An engine file holds in 16 bits just those weights that lose nothing by it."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

SIZE = 256
RANDOM = np.random.default_rng(0)
WEIGHTS = np.float32(RANDOM.normal(0, 0.1, (SIZE, SIZE)))
X = np.float32(RANDOM.normal(0, 1, (8, SIZE)))


def model(body, inputs=f"float[8, {SIZE}] x", **weights):
    made = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g ({inputs}) => (float[] y) {{ {body} }}')
    made.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return made


def check(stoker, network, inputs, *, narrow, flag="--fp16", tolerance=2e-3):
    engine = stoker.build(network, flag, "--builderOptimizationLevel=0")
    # Kernels take room too, so the weights are looked for.
    weights = numpy_helper.to_array(network.graph.initializer[0])
    assert (weights.tobytes() not in engine.read_bytes()) == narrow
    want = stoker.reference(network, inputs)["y"]
    assert np.abs(stoker.run(engine, inputs)["y"] - want).max() <= tolerance * np.abs(want).max()


@pytest.mark.parametrize(("flag", "tolerance"), [("--fp16", 2e-3), ("--bf16", 2e-2)])
def test_weights_that_are_only_rearranged(stoker, flag, tolerance):
    network = model("t = Transpose(w) y = MatMul(x, t)", w=WEIGHTS)
    check(stoker, network, {"x": X}, narrow=True, flag=flag, tolerance=tolerance)


@pytest.mark.parametrize(("size", "narrow"), [(1, True), (1e-6, False)])
def test_a_scaled_column_must_not_be_subnormal(stoker, size, narrow):
    sizes = np.float32([size] + [1] * (SIZE - 1))
    network = model("s = Mul(w, k) y = MatMul(x, s)", w=WEIGHTS * sizes, k=1 / sizes)
    check(stoker, network, {"x": X}, narrow=narrow)


def test_weights_that_are_subtracted_first(stoker):
    network = model("d = Sub(w, k) y = MatMul(x, d)", w=WEIGHTS + 100, k=np.full_like(WEIGHTS, 100))
    check(stoker, network, {"x": X}, narrow=False)


def test_weights_that_something_else_reads_wide(stoker):
    network = model("p = MatMul(x, w) y = Add(p, w)", f"float[{SIZE}, {SIZE}] x", w=WEIGHTS)
    check(stoker, network, {"x": WEIGHTS.T.copy()}, narrow=False)


@pytest.mark.parametrize(("offset", "norm", "narrow"), [(0, True, True), (30, True, False), (0, False, False)])
def test_an_embedding_goes_narrow_into_a_norm_unless_it_is_mostly_its_mean(stoker, offset, norm, narrow):
    middle = "LayerNormalization(e, gain)" if norm else "Sin(e)"
    body = f"e = Gather(table, x) n = {middle} y = MatMul(n, w)"
    network = model(body, "int64[8] x", table=WEIGHTS.T + np.float32(offset), w=WEIGHTS, gain=1 + WEIGHTS[0])
    check(stoker, network, {"x": np.arange(8)}, narrow=narrow)
