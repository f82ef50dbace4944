"""Single operators against ONNX Runtime, where ONNX's node tests do not reach: dynamic shapes and odd attributes.

An operand is an array, which becomes a weight; None, which is left out; or an Input. The letters in an Input's shape
are dynamic, and one engine is checked at each of SIZES.
"""

from dataclasses import dataclass

import numpy as np
import onnx.parser
import pytest
from onnx import ValueInfoProto, helper, numpy_helper

SIZES = {
    "min": {"n": 1, "h": 5, "w": 6},
    "opt": {"n": 2, "h": 8, "w": 8},
    "max": {"n": 3, "h": 11, "w": 13},
}
INT64 = np.iinfo(np.int64)


@dataclass
class Input:
    shape: tuple
    dtype: type = np.float32
    values: tuple | None = None  # the range of uniform values; otherwise they are normal

    def extents(self, sizes):
        return [sizes.get(extent, extent) for extent in self.shape]

    def example(self, rng, sizes):
        shape = self.extents(sizes)
        drawn = np.asarray(rng.uniform(*self.values, shape) if self.values else rng.normal(size=shape))
        return drawn > 0 if self.dtype is np.bool_ else drawn.astype(self.dtype)


def x(*shape):
    return Input(shape)


def whole(*shape, low=-5, high=5, dtype=np.int64):
    return Input(shape, dtype, (low, high))


def weights(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def octets(*shape):
    return whole(*shape, low=0, high=256, dtype=np.uint8)


def codes(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def ints(*values):
    return np.array(values, np.int64)


def reals(*values):
    return np.array(values, np.float32)


def case(op, *operands, outputs=1, opset=21, domain="", **attributes):
    names = ["" if operand is None else f"x{k}" for k, operand in enumerate(operands)]
    inputs = {name: operand for name, operand in zip(names, operands, strict=True) if isinstance(operand, Input)}
    wanted = range(outputs) if isinstance(outputs, int) else outputs
    results = [f"y{k}" if k in wanted else "" for k in range(max(wanted) + 1)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(i.dtype)), i.shape)
            for name, i in inputs.items()
        ],
        [ValueInfoProto(name=name) for name in results if name],
        [
            numpy_helper.from_array(a, name)
            for name, a in zip(names, operands, strict=True)
            if isinstance(a, np.ndarray)
        ],
    )
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*entry) for entry in {domain: 1, "": opset}.items()], ir_version=10
    )
    return pytest.param(model, inputs, id=op)


IMAGE = x("n", 4, "h", "w")
GRID = Input(("n", "w", 3, 2), values=(-2.5, 2.5))

