"""Graphs in which data decides shapes, or what runs. Each engine is built once and meets several inputs."""

import json
import subprocess

import numpy as np
import onnx.parser
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
LENGTHS = "--minShapes=x:0", "--optShapes=x:5", "--maxShapes=x:5000"


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def boxes(count, classes):
    random = np.random.default_rng(count)
    corners = random.uniform(0, 10, (2, count, 2))
    sides = np.concatenate([corners, corners + random.uniform(1, 5, (2, count, 2))], -1)
    return {"b": sides.astype(np.float32), "s": random.random((2, classes, count), np.float32)}


def chain(count):
    """Each box overlaps only its neighbours, and the scores fall: the most rounds that suppression can take."""
    left = np.arange(count, dtype=np.float32)
    sides = np.stack([0 * left, left, 0 * left + 1, left + 3], -1)
    return {"b": np.stack([sides, sides]), "s": np.tile(1 - left / (2 * count), (2, 3, 1))}


# By name: the model, the flags to build it with, and sets of inputs.
MODELS = {
    "shape_inputs": (
        """g (float[2, 3, 4] x, int64[2] shape, int64[2] repeats, int64[4] pads) => (float[?, ?] y) {
            flat = Reshape(x, shape)
            soft = Softmax(flat)
            tiled = Tile(soft, repeats)
            y = Pad(tiled, pads)
        }""",
        (),
        [
            {"x": normal(2, 3, 4), "shape": ints(*shape), "repeats": ints(*repeats), "pads": ints(*pads)}
            for shape, repeats, pads in [((0, -1), (1, 2), (0, 1, 2, 0)), ((-1, 4), (30, 7), (3, 0, -1, 5))]
        ],
    ),
    "slice_and_top_k": (
        """g (float[40] x, int64[1] a, int64[1] b, int64[1] step, int64[1] k) => (float[?] y, int64[?] i) {
            axes = Constant<value_ints = [0]>()
            part = Slice(x, a, b, axes, step)
            y, i = TopK(part, k)
        }""",
        (),
        [
            {"x": normal(40), "a": ints(a), "b": ints(b), "step": ints(step), "k": ints(k)}
            for a, b, step, k in [(3, 2**63 - 1, 2, 7), (-1, -(2**63), -3, 14), (5, 9, 1, 1)]
        ],
    ),
    "sizes_from_data": (
        """g (float[6] x) => (float[?] ramp, float[?, 6] y) {
            top = ReduceMax<keepdims = 0>(x)
            zero = Constant<value_float = 0.0>()
            step = Constant<value_float = 0.25>()
            ramp = Range(zero, top, step)
            rows = Shape(ramp)
            six = Constant<value_ints = [6]>()
            shape = Concat<axis = 0>(rows, six)
            y = Expand(x, shape)
        }""",
        (),
        [{"x": scale * np.abs(normal(6))} for scale in (1, 50, -1)],
    ),
    "selected_rows_feed_a_product": (
        """g (float[300, 16] x, float[16, 8] w, float[300] m) => (float[?, 8] y, int64[2, ?] where) {
            zero = Constant<value_float = 0.0>()
            keep = Greater(m, zero)
            active = Relu(x)
            rows = Compress<axis = 0>(active, keep)
            y = MatMul(rows, w)
            where = NonZero(rows)
        }""",
        (),
        [{"x": normal(300, 16), "w": normal(16, 8), "m": normal(300) + shift} for shift in (0, 9, -9)],
    ),
    "a_cache_grows_in_a_loop": (
        """g (int64 n, float[1, 16] k, float[1, 16] q) => (float[?, 16] y) {
            y = Loop(n, "", k) <body = b (int64 i, bool go, float[?, 16] keys) => (bool on, float[?, 16] more) {
                on = Identity(go)
                turned = Transpose(keys)
                scores = MatMul(q, turned)
                weights = Softmax(scores)
                mixed = MatMul(weights, keys)
                more = Concat<axis = 0>(keys, mixed)
            }>
        }""",
        (),
        [{"n": np.array(n), "k": normal(1, 16), "q": normal(16)[None]} for n in (3, 9)],
    ),
    "prefix_sums": (
        """g (int64[n] x) => (int64[n] y, int64[n] z) {
            axis = Constant<value_int = 0>()
            y = CumSum(x, axis)
            z = CumSum<reverse = 1, exclusive = 1>(x, axis)
        }""",
        LENGTHS,
        [{"x": (100 * normal(n)).astype(np.int64)} for n in (5, 257, 4999)],
    ),
    "unique": (
        """g (float[n] x) => (float[?] a, int64[?] b, int64[?] c, int64[?] d, float[?] e, int64[?] f) {
            a, b, c, d = Unique<sorted = 0>(x)
            e, f = Unique(x)
        }""",
        LENGTHS,
        [{"x": np.round(30 * normal(n)) + 0.5} for n in (1, 5, 3000)],
    ),
    "suppression": (
        """g (float[2, n, 4] b, float[2, 3, n] s) => (int64[?, 3] y) {
            limit = Constant<value_ints = [25]>()
            overlap = Constant<value_floats = [0.3]>()
            least = Constant<value_floats = [0.2]>()
            y = NonMaxSuppression(b, s, limit, overlap, least)
        }""",
        ("--minShapes=b:2x1x4,s:2x3x1", "--optShapes=b:2x40x4,s:2x3x40", "--maxShapes=b:2x400x4,s:2x3x400"),
        [boxes(1, 3), boxes(400, 3), chain(40)],
    ),
    "branches": (
        """g (float[n] x) => (float[?] y, float[n] z) {
            e = Exp(x)
            total = ReduceSum<keepdims = 0>(x)
            zero = Constant<value_float = 0.0>()
            positive = Greater(total, zero)
            y = If(positive) <
                then_branch = t () => (float[?] pairs) {
                    shape = Constant<value_ints = [2, -1]>()
                    axes = Constant<value_ints = [0]>()
                    halves = Reshape(e, shape)
                    pairs = ReduceSum<keepdims = 0>(halves, axes)
                },
                else_branch = f () => (float[?] twice) { twice = Concat<axis = 0>(e, x) }>
            z = Neg(e)
        }""",
        LENGTHS,
        # An odd length would break the Reshape, in the branch that is not taken.
        [{"x": normal(6) + 9}, {"x": normal(5) - 9}, {"x": normal(7) - 9}],
    ),
    "loop": (
        """g (float[2] x, float[2] w, int64 trips, float limit)
            => (float[?] all, float[2] a, float[2] b, float[?] sums) {
            go = Constant<value = bool {1}>()
            scale = Abs(w)
            all, a, b, sums = Loop(trips, go, x, x, w) <
                body = body (int64 i, bool c, float[?] grown, float[2] p, float[2] q)
                        => (bool again, float[?] longer, float[2] q_out, float[2] p_out, float sum) {
                    step = Cast<to = 1>(i)
                    added = Mul(scale, step)
                    longer = Concat<axis = 0>(grown, added)
                    q_out = Identity(q)
                    p_out = Identity(p)
                    sum = ReduceSum<keepdims = 0>(longer)
                    again = Less(sum, limit)
                }>
        }""",
        (),
        [
            {"x": normal(2), "w": normal(2) + 3, "trips": np.array(trips), "limit": np.array(limit, np.float32)}
            for trips, limit in [(0, 1e9), (1, 1e9), (201, 1e9), (2**62, 300)]
        ],
    ),
    "nested": (
        """g (float[n] x) => (float total, float[n] counts) {
            zero = Constant<value_float = 0.0>()
            total, counts = Scan(zero, x) <num_scan_inputs = 1, scan_input_directions = [1],
                body = outer (float before, float v) => (float after, float count) {
                    trips = Cast<to = 7>(v)
                    go = Constant<value = bool {1}>()
                    count = Loop(trips, go, zero) <body = inner (int64 i, bool c, float k) => (bool d, float m) {
                        d = Identity(c)
                        small = Less(k, before)
                        m = If(small) <
                            then_branch = t () => (float up) { up = Add(k, v) },
                            else_branch = f () => (float same) { same = Cos(k) }>
                    }>
                    after = Add(before, count)
                }>
        }""",
        ("--minShapes=x:1", "--optShapes=x:2", "--maxShapes=x:50"),
        [{"x": 3 * np.abs(normal(n))} for n in (2, 19)],
    ),
    "sequences_in_control_flow": (
        """g (float[4] x, bool flip) => (float[?] y, int64 length, bool has) {
            empty = SequenceEmpty()
            trips = Constant<value_int = 12>()
            go = Constant<value = bool {1}>()
            all = Loop(trips, go, empty) <body = body (int64 i, bool c, seq(float[4]) s) => (bool d, seq(float[4]) t) {
                d = Identity(c)
                step = Cast<to = 1>(i)
                row = Add(x, step)
                t = SequenceInsert(s, row)
            }>
            second = Constant<value_int = 1>()
            fewer = SequenceErase(all, second)
            wrapped = Optional(fewer)
            has = OptionalHasElement(wrapped)
            held = OptionalGetElement(wrapped)
            length = SequenceLength(held)
            scaled = SequenceMap(held, x) <body = each (float[4] a, float[4] b) => (float[4] p) { p = Mul(a, b) }>
            first = SequenceAt(scaled, second)
            pair = If(flip) <
                then_branch = t () => (seq(float[?]) u) { u = SequenceConstruct(first, x) },
                else_branch = f () => (seq(float[?]) v) {
                    long = ConcatFromSequence<axis = 0>(scaled)
                    v = SequenceConstruct(x, long)
                }>
            y = ConcatFromSequence<axis = 0>(pair)
        }""",
        (),
        [{"x": normal(4), "flip": np.array(flip)} for flip in (True, False)],
    ),
    "sequences_and_functions": (
        """g (float[3, 4] x, int64 at) => (float[4, 4] y, float[4] z) {
            rows = SplitToSequence<keepdims = 0>(x)
            z = SequenceAt(rows, at)
            extra = local.twice<gain = 0.5>(z)
            more = SequenceInsert(rows, extra)
            y = ConcatFromSequence<axis = 1, new_axis = 1>(more)
        }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        twice <gain> (v) => (w) { u = local.leak<slope: float = @gain>(v)  w = local.leak(u) }
        <domain: "local", opset_import: ["": 21]>
        leak <slope: float = 0.25> (v) => (w) { u = LeakyRelu<alpha: float = @slope>(v)  w = Neg(u) }""",
        (),
        [{"x": normal(3, 4), "at": np.array(at)} for at in (1, -1)],
    ),
}


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


