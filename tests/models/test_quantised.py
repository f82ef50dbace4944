"""Quantised models, as ONNX Runtime's quantiser writes them, run on 8-bit products."""

import re

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

# Padded windows over ReLUs and over signed values, a pool, a shortcut, siblings, a concatenation and a classifier.
CNN = """<ir_version: 10, opset_import: ["": 21]>
g (float[N, 3, 20, 20] x) => (float[N, 24] y, float[N, 96, 5, 5] joined) {
  stem = Conv<strides = [2, 2], pads = [2, 2, 2, 2]>(x, w0, b0)
  active = Relu(stem)
  pooled = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(active)
  linear = Conv<pads = [1, 1, 1, 1]>(pooled, w1, b1)
  branch = Conv<pads = [1, 0, 1, 2]>(linear, w2)
  sum = Add(branch, pooled)
  block = Relu(sum)
  left = Conv(block, w3, b3)
  right = Conv<group = 2, pads = [1, 1, 1, 1]>(block, w4)
  joined = Concat<axis = 1>(left, right)
  mixed = Conv(joined, w5)
  flat = Flatten(mixed)
  y = Gemm<transB = 1>(flat, w6, b6)
}"""
CNN_WEIGHTS = {
    **{"w0": (32, 3, 5, 5), "w1": (80, 32, 3, 3), "w2": (32, 80, 3, 3), "w3": (64, 32, 1, 1), "w4": (32, 16, 3, 3)},
    **{"w5": (16, 96, 1, 1), "w6": (24, 400), "b0": (32,), "b1": (80,), "b3": (64,), "b6": (24,)},
}
MLP = """<ir_version: 10, opset_import: ["": 21]>
g (float[N, 5, 48] x) => (float[N, 5, 72] y) {
  up = MatMul(x, w0)
  active = Gelu(up)
  y = MatMul(active, w1)
}"""
MLP_WEIGHTS = {"w0": (48, 320), "w1": (320, 72)}


def with_weights(text, shapes):
    model = onnx.parser.parse_model(text)
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    return model


def sample(model, seed):
    shape = [axis.dim_value or 3 for axis in model.graph.input[0].type.tensor_type.shape.dim]
    return {"x": np.random.default_rng(seed).normal(0.4, size=shape).astype(np.float32)}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, model):
        self.samples = (sample(model, seed) for seed in range(1, 5))

    def get_next(self):
        return next(self.samples, None)


def check(stoker, path, inputs, products, *flags):
    """A value on the edge between two levels may go either way, so a few results differ a little."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    engine = stoker.build(path, "--builderOptimizationLevel=0", *flags)
    for got, want in zip(stoker.run(engine, inputs).values(), session.run(None, inputs), strict=True):
        assert np.linalg.norm(got - want) < 5e-3 * np.linalg.norm(want)
    layers = stoker.call(stoker.source(engine), f"--device={stoker.device}", "--dumpLayerInfo", "--skipInference")
    assert len(re.findall(r"LayerType: (Convolution|MatMul),.* Precision: U?INT8", layers)) == products, layers


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"per_channel": True},
        {"per_channel": True, "activation_type": QuantType.QUInt8},
        {"extra_options": {"ActivationSymmetric": True, "DedicatedQDQPair": True}},
        {"extra_options": {"AddQDQPairToWeight": True}, "per_channel": True},
        {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8, "op_types_to_quantize": ["Conv"]},
    ],
    ids=["default", "per_channel", "unsigned", "symmetric", "float_weights", "operators"],
)
def test_static_quantisation(stoker, settings):
    model = with_weights(CNN, CNN_WEIGHTS)
    path = stoker.new_file(".onnx")
    quantization.quantize_static(model, path, Samples(model), **settings)
    check(stoker, path, sample(model, 0), 6 if "quant_format" in settings else 7, "--shapes=x:3x3x20x20", "--noTF32")


def test_sizes_that_vary(stoker):
    model = with_weights(MLP, MLP_WEIGHTS)
    path = stoker.new_file(".onnx")
    quantization.quantize_static(model, path, Samples(model), per_channel=True)
    shapes = ("--minShapes=x:1x5x48", "--optShapes=x:2x5x48", "--maxShapes=x:9x5x48")
    check(stoker, path, sample(model, 0), 2, *shapes, "--noTF32")


def test_dynamic_quantisation(stoker):
    model = with_weights(MLP, MLP_WEIGHTS)
    path = stoker.new_file(".onnx")
    quantization.quantize_dynamic(model, path)
    check(stoker, path, sample(model, 0), 2, "--shapes=x:3x5x48", "--noTF32")


def test_weights_with_zero_points_stay_real(stoker):
    model = with_weights(MLP, MLP_WEIGHTS)
    path = stoker.new_file(".onnx")
    unsigned = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
    quantization.quantize_static(model, path, Samples(model), **unsigned)
    check(stoker, path, sample(model, 0), 0, "--shapes=x:3x5x48", "--noTF32")


def blockwise_model(kind):
    """A half-precision product whose weights have a scale and a zero for each block of 32."""
    random = np.random.default_rng(0)
    scales = random.uniform(0.005, 0.01, (72, 8)).astype(np.float16)
    if kind == "MatMulNBits":
        node = "y = com.microsoft.MatMulNBits<K = 256, N = 72, bits = 4, block_size = 32>(x, w, scales, zeros)"
        levels, zeros = random.integers(0, 16, (72, 256)), random.integers(0, 16, (72, 8))
        packed = [(x[:, 0::2] + 16 * x[:, 1::2]).astype(np.uint8) for x in (levels, zeros)]
        arrays = {"w": packed[0].reshape(72, 8, 16), "scales": scales, "zeros": packed[1]}
    else:
        node = "real = DequantizeLinear<axis = 0, block_size = 32>(w, scales, zeros) y = MatMul(x, real)"
        levels, zeros = random.integers(-8, 8, (72, 256)), random.integers(-8, 8, (72, 8))
        arrays = {"w": levels.T.astype(kind), "scales": scales.T, "zeros": zeros.T.astype(kind)}
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} g (float16[N, 256] x) => (float16[N, 72] y) {{ {node} }}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model, ((levels - zeros.repeat(32, 1)) * scales.repeat(32, 1)).T


BLOCKWISE = pytest.mark.parametrize(("kind", "bits"), [("MatMulNBits", 4), (ml_dtypes.int4, 4), (np.int8, 8)])


@BLOCKWISE
def test_weights_stay_packed(compiler, kind, bits):
    flags = ("--target=sm_90", "--shapes=x:3x256", "--skipInference", "--dumpLayerInfo")
    assert f"FP16 with {bits}-bit weights" in compiler.call(compiler.source(blockwise_model(kind)[0]), *flags)


@BLOCKWISE
@pytest.mark.parametrize("rows", [3, 700])
def test_packed_weights_are_right(stoker, kind, bits, rows):
    model, weights = blockwise_model(kind)
    x = np.random.default_rng(1).normal(size=(rows, 256)).astype(np.float16)
    np.testing.assert_allclose(stoker.run(model, {"x": x})["y"], x @ weights, rtol=2e-3, atol=2e-3)
