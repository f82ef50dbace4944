"""Sizes beyond 32 bits. These need gigabytes of memory."""

import numpy as np
import onnx.parser
import pytest

pytestmark = pytest.mark.slow

ROWS, COLUMNS = 50_000, 45_056
UNTUNED = "--builderOptimizationLevel=0"
assert ROWS * COLUMNS > 2**31


def model(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)


def test_an_input_of_more_than_2_to_the_31_elements(gpu_stoker):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (ROWS, 1), np.uint8) ^ rng.integers(0, 256, COLUMNS, np.uint8)
    places = rng.integers(2**31 - 500, x.size, 1000)
    graph = model(f"""g (uint8[{ROWS}, {COLUMNS}] x, int64[1000] places) => (rows, columns, picked) {{
        zero = Constant<value_ints = [0]>()
        one = Constant<value_ints = [1]>()
        all = Constant<value_ints = [-1]>()
        wide = Cast<to = 6>(x)
        rows = ReduceSum<keepdims = 0>(wide, one)
        columns = ReduceSum<keepdims = 0>(wide, zero)
        flat = Reshape(x, all)
        picked = Gather(flat, places)
    }}""")
    got = gpu_stoker.run(graph, {"x": x, "places": places}, UNTUNED)
    want = {"rows": x.sum(1, np.int32), "columns": x.sum(0, np.int32), "picked": x.ravel()[places]}
    gpu_stoker.assert_same(got, want, rtol=0, atol=0)


def test_products_of_more_than_2_to_the_31_elements(gpu_stoker):
    """The first product writes the large tensor, and the second reads it. Small integers keep both exact."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-1, 2, shape).astype(np.float16) for shape in [(ROWS, 16), (16, COLUMNS)])
    c = (rng.integers(-1, 2, (COLUMNS, 16)) * (rng.random((COLUMNS, 16)) < 0.002)).astype(np.float16)
    graph = model(f"""g (float16[{ROWS}, 16] a, float16[16, {COLUMNS}] b, float16[{COLUMNS}, 16] c, int64[1] last)
        => (y, last_row) {{
        large = MatMul(a, b)
        y = MatMul(large, c)
        last_row = Gather(large, last)
    }}""")
    got = gpu_stoker.run(graph, {"a": a, "b": b, "c": c, "last": np.array([ROWS - 1])}, UNTUNED)
    a, b, c = (each.astype(np.float32) for each in (a, b, c))
    want = {"y": (a @ (b @ c)).astype(np.float16), "last_row": (a[-1:] @ b).astype(np.float16)}
    gpu_stoker.assert_same(got, want, rtol=0, atol=0)