@pytest.mark.parametrize("name", MODELS)
def test_matches_onnx_runtime(stoker, name):
    text, flags, feeds = MODELS[name]
    model = parse(text)
    engine = stoker.build(model, "--noTF32", *flags)
    for inputs in feeds:
        stoker.check(model, inputs, engine=engine)


def profile_of(flags):
    profile = {}
    for bound, flag in zip(("min", "opt", "max"), flags, strict=False):
        for name, shape in (entry.split(":") for entry in flag.partition("=")[2].split(",")):
            profile.setdefault(name, {})[bound] = [int(extent) for extent in shape.split("x")]
    return profile


# Compiling kernels for the emulator is slow, so most of those cases are left to the slow tests.
@pytest.mark.parametrize(
    ("name", "kernels"),
    [(name, "interpreted") for name in MODELS]
    + [pytest.param(name, "emulated", marks=() if name == "sizes_from_data" else pytest.mark.slow) for name in MODELS],
)
def test_one_context_of_a_gpu_plan_serves_every_input(compiler, command_path, tmp_path, name, kernels):
    """Twice over, so that memory is grown and then reused."""
    text, flags, feeds = MODELS[name]
    model = parse(text)
    onnx.save(model, tmp_path / "model.onnx")
    runs = []
    for run, inputs in enumerate(2 * feeds):
        runs.append({"stem": str(tmp_path / str(run)), "shapes": [x.shape for x in inputs.values()]})
        for port, x in enumerate(inputs.values()):
            x.tofile(f"{runs[-1]['stem']}.{port}")
    request = {"model": str(tmp_path / "model.onnx"), "profile": profile_of(flags), "runs": runs, "target": "sm_90"}
    request |= {"emulated": kernels == "emulated", "fp16": False, "optimise": True, "seed": 0, "show": False}
    runner = command_path.with_name("fuzz_runner")
    reply = json.loads(subprocess.check_output([runner], input=json.dumps(request), text=True))
    assert "error" not in reply, reply["error"]
    for inputs, outputs in zip(2 * feeds, reply["runs"], strict=True):
        want = compiler.reference(model, inputs)
        got = {
            key: np.fromfile(output["file"], want[key].dtype).reshape(output["shape"])
            for key, output in zip(want, outputs, strict=True)
        }
        compiler.assert_same(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_every_kernel_compiles(compiler, name):
    text, flags, _ = MODELS[name]
    printed = compiler.call(compiler.source(parse(text)), "--target=sm_90", "--fp16", "--skipInference", *flags)
    assert "Dropped a tactic" not in printed


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("shape_inputs", {"shape": ints(5, -1)}, r"\(Reshape\): FP32\[2, 3, 4\] cannot take the shape"),
        ("shape_inputs", {"shape": ints(2**32, 2**32)}, r"\(Reshape\)"),
        ("shape_inputs", {"repeats": ints(-1, 1)}, "'repeats' holds a negative extent"),
        ("shape_inputs", {"repeats": ints(2**30, 2**30)}, "overflow|too large|too many|cannot plan memory"),
        ("slice_and_top_k", {"k": ints(20)}, r"\(TopK\).*cannot be taken"),
        ("slice_and_top_k", {"step": ints(0)}, "a step is zero"),
        ("branches", {"x": normal(5) + 9}, r"\(Reshape\)"),
    ],
)
def test_values_that_the_model_cannot_take_are_an_error(stoker, name, change, message):
    text, flags, feeds = MODELS[name]
    with pytest.raises(stoker.Refused, match=message):
        stoker.run(parse(text), feeds[0] | change, *flags)


