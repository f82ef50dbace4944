"""Sequences whose length is known only at run time, and branches whose results differ in rank."""

import numpy as np
import onnx.parser
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
CONSTANTS = (
    "<int64 zero = {0}, int64 one = {1}, int64 last = {-1}, int64[1] at0 = {0}, int64[1] at1 = {1}, bool go = {1}>"
)
ROWS = "--minShapes=x:1x3", "--optShapes=x:4x3", "--maxShapes=x:300x3"


def appending(start, step):
    """A loop over the rows of x, which adds `item` to the sequence `s` in each iteration. The result is `all`."""
    return f"""shape = Shape(x)  trips = Gather(shape, zero)  start = {start}
        all = Loop(trips, go, start) <body = body (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {{
            d = Identity(c)  row = Gather(x, i)  {step}  t = SequenceInsert(s, item)
        }}>"""


PREFIX = "next = Add(i, one)  end = Unsqueeze(next, at0)  item = Slice(x, at0, end)"
SQUEEZED_IF_ONE_ROW = """shape = Shape(x)  rows = Gather(shape, zero)  single = Equal(rows, one)
    z = If(single) <then_branch = t () => (a) { a = Squeeze(x, at0) }, else_branch = f () => (b) { b = Neg(x) }>"""

# Each has the input x[n, 3], and the outputs y and w.
MODELS = {
    "stacked": appending("SequenceEmpty()", "item = Tanh(row)")
    + "y = ConcatFromSequence<axis = 0, new_axis = 1>(all)  w = ConcatFromSequence<axis = -1, new_axis = 1>(all)",
    "each_follows_from_the_last": appending(
        "SequenceConstruct(x)", "before = SequenceAt(s, last)  sum = Add(before, row)  item = Sin(sum)"
    )
    + "y = ConcatFromSequence<axis = 1>(all)  w = SequenceLength(all)",
    "of_growing_tensors": appending("SequenceEmpty()", PREFIX)
    + "y = ConcatFromSequence<axis = 0>(all)  w = SequenceAt(all, last)",
    "edited": appending("SequenceEmpty()", PREFIX)
    + """longer = SequenceInsert(all, x, zero)  shorter = SequenceErase(longer, one)
    y = ConcatFromSequence<axis = 0>(shorter)
    sums = SequenceMap(shorter) <body = each (float[?, 3] a) => (float[1, 3] b) { b = ReduceSum(a, at0) }>
    w = ConcatFromSequence<axis = 1>(sums)""",
    "unbound": """rows = SplitToSequence<keepdims = 0>(x)  trips = SequenceLength(rows)  w = SequenceAt(rows, last)
    y = Loop(trips, go, w) <body = body (int64 i, bool c, float[3] h) => (bool d, float[3] g) {
        d = Identity(c)  row = SequenceAt(rows, i)  sum = Add(h, row)  g = Tanh(sum)
    }>""",
    "in_chunks": """turned = Transpose(x)  two = Add(one, one)  chunks = SplitToSequence<axis = 1>(turned, two)
    y = SequenceAt(chunks, last)  w = ConcatFromSequence<axis = 1>(chunks)""",
    "split_as_a_tensor_says": """shape = Shape<end = 1>(x)  lengths = ConstantOfShape<value = int64[1] {3}>(shape)
    all = Unsqueeze(last, at0)  flat = Reshape(x, all)  parts = SplitToSequence(flat, lengths)
    y = SequenceAt(parts, last)  w = ConcatFromSequence<axis = 1, new_axis = 1>(parts)""",
    "kept_by_a_condition": """shape = Shape(x)  trips = Gather(shape, zero)  first = Gather(x, zero)
    start = SequenceConstruct(first)
    all = Loop(trips, go, start) <body = body (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
        d = Identity(c)  row = Gather(x, i)  a = Gather(row, zero)  b = Gather(row, one)  keep = Less(a, b)
        t = If(keep) <then_branch = yes () => (seq(float[]) u) { u = SequenceInsert(s, row) },
                      else_branch = no () => (seq(float[]) v) { v = Identity(s) }>
    }>
    y = ConcatFromSequence<axis = 0>(all)  w = SequenceLength(all)""",
    "ranks_agree_again": SQUEEZED_IF_ONE_ROW
    + """a1 = Softmax(z)  a2 = Relu(a1)  other = Cos(x)  a3 = Exp(a2)  width = Shape<start = -1>(a3)
    sum = Add(a3, other)  y = Tanh(sum)  w = Expand(one, width)""",
    "ranks_differ_twice": SQUEEZED_IF_ONE_ROW
    + """total = ReduceSum<keepdims = 0>(x)  none = Sub(total, total)  positive = Greater(total, none)
    v = If(positive) <then_branch = up () => (p) { p = Unsqueeze(z, at0) }, else_branch = down () => (q) { q = Abs(z) }>
    y = Flatten<axis = 0>(v)  w = ReduceMax<keepdims = 0>(z)""",
}


def parse(body):
    return onnx.parser.parse_model(f"{HEADER} g (float[n, 3] x) => (y, w) {CONSTANTS} {{ {body} }}")


def rows(count):
    return {"x": np.random.default_rng(count).standard_normal((count, 3), np.float32)}


@pytest.mark.parametrize("name", MODELS)
def test_matches_onnx_runtime(batched_stoker, name):
    model = parse(MODELS[name])
    engine = batched_stoker.build(model, *ROWS)
    for count in (1, 2, 4, 7, 40):
        batched_stoker.check(model, rows(count), engine=engine)


@pytest.mark.parametrize("name", MODELS)
def test_every_kernel_compiles(compiler, name):
    source = compiler.source(parse(MODELS[name]))
    assert "Dropped" not in compiler.call(
        source, "--target=sm_90", "--skipInference", "--builderOptimizationLevel=0", *ROWS
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (MODELS["of_growing_tensors"].replace("<axis = 0>", "<axis = 1>"), "the tensors differ on axis 0"),
        (MODELS["unbound"].replace("SequenceAt(rows, last)", "SequenceAt(rows, one)"), "has no position"),
        (SQUEEZED_IF_ONE_ROW + "y = Transpose<perm = [1, 0]>(z)  w = Neg(y)", r"\(Transpose\)"),
    ],
    ids=["ragged", "position", "rank"],
)
def test_a_run_that_the_model_cannot_take_is_an_error(stoker, body, message):
    good, bad = (1, 2) if "differ" in message else (2, 1)
    engine = stoker.build(parse(body), "--minShapes=x:1x3", f"--optShapes=x:{good}x3", "--maxShapes=x:9x3")
    stoker.check(parse(body), rows(good), engine=engine)
    with pytest.raises(stoker.Refused, match=message):
        stoker.run(engine, rows(bad))


def test_a_subgraph_whose_output_varies_in_rank_is_refused(cpu_stoker):
    body = f"""v = If(go) <then_branch = yes () => (z) {{ {SQUEEZED_IF_ONE_ROW} }},
                            else_branch = no () => (u) {{ u = Neg(x) }}>  y = Flatten<axis = 0>(v)  w = Neg(y)"""
    with pytest.raises(cpu_stoker.Refused, match="different ranks"):
        cpu_stoker.build(parse(body), *ROWS)
