"""Graphs whose shapes are only known when they run."""

import numpy as np
import onnx.parser
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 21]>'

ADD = onnx.parser.parse_model(HEADER + "add (float[n, 4] a, float[m, 4] b) => (float[k, 4] y) { y = Add(a, b) }")
ADD_PROFILE = "--minShapes=a:1x4,b:1x4", "--optShapes=a:3x4,b:3x4", "--maxShapes=a:9x4,b:9x4"


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def test_an_extent_that_is_one_only_at_run_time_broadcasts(stoker):
    engine = stoker.build(ADD, *ADD_PROFILE)
    for n, m in [(1, 1), (1, 7), (7, 1), (3, 3), (9, 9)]:
        stoker.check(ADD, {"a": normal(n, 4), "b": 2 * normal(m, 4)}, engine=engine)


def test_extents_that_turn_out_not_to_broadcast_are_an_error(stoker):
    engine = stoker.build(ADD, *ADD_PROFILE)
    with pytest.raises(stoker.Refused, match=r"\(Add\): the shapes .* do not broadcast"):
        stoker.run(engine, {"a": normal(2, 4), "b": normal(5, 4)})


def test_shapes_may_be_computed_in_reals(stoker):
    model = onnx.parser.parse_model(
        HEADER
        + """grow (float[1, 2, h, w] x) => (float[1, 2, a, b] y, float[c] ramp) {
            half_again = Constant<value_floats = [1.0, 1.0, 1.5, 1.5]>()
            shape = Shape(x)
            real = Cast<to = 1>(shape)
            scaled = Mul(real, half_again)
            floored = Floor(scaled)
            sizes = Cast<to = 7>(floored)
            grown = Resize<mode = "linear">(x, , , sizes)
            y = Softmax<axis = 2>(grown)
            last = Constant<value_int = -1>()
            width = Gather(real, last)
            start = Constant<value_float = 0.0>()
            step = Constant<value_float = 0.75>()
            ramp = Range(start, width, step)
        }"""
    )
    engine = stoker.build(model, "--minShapes=x:1x2x1x1", "--optShapes=x:1x2x8x8", "--maxShapes=x:1x2x21x21")
    for h, w in [(1, 1), (8, 8), (5, 12), (21, 21)]:
        stoker.check(model, {"x": normal(1, 2, h, w)}, engine=engine)


def test_indices_out_of_range_are_clamped(stoker):
    model = onnx.parser.parse_model(HEADER + "pick (float[n] x, int64[4] i) => (float[4] y) { y = Gather(x, i) }")
    x, limits = normal(5), np.iinfo(np.int64)
    got = stoker.run(model, {"x": x, "i": np.array([limits.min, -6, 5, limits.max])})
    np.testing.assert_array_equal(got["y"], x[[0, 0, 4, 4]])