SQUEEZE_IF_ONE = """g (float[n] x) => (float y) {
    size = Size(x)
    one = Constant<value_int = 1>()
    single = Equal(size, one)
    y = If(single) <then_branch = t () => (float a) { a = Squeeze(x) },
                    else_branch = f () => (float[n] b) { b = Neg(x) }>
}"""


def test_a_known_condition_folds_even_if_the_ranks_differ(stoker):
    assert stoker.run(parse(SQUEEZE_IF_ONE), {"x": normal(1)})["y"].shape == ()
    np.testing.assert_array_equal(stoker.run(parse(SQUEEZE_IF_ONE), {"x": normal(3)})["y"], -normal(3))


def test_ranks_that_differ_at_run_time_are_refused(stoker):
    model = parse(SQUEEZE_IF_ONE.replace("Squeeze(x)", "ReduceSum<keepdims = 0>(x)"))
    assert stoker.run(model, {"x": normal(1)})["y"].shape == ()
    with pytest.raises(stoker.Refused, match="different ranks"):
        stoker.build(model, *LENGTHS)


def test_a_step_in_a_loop_is_profiled_once(stoker, tmp_path):
    text, _, feeds = MODELS["loop"]
    lengths = []
    for inputs in feeds[1:3]:
        got = stoker.run(parse(text), inputs | {"limit": np.array(20, np.float32)}, f"--exportProfile={tmp_path / 'p'}")
        lengths.append((len(got["sums"]), len(json.loads((tmp_path / "p").read_text()))))
    assert lengths[0][0] < lengths[1][0]
    assert lengths[0][1] == lengths[1][1] > 1
