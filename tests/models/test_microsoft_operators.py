"""The com.microsoft operators, against ONNX Runtime. test_operators.py explains the notation."""

import functools

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper
from test_operators import Input, case, check_at_each_size, codes, ints, weights, whole, x

contrib = functools.partial(case, domain="com.microsoft")


def ids(*shape, low=0, high):
    return whole(*shape, low=low, high=high, dtype=np.int32)


def small(*shape):
    return weights(*shape) / 4


TOKENS = x("n", "h", 16)
ANGLES = (np.cos(weights(32, 8)), np.sin(weights(32, 8)))
QKV = (TOKENS, small(16, 48), weights(48))

CASES = [
    contrib("Gelu", TOKENS),
    contrib("BiasGelu", TOKENS, weights(16)),
    contrib("FastGelu", TOKENS, weights(16)),
    contrib("QuickGelu", TOKENS),
    contrib("FusedMatMul", x("n", 4, "h"), x("n", 5, 4), transA=1, transB=1, alpha=0.5),
    contrib("FusedMatMul", x("h", "n", 4), x("n", 4, 5), transBatchA=1),
    case("SimplifiedLayerNormalization", TOKENS, weights(16), axis=-1, epsilon=0.1),
    contrib("SkipLayerNormalization", TOKENS, TOKENS, weights(16), small(16), weights(16), outputs=(0, 3)),
    contrib("SkipLayerNormalization", TOKENS, x("h", 16), weights(16), epsilon=0.1),
    contrib("SkipSimplifiedLayerNormalization", TOKENS, TOKENS, weights(16), small(16), outputs=(0, 3)),
    contrib(
        "EmbedLayerNormalization",
        ids("n", "h", high=9),
        ids("n", "h", high=2),
        weights(9, 8),
        small(12, 8),
        weights(2, 8),
        weights(8),
        small(8),
        ids("n", "h", high=2),
        outputs=3,
    ),
    contrib(
        "EmbedLayerNormalization",
        ids("n", "h", high=9),
        None,
        weights(9, 8),
        small(12, 8),
        None,
        weights(8),
        small(8),
        None,
        ids(1, "h", high=12),
        outputs=2,
    ),
    contrib("Attention", *QKV, num_heads=2),
    contrib("Attention", *QKV, ids("n", low=1, high=5), num_heads=2, scale=0.1),
    contrib("Attention", *QKV, ids("n", "h", high=4), None, x(1, 2, "h", "h"), num_heads=2, mask_filter_value=-20.0),
    contrib("Attention", x(2, "h", 16), *QKV[1:], ints(5, 3, 1, 0).astype(np.int32), num_heads=2),
    contrib("Attention", TOKENS, small(16, 24), weights(24), num_heads=2, qkv_hidden_sizes=[4, 4, 16]),
    contrib("Attention", *QKV, None, x(2, "n", 2, "w", 8), outputs=2, num_heads=2, unidirectional=1),
    contrib(
        "MultiHeadAttention", TOKENS, x("n", "w", 16), x("n", "w", 8), weights(40), ids("n", "w", high=9), num_heads=2
    ),
    contrib("MultiHeadAttention", TOKENS, x("n", 2, "w", 8), x("n", 2, "w", 8), num_heads=2),
    contrib(
        "MultiHeadAttention",
        TOKENS,
        TOKENS,
        TOKENS,
        None,
        None,
        None,
        x("n", 2, "w", 8),
        x("n", 2, "w", 8),
        outputs=3,
        num_heads=2,
        unidirectional=1,
    ),
    contrib("RotaryEmbedding", x("n", "h", 32), whole("n", "h", low=0, high=32), *ANGLES),
    contrib("RotaryEmbedding", x("n", 2, "h", 16), whole(1, low=0, high=9), *ANGLES, interleaved=1),
    contrib("RotaryEmbedding", x("n", "h", 48), ints(2), *ANGLES, num_heads=2, rotary_embedding_dim=16),
    contrib("MatMulNBits", x("n", "h", 40), codes(5, 3, 8), small(15) / 4, K=40, N=5, bits=4, block_size=16),
    contrib(
        "MatMulNBits",
        x("h", 40),
        codes(5, 3, 8),
        small(5, 3) / 4,
        codes(5, 2),
        None,
        weights(5),
        K=40,
        N=5,
        bits=4,
        block_size=16,
    ),
    contrib("MatMulNBits", x("h", 32), codes(5, 2, 4), small(5, 2), codes(5, 1), K=32, N=5, bits=2, block_size=16),
    contrib(
        "MatMulNBits", x("h", 32), codes(5, 1, 16), small(5, 1) / 4, weights(5, 1), K=32, N=5, bits=4, block_size=32
    ),
]


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_operator(stoker, model, inputs):
    check_at_each_size(stoker, model, inputs)


def decoder_layer(projections, attributes):
    """GroupQueryAttention as language models hold it: the lengths come from the attention mask."""
    declared = "float[2, s, 64] q, float[2, s, 32] k, float[2, s, 32] v"
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        layer ({declared}, float[2, 2, p, 16] past_k, float[2, 2, p, 16] past_v, int32[2, t] mask)
            => (float[2, s, 64] y, float[2, 2, ?, 16] keys, float[2, 2, ?, 16] values)
            <int64[1] across = {{1}}, int32 one = {{1}}> {{
            packed = Concat<axis = 2>(q, k, v)
            lengths = ReduceSum<keepdims = 0>(mask, across)
            last = Sub(lengths, one)
            width = Shape<start = 1>(mask)
            total = Cast<to = 6>(width)
            y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2 {attributes}>(
                {projections}, past_k, past_v, last, total {", cos, sin" if "rotary" in attributes else ""})
        }}""")
    model.graph.initializer.extend(map(numpy_helper.from_array, ANGLES, ("cos", "sin")))
    return model


@pytest.mark.parametrize(
    ("projections", "attributes"),
    [
        ("q, k, v", ""),
        ("packed, ,", ", do_rotary = 1, local_window_size = 3"),
        ("q, k, v", ", do_rotary = 1, rotary_interleaved = 1, softcap = 2.0, scale = 0.5"),
    ],
)
def test_group_query_attention_decodes(stoker, projections, attributes):
    model = decoder_layer(projections, attributes)

    def shapes(tokens, past):
        return {
            "q": (2, tokens, 64),
            "k": (2, tokens, 32),
            "v": (2, tokens, 32),
            "past_k": (2, 2, past, 16),
            "past_v": (2, 2, past, 16),
            "mask": (2, tokens + past),
        }

    flags = [
        f"--{which}Shapes=" + ",".join(f"{name}:{'x'.join(map(str, shape))}" for name, shape in shapes(*sizes).items())
        for which, sizes in {"min": (1, 0), "opt": (1, 6), "max": (8, 8)}.items()
    ]
    engine = stoker.build(model, "--noTF32", *flags)
    rng = np.random.default_rng(0)
    # A prompt, and then tokens for sequences of equal and of unequal lengths.
    for tokens, past, padding in ((5, 0, 0), (1, 6, 0), (1, 7, 3)):
        inputs = {name: Input(shape).example(rng, {}) for name, shape in shapes(tokens, past).items()}
        inputs["mask"] = np.int32(np.arange(tokens + past) < np.array([[tokens + past], [tokens + past - padding]]))
        stoker.check(model, inputs, engine=engine)
