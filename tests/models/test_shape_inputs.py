"""Inputs whose elements a profile bounds. As in trtexec, the flags of shapes give those elements."""

import numpy as np
import onnx.parser
import pytest

MODEL = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
    g (float[1, 2, 4, 6] x, int64[4] size, int32 count) => (float[?, ?, ?, ?] y, int32[?] ramp) {
        resized = Resize<mode = "linear">(x, "", "", size)
        y = Softmax(resized)
        zero = Constant<value = int32 {0}>()
        one = Constant<value = int32 {1}>()
        steps = Range(zero, count, one)
        ramp = Mul(steps, count)
    }""")
BOUNDS = "--minShapes=size:1x2x1x1,count:0", "--optShapes=size:1x2x8x12,count:3", "--maxShapes=size:1x2x40x50,count:99"
X = np.random.default_rng(0).standard_normal((1, 2, 4, 6), np.float32)


def feed(height, width, count):
    return {"x": X, "size": np.array([1, 2, height, width]), "count": np.array(count, np.int32)}


def test_one_engine_serves_every_value(stoker):
    engine = stoker.build(MODEL, *BOUNDS)
    for values in [(8, 12, 3), (1, 50, 0), (37, 5, 99)]:
        stoker.check(MODEL, feed(*values), engine=engine)


def test_the_flag_or_else_the_optimum_gives_the_elements(stoker):
    engine = stoker.build(MODEL, *BOUNDS)
    got = stoker.run(engine, {}, "--shapes=count:5")
    assert (got["y"].shape, got["ramp"].tolist()) == ((1, 2, 8, 12), [0, 5, 10, 15, 20])


def test_a_value_outside_the_profile_is_an_error(stoker):
    with pytest.raises(stoker.Refused, match=r"element 2 of shape input 'size' is 41, and .* allows 1 to 40"):
        stoker.run(MODEL, feed(41, 5, 1), *BOUNDS)


def test_every_kernel_compiles(compiler):
    assert "Dropped" not in compiler.call(compiler.source(MODEL), "--target=sm_90", "--skipInference", *BOUNDS)
