"""ONNX's own node tests. Each passes, or is refused for one of the reasons below; none is ever wrong."""

import copy
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

MANUAL = Path(__file__).parents[2] / "docs/operators.md"
OPERATORS = set(re.findall(r"\w+", "".join(re.findall(r"^\| [a-z]+ \|(.*)$", MANUAL.read_text(), re.MULTILINE))))

REFUSALS = re.compile(
    "element type [0-9]+, which is not supported"  # 8-bit reals, and types under a byte
    "|holds strings"
    "|only tensors are supported"
    "|training mode is not supported"
)
NEEDS_CONSTANTS = re.compile("depend on data|training mode")

# ONNX Runtime's answer stands in where ONNX's own has a quirk.
QUIRKS = re.compile(
    # It counts the overhang of ceil_mode as padding. PyTorch, which writes such nodes, does not.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # It rounds to FP16 after each step, which costs more than the tolerance.
    "|attention_4d_causal_fp16"
    # It is the operator's answer, which the expansion's own arithmetic cannot reach.
    "|logsoftmax_small_log_probability_float(32|64).*_expanded(_ver18)?$"
)


def is_covered(case):
    return all(node.op_type in OPERATORS | {"Constant"} and not node.domain for node in case.model.graph.node)


with warnings.catch_warnings(), np.errstate(all="ignore"):
    warnings.simplefilter("ignore")
    CASES = [case for case in collect_testcases(None) if is_covered(case)]


def as_array(value):
    return (
        numpy_helper.to_array(value)
        if isinstance(value, TensorProto)
        else np.asarray(value, object if isinstance(value, list) else None)
    )


def carry_bfloat16_as_float(model):
    """A .npy file cannot hold BF16, so such inputs and outputs cross as FP32, with a Cast inside the model."""
    for values, is_input in ((model.graph.input, True), (model.graph.output, False)):
        for value in values:
            if value.type.tensor_type.elem_type == TensorProto.BFLOAT16:
                inner, value.name = value.name, value.name + "_as_float"
                value.type.tensor_type.elem_type = TensorProto.FLOAT
                ends = ([value.name], [inner]) if is_input else ([inner], [value.name])
                model.graph.node.append(
                    helper.make_node("Cast", *ends, to=TensorProto.BFLOAT16 if is_input else TensorProto.FLOAT)
                )


def named(values, data):
    arrays = [as_array(item) for item in data]
    return {
        v.name: a.astype(np.float32) if a.dtype.name == "bfloat16" else a for v, a in zip(values, arrays, strict=True)
    }


def build(stoker, model, inputs):
    """Many tests feed axes or shapes as inputs. Where that is refused, inputs become constants, from the last on."""
    while True:
        try:
            return stoker.build(model, "--noTF32")
        except stoker.Refused as refusal:
            if inputs and NEEDS_CONSTANTS.search(str(refusal)):
                name, array = inputs.popitem()
                model.graph.initializer.append(numpy_helper.from_array(array, name))
            elif reason := REFUSALS.search(str(refusal)):
                pytest.xfail(f"refused: {reason[0]}")
            else:
                raise


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(stoker, case):
    # As in ONNX's own runner, BF16 may be two steps off.
    has_bfloat16 = any(value.type.tensor_type.elem_type == TensorProto.BFLOAT16 for value in case.model.graph.output)
    rtol = max(case.rtol, 2**-6) if has_bfloat16 else case.rtol
    for given, expected in case.data_sets:
        model = copy.deepcopy(case.model)
        carry_bfloat16_as_float(model)
        inputs = named(model.graph.input, given)
        want = stoker.reference(model, inputs) if QUIRKS.search(case.name) else named(model.graph.output, expected)
        engine = build(stoker, model, inputs)
        stoker.assert_same(stoker.run(engine, inputs), want, rtol=rtol, atol=case.atol)
