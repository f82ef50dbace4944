"""Outputs that lie in the memory of inputs. The command gives each such pair one buffer."""

import json
import math

import numpy as np
import onnx.parser
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 24]>'
CACHE = (2, 3, 50, 8)
INPUTS = "float[2, 3, 50, 8] past, float[2, 3, 1, 8] x, int64[2] at"
ROW = "axis = Constant<value_ints = [2]>()"

# By name: the graph's body, and whether only the rows that change are written.
MODELS = {
    "attention_reads_the_new_cache": (
        "present = TensorScatter(past, x, at)  y = Attention(x, present, present)",
        True,
    ),
    "attention_reads_the_old_cache": (
        "present = TensorScatter(past, x, at)  z = Attention(x, past, past)  y = Attention(z, past, past)",
        True,
    ),
    "the_update_reads_the_cache": (
        """first = Constant<value_ints = [0]>()  old = Gather<axis = 2>(past, first)  y = Sigmoid(x)
        new = Add(old, x)  present = TensorScatter(past, new, at)""",
        True,
    ),
    "one_cache_is_updated_twice": (
        """half = TensorScatter(past, x, at)  y = Attention(x, half, half)
        one = Constant<value_int = 1>()  later = Add(at, one)
        present = TensorScatter<mode = "circular">(half, y, later)""",
        True,
    ),
    "as_pytorch_writes_an_index": (
        """turned = Transpose<perm = [2, 0, 1, 3]>(past)  rows = Transpose<perm = [2, 0, 1, 3]>(x)
        first = Constant<value = int64[1, 1] {0}>()  place = Gather(at, first)
        updated = ScatterND(turned, place, rows)  present = Transpose<perm = [1, 2, 0, 3]>(updated)
        y = Attention(x, present, present)""",
        True,
    ),
    "unchanged": ("present = Identity(past)  y = Attention(x, past, past)", True),
    "one_step_reads_both": (
        f"present = TensorScatter(past, x, at)  {ROW}  both = Mul(past, present)  y = ReduceSum(both, axis)",
        False,
    ),
    "every_element_moves": (
        f"""{ROW}  one = Constant<value_ints = [1]>()  end = Constant<value_ints = [50]>()
        rest = Slice(past, one, end, axis)  present = Concat<axis = 2>(rest, x)  y = ReduceMax(past, axis)""",
        False,
    ),
    "another_output_is_the_old_cache": ("present = TensorScatter(past, x, at)  y = Neg(past)", True),
    "another_output_goes_further": (
        "present = TensorScatter(past, x, at)  z = Neg(x)  y = TensorScatter(present, z)",
        True,
    ),
    "after_a_size_that_data_decides": (
        "present = TensorScatter(past, x, at)  found = NonZero(at)  y = Cast<to = 1>(found)",
        True,
    ),
}


def parse(body):
    return onnx.parser.parse_model(f"{HEADER} g ({INPUTS}) => (present, y) {{ {body} }}")


def feed():
    rng = np.random.default_rng(0)
    past, x = rng.standard_normal(CACHE, np.float32), rng.standard_normal((2, 3, 1, 8), np.float32)
    return {"past": past, "x": x, "at": np.array([48, 0])}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("flags", [(), ("--noOptimize",)])
def test_matches_onnx_runtime(stoker, name, flags):
    model = parse(MODELS[name][0])
    stoker.check(model, feed(), engine=stoker.build(model, "--noTF32", "--aliasOutputs=present:past", *flags))


@pytest.mark.parametrize("name", MODELS)
def test_the_untouched_part_is_not_copied(compiler, tmp_path, name):
    body, in_place = MODELS[name]
    flags = (
        "--target=sm_90",
        "--skipInference",
        "--profilingVerbosity=detailed",
        f"--exportLayerInfo={tmp_path / 'steps'}",
    )
    printed = compiler.call(compiler.source(parse(body)), "--aliasOutputs=present:past", *flags)
    assert "Dropped a tactic" not in printed
    if not in_place:
        return
    assert "computed whole" not in printed
    for step in json.loads((tmp_path / "steps").read_text())["Layers"]:
        written = {tensor["Name"] for tensor in step["Outputs"]}
        assert "present" not in written
        assert "past" not in written or math.prod(map(int, step["Sizes"].split()[1].split("x"))) == 2 * 3 * 8


@pytest.mark.parametrize(
    ("aliases", "message"),
    [
        ("present:x", r"'present' is FP32\[2, 3, 50, 8\] and the input that it aliases is FP32\[2, 3, 1, 8\]"),
        ("present:future", "names the input 'future', but the inputs are 'past', 'x', 'at'"),
        ("past:present", "names the (output 'past'|input 'present')"),
        ("present:past,y:past", "cannot both alias"),
    ],
)
def test_what_cannot_alias_is_refused(cpu_stoker, aliases, message):
    with pytest.raises(cpu_stoker.Refused, match=message):
        cpu_stoker.build(parse(MODELS["another_output_is_the_old_cache"][0]), f"--aliasOutputs={aliases}")
