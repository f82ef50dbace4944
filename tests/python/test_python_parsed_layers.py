"""The settings that a parsed layer reports must mean what its node does.

Setting one makes the layer write itself from all of them, so each model is edited to its own values, and must still
agree with ONNX Runtime.
"""

import numpy as np
import onnx
import pytest
from toy_models import Build, reference

import stoker as trt

CLASSES = {name.upper(): getattr(trt, name) for name in dir(trt) if name.endswith("Layer")}
SHAPES = {"x": (2, 4, 6, 5), "matrix": (3, 4), "vector": (4,), "grid": (2, 3, 3, 2)}
WEIGHTS = {"kernel": (6, 2, 3, 2), "spread": (4, 3, 2, 2), "six": (6,), "four": (4,), "five": (5,), "wide": (7, 4)}
LISTS = {"axes": [-1, 1], "k": [3], "starts": [-2, 1], "ends": [-100, 100], "steps": [-2, 2], "sizes": [2, 4, 9, 1]}

# A node, its opset, and a setting of its layer.
EDITABLE = [
    ("Conv<group = 2, strides = [2, 1], dilations = [1, 2], pads = [0, 1, 2, 0]>(x, kernel, six)", 17, "stride_nd"),
    ('Conv<group = 2, auto_pad = "SAME_LOWER", strides = [2, 2]>(x, kernel)', 17, "num_groups"),
    ("ConvTranspose<group = 2, strides = [2, 2], pads = [1, 0, 0, 1]>(x, spread, six)", 17, "dilation_nd"),
    ("MaxPool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1>(x)", 17, "padding_mode"),
    ("AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(x)", 17, "window_size_nd"),
    ("LRN<size = 3, alpha = 0.5>(x)", 17, "k"),
    ("BatchNormalization<epsilon = 0.25>(x, four, four, four, four)", 17, "channel_axis"),
    ("Selu<alpha = 0.5, gamma = 2.0>(x)", 17, "beta"),
    ("HardSigmoid<beta = 0.25>(x)", 17, "alpha"),
    ("Softplus(x)", 17, "alpha"),
    ('Gelu<approximate = "tanh">(x)', 20, "alpha"),
    ("Clip<min = -0.5>(x)", 10, "alpha"),
    ("Clip(x, , half)", 17, "alpha"),
    ("Sub(five, x)", 17, "op"),
    ("Erf(x)", 17, "op"),
    ("Cast<to = 10>(x)", 17, "to_type"),
    ("Gemm<transB = 1>(matrix, wide)", 17, "op0"),
    ("MatMul(matrix, vector)", 17, "op0"),
    ('Einsum<equation = "ij,kj->ki">(matrix, wide)', 17, "equation"),
    ("Softmax<axis = -3>(x)", 17, "axes"),
    ("Softmax(matrix)", 11, "axes"),
    ("ReduceMean<axes = [-1, 1], keepdims = 0>(x)", 17, "axes"),
    ("ReduceSum(x, axes)", 17, "keep_dims"),
    ("ReduceMax(x)", 18, "keep_dims"),
    ("GlobalAveragePool(x)", 17, "keep_dims"),
    ("TopK<axis = 2, largest = 0>(x, k)", 17, "k"),
    ("LayerNormalization<epsilon = 0.5>(x, five, five)", 17, "epsilon"),
    ("Concat<axis = -2>(x, x)", 17, "axis"),
    ("Transpose<perm = [3, 0, 2, 1]>(x)", 17, "zero_is_placeholder"),
    ("Transpose(x)", 17, "zero_is_placeholder"),
    ("Flatten<axis = 2>(x)", 17, "reshape_dims"),
    ("Slice(x, starts, ends, axes, steps)", 17, "start"),
    ("Gather<axis = -2>(x, axes)", 17, "axis"),
    ('Resize<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">(x, , , sizes)', 17, "cubic_coeff"),
    ('Resize<nearest_mode = "ceil">(x, , scales)', 17, "cubic_coeff"),
    ('GridSample<mode = "bilinear", padding_mode = "reflection", align_corners = 1>(x, grid)', 17, "align_corners"),
    ("QuantizeLinear(x, four)", 17, "axis"),
]
FIXED = [
    ("Gemm<transB = 1>(matrix, wide, half)", 17, "op0"),
    ("ConvTranspose<strides = [2, 2], output_padding = [1, 1]>(x, spread)", 17, "stride_nd"),
    ("MaxPool<kernel_shape = [2, 2], dilations = [2, 2]>(x)", 17, "stride_nd"),
    ("Softmax(x)", 11, "axes"),
    ("InstanceNormalization(x, four, four)", 17, "epsilon"),
    ('Resize<coordinate_transformation_mode = "half_pixel_symmetric">(x, , scales)', 19, "cubic_coeff"),
]


def model_of(call, opset):
    random = np.random.default_rng(0)
    results = "y, positions" if call.startswith("TopK") else "y"
    node = onnx.parser.parse_node(f"{results} = {call}")
    constants = {name: random.uniform(0.1, 1, shape).astype(np.float32) for name, shape in WEIGHTS.items()}
    constants |= {name: np.array(values) for name, values in LISTS.items()}
    constants |= {"half": np.array(0.5, np.float32), "scales": np.array([1, 1, 1.5, 0.7], np.float32)}
    used = dict.fromkeys(node.input)
    inputs = {name: random.standard_normal(SHAPES[name], np.float32) for name in used if name in SHAPES}
    graph = onnx.helper.make_graph(
        [node],
        "main",
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, SHAPES[name]) for name in inputs],
        [onnx.ValueInfoProto(name=name) for name in node.output],
        [onnx.numpy_helper.from_array(constants[name], name) for name in used if name in constants],
    )
    return onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", opset)]), inputs


def edit_and_compare(call, opset, setting):
    """Returns the errors that the edit caused."""
    model, inputs = model_of(call, opset)
    build = Build(model)
    layer = build.network.get_layer(build.network.num_layers - 1)
    layer.__class__ = CLASSES[f"I{layer.type.name}LAYER".replace("_", "")]
    setattr(layer, setting, getattr(layer, setting))
    engine = build.engine()
    outputs = [
        np.empty(engine.get_tensor_shape(name), trt.nptype(engine.get_tensor_dtype(name)))
        for name in list(engine)[len(inputs) :]
    ]
    assert engine.create_execution_context().execute_v2([array.ctypes.data for array in [*inputs.values(), *outputs]])
    for found, expected in zip(outputs, reference(model, **inputs), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, strict=True)
    return build.logger.errors


@pytest.mark.parametrize(("call", "opset", "setting"), EDITABLE)
def test_a_layer_that_is_set_to_its_own_settings_means_the_same(call, opset, setting):
    assert edit_and_compare(call, opset, setting) == []


@pytest.mark.parametrize(("call", "opset", "setting"), FIXED)
def test_an_edit_that_would_lose_part_of_a_node_is_refused(call, opset, setting):
    [error] = edit_and_compare(call, opset, setting)
    assert "cannot be changed" in error