STEP = (np.array(0.25, np.float32), np.array(120, np.uint8))  # a scale and a zero point
REGIONS = np.array([[0, 0, 9, 7], [-6, 3, 40, 31], [2.5, 1.25, 3, 2], [4, 4, 17, 5]], np.float32)
STEPS = x("h", "n", 3)
LENGTHS = whole("n", low=1, high=6, dtype=np.int32)
CASES = [
    case("Add", x("n", 1, "w"), x("h", 1)),
    case("Div", whole("h", dtype=np.int32), ints(-3).astype(np.int32)),
    case("Mul", whole("h", low=0, high=255, dtype=np.uint8), whole("h", low=0, high=255, dtype=np.uint8)),
    case("Pow", whole("h", low=1), ints(3)),
    case("Where", Input(("h", 1), np.bool_), x("w"), x()),
    case("Clip", x("h"), opset=7, min=-0.5, max=0.25),
    *(case(op, Input(("h", "w"), values=(-1e-4, 1e-4))) for op in ("Sinh", "Asinh", "Atanh", "Elu")),
    *(case(op, Input(("h", "w"), values=(-80, 80))) for op in ("Softplus", "Mish", "Sigmoid", "Cosh", "Selu")),
    # Shapes and movement.
    case("Reshape", IMAGE, ints(0, -1, 2)),
    case("Flatten", IMAGE, axis=-1),
    case("Expand", x("n", 1, "w"), ints(2, 1, 3, 1)),
    case("Unsqueeze", x("n", "w"), opset=11, axes=[-1, 0]),
    case("Shape", IMAGE, start=-3),
    case("Slice", IMAGE, ints(1, -4), ints(INT64.max, 7), ints(2, 3), ints(3, 1)),
    case("Slice", IMAGE, ints(9, -1), ints(INT64.min, 6), ints(2, 3), ints(-2, -1)),
    case("Slice", IMAGE, opset=9, starts=[1], ends=[-1], axes=[3]),
    case("Split", IMAGE, outputs=2, axis=2, num_outputs=2),
    case("Concat", x("n", "h"), x("n", 0), x("n", "w"), axis=1),
    case("Tile", x("n", "w"), ints(2, 3)),
    *(case("Pad", x("h", "w"), ints(2, -1, 1, 3), mode=mode) for mode in ("constant", "reflect", "edge", "wrap")),
    case("DepthToSpace", IMAGE, blocksize=2, mode="CRD"),
    case("Trilu", x("n", "h", "w"), whole(low=-3, high=3), upper=0),
    # Indexing.
    case("Gather", x("h", "w"), whole("n", 2), axis=1),
    case("GatherElements", x("h", "w"), whole("n", "w")),
    case("GatherND", x("n", "h", "w"), whole("n", 3, 1), batch_dims=1),
    case("ScatterND", x("h", "w"), ints(3, -1).reshape(2, 1), x(2, "w")),
    case("ScatterND", x("h", "w"), whole(9, 2), x(9), reduction="add"),
    case("ScatterElements", x("h", "w"), whole("n", 7), x("n", 7), axis=1, reduction="max"),
    case("TopK", whole("n", "h", "w"), ints(4), outputs=2, axis=1, largest=0),
    case("TopK", x("n", "w"), outputs=2, opset=9, k=3),
    case("OneHot", whole("n", "w"), ints(5), reals(-1, 2), axis=1),
    # Reductions and norms.
    *(case(op, IMAGE, ints(0, -1), keepdims=0) for op in ("ReduceMean", "ReduceL2", "ReduceLogSumExp", "ReduceProd")),
    case("ReduceMean", whole("h", "w", dtype=np.int32), ints(1)),
    case("ArgMax", whole("h", "w", dtype=np.int32), axis=1, select_last_index=1),
    case("CumSum", whole("n", "w"), np.array(1), exclusive=1, reverse=1),
    *(case(op, IMAGE, opset=opset, axis=1) for op in ("Softmax", "LogSoftmax", "Hardmax") for opset in (11, 13)),
    case("GlobalAveragePool", IMAGE),
    case("BatchNormalization", IMAGE, weights(4), weights(4), weights(4), reals(1, 2, 3, 4), opset=7),
    case("InstanceNormalization", IMAGE, weights(4), weights(4)),
    case("GroupNormalization", IMAGE, weights(4), weights(4), num_groups=2),
    case("LayerNormalization", x("n", "h", "w"), x("h", "w"), x("h", "w"), outputs=3, axis=1),
    # Products.
    case("MatMul", x("n", 1, "h", "w"), x(3, "w", 2)),
    case("MatMul", x("w"), x("n", "w", "h")),
    case("MatMul", whole("n", "h", "w", dtype=np.int32), whole("w", dtype=np.int32)),
    case("Gemm", x("w", "h"), x(3, "w"), x("h", 1), transA=1, transB=1, alpha=0.5, beta=2.0),
    case("Einsum", x("n", "h", 2, 3), x("n", "w", 2, 3), equation="bqhd,bkhd->bhqk"),
    case("Einsum", x("n", "h", "h"), x("h", "w"), x("w", 2), equation="...ii,ij,jk->k..."),
    case("Einsum", x("h", 2), x("w"), equation="ca,b"),
    case("Attention", x("n", 4, "h", 8), x("n", 2, "w", 8), x("n", 2, "w", 4), x("n", 1, "h", "w"), opset=23),
    case(
        "Attention",
        x("n", "h", 16),
        x("n", "h", 8),
        x("n", "h", 8),
        opset=23,
        q_num_heads=2,
        kv_num_heads=1,
        is_causal=1,
    ),
    case("Attention", x("n", 2, 3, "w"), x("n", 2, "h", "w"), x("n", 2, "h", 4), opset=23),
    # Windows.
    case("Conv", IMAGE, weights(6, 2, 3, 2), weights(6), group=2, strides=[2, 3], dilations=[2, 1], pads=[1, 0, 2, 1]),
    *(case("Conv", IMAGE, weights(3, 4, 3, 4), strides=[2, 2], auto_pad=pad) for pad in ("SAME_UPPER", "SAME_LOWER")),
    case("Conv", x("n", 2, "w"), x(3, 2, 3), auto_pad="VALID"),
    case("Conv", x("n", 2, "h", 4, "w"), weights(2, 1, 3, 3, 3), group=2, pads=[1] * 6),
    case("ConvTranspose", IMAGE, weights(4, 3, 3, 2), weights(6), group=2, strides=[2, 3], pads=[1, 0, 2, 1]),
    case("ConvTranspose", IMAGE, weights(4, 2, 3, 3), strides=[2, 3], dilations=[2, 2], output_padding=[1, 2]),
    case("MaxPool", IMAGE, outputs=2, kernel_shape=[3, 2], strides=[2, 3], pads=[1, 1, 1, 1], ceil_mode=1),
    case("MaxPool", whole("n", 2, "w", dtype=np.int8), kernel_shape=[2], dilations=[3], pads=[1, 1]),
    *(
        case(
            "AveragePool",
            IMAGE,
            kernel_shape=[3, 3],
            strides=[2, 2],
            pads=[1, 0, 1, 1],
            ceil_mode=1,
            count_include_pad=count,
        )
        for count in (0, 1)
    ),
    # Resampling.
    *(
        case("Resize", IMAGE, None, reals(1, 1, 2, 0.7), mode=mode, coordinate_transformation_mode=transform)
        for mode in ("nearest", "linear", "cubic")
        for transform in ("half_pixel", "asymmetric")
    ),
    case(
        "Resize",
        IMAGE,
        None,
        None,
        ints(7, 3),
        axes=[2, 3],
        mode="linear",
        coordinate_transformation_mode="align_corners",
    ),
    case("Resize", IMAGE, None, None, ints(3, 4), axes=[2, 3], mode="linear", antialias=1),
    case("Resize", IMAGE, reals(1, 1, 1.5, 0.6), opset=10),
    case("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 2.0, 3.0], mode="linear"),
    *(
        case("GridSample", IMAGE, GRID, mode=mode, padding_mode=padding, align_corners=align)
        for mode in ("nearest", "linear", "cubic")
        for padding in ("zeros", "border", "reflection")
        for align in (0, 1)
    ),
    case("QuantizeLinear", IMAGE, reals(0.01, 0.1, 1, 2), ints(0, 1, -9, 4).astype(np.int8)),
    # Integer products. 700 spans several runs of the inner axis.
    case("MatMulInteger", octets("n", "h", 700), codes(700, 5), np.array(3, np.uint8), codes(5)),
    case("MatMulInteger", Input(("h", 700), np.uint8, (250, 256)), np.full((700, 2), 255, np.uint8)),
    case("ConvInteger", octets("n", 4, "h", "w"), codes(6, 2, 3, 3), np.array(7, np.uint8), group=2, pads=[1] * 4),
    case(
        "QLinearConv",
        octets("n", 4, "h", "w"),
        *STEP,
        codes(3, 4, 3, 3),
        reals(1, 2, 4) / 1024,
        ints(128, 128, 128).astype(np.uint8),
        *STEP,
        ints(9, -900, 0).astype(np.int32),
        strides=[2, 1],
        pads=[1] * 4,
    ),
    case("QLinearMatMul", octets("n", "h", 9), *STEP, codes(9, 3), reals(1, 2, 4) / 1024, codes(3), *STEP),
    # Many updates land on one place.
    *(
        case("ScatterElements", x("n", 4, 9), whole("n", "w", 7, low=-4, high=4), x("n", "w", 7), axis=1, reduction=how)
        for how in ("add", "mul", "min")
    ),
    case("ScatterND", x(3, 4, "w"), whole("n", "h", 2, low=-3, high=3), x("n", "h", "w"), reduction="add"),
    case("ScatterND", whole(5), whole("h", 40, 1), whole("h", 40), reduction="max"),
    # Regions and patches.
    *(
        case(
            "RoiAlign",
            x(2, 3, "h", "w"),
            REGIONS,
            whole(4, low=0, high=2),
            mode=mode,
            sampling_ratio=ratio,
            output_height=2,
            output_width=3,
            spatial_scale=0.5,
        )
        for mode, ratio in (("avg", 0), ("avg", 2), ("max", 0))
    ),
    case("RoiAlign", x(1, 3, "h", "w"), Input(("n", 4), values=(0, 5)), whole("n", low=0, high=1), opset=10),
    case("MaxRoiPool", IMAGE, np.pad(REGIONS, ((0, 0), (1, 0))), pooled_shape=[2, 3], spatial_scale=0.5),
    case(
        "DeformConv",
        IMAGE,
        weights(6, 2, 3, 3),
        x("n", 36, "h", "w"),
        weights(6),
        x("n", 18, "h", "w"),
        group=2,
        offset_group=2,
        pads=[1] * 4,
    ),
    case("Col2Im", x("n", 12, 12), ints(7, 5), ints(2, 3), strides=[2, 1], dilations=[2, 1], pads=[1, 0, 0, 1]),
    case("Det", x("n", 7, 7)),
    # Recurrent layers, over a dynamic number of steps.
    case(
        "RNN",
        STEPS,
        weights(2, 4, 3),
        weights(2, 4, 4) / 2,
        weights(2, 8),
        LENGTHS,
        outputs=2,
        hidden_size=4,
        direction="bidirectional",
        activations=["LeakyRelu", "Softsign"],
        activation_alpha=[0.5],
    ),
    *(
        case(
            "GRU",
            STEPS,
            weights(1, 12, 3),
            weights(1, 12, 4),
            weights(1, 24),
            None,
            x(1, "n", 4),
            outputs=2,
            hidden_size=4,
            direction="reverse",
            linear_before_reset=late,
        )
        for late in (0, 1)
    ),
    case(
        "LSTM",
        STEPS,
        weights(2, 16, 3),
        weights(2, 16, 4),
        weights(2, 32),
        LENGTHS,
        x(2, "n", 4),
        x(2, "n", 4),
        weights(2, 12),
        outputs=3,
        hidden_size=4,
        direction="bidirectional",
    ),
    case("LSTM", STEPS, weights(1, 16, 3), weights(1, 16, 4), outputs=3, hidden_size=4, clip=0.8, input_forget=1),
    case(
        "SoftmaxCrossEntropyLoss",
        IMAGE,
        whole("n", "h", "w", low=0, high=4),
        reals(1, 2, 3, 4),
        outputs=2,
        ignore_index=2,
    ),
]


def profile_flags(inputs):
    for which, sizes in SIZES.items():
        shapes = (
            f"{name}:{'x'.join(map(str, operand.extents(sizes)))}" for name, operand in inputs.items() if operand.shape
        )
        yield f"--{which}Shapes={','.join(shapes)}"


def check_at_each_size(stoker, model, inputs):
    engine = stoker.build(model, "--noTF32", *profile_flags(inputs))
    rng = np.random.default_rng(0)
    for sizes in SIZES.values():
        stoker.check(model, {name: operand.example(rng, sizes) for name, operand in inputs.items()}, engine=engine)


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_operator(stoker, model, inputs):
    check_at_each_size(stoker, model, inputs)


def test_long_chains_of_steps_compile_for_the_gpu(compiler):
    for chain in (case("Det", x(2, 7, 7)), case("LogCumSumExp", x(2, 300), axis=1, opset=29)):
        assert "Dropped" not in compiler.call(compiler.source(chain.values[0]), "--target=sm_90", "--skipInference")


@pytest.mark.parametrize(
    ("node", "count"),
    [
        ("y = ReduceLogSumExp(x, axes)", 2),
        ("y = ReduceMean<keepdims = 0>(x, axes)", 1),
        ("y = ReduceMax<keepdims = 0>(x, axes)", 2),
        ("a = Constant<value_ints = [1, -1]>() b = Constant<value_ints = [3, 9]>() y = Slice(x, a, b, axes)", 2),
        ('pads = Constant<value_ints = [1, 0, 0, 2]>() y = Pad<mode = "edge">(x, pads, "", axes)', 2),
        ("axis = Squeeze(axes) y = CumSum<reverse = 1>(x, axis)", 1),
    ],
)
def test_axes_that_data_decides(stoker, node, count):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> g (float[n, 4, 5] x, int64[{count}] axes) => (float[] y) {{{node}}}'
    )
    engine = stoker.build(model, "--minShapes=x:1x4x5", "--optShapes=x:2x4x5", "--maxShapes=x:9x4x5")
    x = np.random.default_rng(0).normal(size=(3, 4, 5)).astype(np.float32)
    for axes in ([0, 2], [-1, 1], [1, 0]):
        stoker.check(model, {"x": x, "axes": np.array(axes[:count])}, engine=engine)
    with pytest.raises(stoker.Refused, match="each axis must be from -3 to 2"):
        stoker.run(engine, {"x": x, "axes": np.array([3, 0][:count])})
