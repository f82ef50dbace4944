"""ONNX's own node tests, and how one is run. The manual's counts come from here too."""

import copy
import re
import warnings

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

# ONNX Runtime's answer stands in where ONNX's own has a quirk.
QUIRKS = re.compile(
    # It counts the overhang of ceil_mode as padding. PyTorch, which writes such nodes, does not.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # It rounds to FP16 after each step, which costs more than the tolerance.
    "|attention_4d_causal_fp16"
    # It is the operator's answer, which the expansion's own arithmetic cannot reach.
    "|logsoftmax_small_log_probability_float(32|64).*_expanded(_ver18)?$"
)
# Their stored answers' own rounding uses up the tolerance, so ONNX's reference computes them again in FP64.
NOISY = re.compile("test_dft_inverse|test_attention_4d_fp16$")
NEEDS_CONSTANTS = re.compile("depend on data|must be a constant")
# They expect the very numbers that NumPy draws.
RANDOM = re.compile("test_bernoulli|test_training_dropout(?!_zero_ratio)")

with warnings.catch_warnings(), np.errstate(all="ignore"):
    warnings.simplefilter("ignore")
    ALL_CASES = collect_testcases(None)


def reason_to_refuse(case):
    """The one list of the tests that Stoker refuses. None for the others."""
    graph = case.model.graph
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    if any(node.domain for node in graph.node):
        return "Not of the default domain"
    if TensorProto.STRING in types or graph.node[0].op_type in ("ImageDecoder", "TfIdfVectorizer"):
        return "About text or image files"
    if TensorProto.UNDEFINED in types:
        return "A sequence or an optional is an input or an output"
    return None


REFUSED = [case for case in ALL_CASES if reason_to_refuse(case)]
CASES = [case for case in ALL_CASES if not reason_to_refuse(case) and not RANDOM.match(case.name)]


def named(values, data):
    arrays = (numpy_helper.to_array(item) if isinstance(item, TensorProto) else np.asarray(item) for item in data)
    return {value.name: array for value, array in zip(values, arrays, strict=True)}


def for_numpy(arrays):
    """A .npy file lacks the narrow types, which travel as FP32 or INT8."""
    return {
        name: a if a.dtype.type.__module__ == "numpy" else a.astype(np.int8 if "int" in a.dtype.name else np.float32)
        for name, a in arrays.items()
    }


def run(stoker, model, inputs):
    """Returns the outputs, and whether inputs had to become constants, as axes must. That goes from the last on."""
    model, fed = copy.deepcopy(model), dict(inputs)
    while True:
        try:
            return stoker.run(model, for_numpy(fed), "--noTF32"), len(fed) < len(inputs)
        except stoker.Refused as refusal:
            if not fed or not NEEDS_CONSTANTS.search(str(refusal)):
                raise
            name, array = fed.popitem()
            model.graph.initializer.append(numpy_helper.from_array(array, name))


def in_double_precision(model, inputs):
    own = next(iter(inputs.values())).dtype
    wide = {name: a.astype(np.float64) if a.dtype == own else a for name, a in inputs.items()}
    return named(model.graph.output, [a.astype(own) for a in ReferenceEvaluator(model).run(None, wide)])


def tolerance(case):
    # As in ONNX's own runner, BF16 may be two steps off.
    has_bfloat16 = any(value.type.tensor_type.elem_type == TensorProto.BFLOAT16 for value in case.model.graph.output)
    return {"rtol": max(case.rtol, 2**-6) if has_bfloat16 else case.rtol, "atol": case.atol}


def check(stoker, case):
    """Asserts that the case passes, and returns whether it needed constants."""
    needed_constants = False
    for given, expected in case.data_sets:
        inputs = named(case.model.graph.input, given)
        want = named(case.model.graph.output, expected)
        if QUIRKS.search(case.name):
            want = stoker.reference(case.model, inputs)
        elif NOISY.search(case.name):
            want = in_double_precision(case.model, inputs)
        got, bound = run(stoker, case.model, inputs)
        stoker.assert_same(got, for_numpy(want), **tolerance(case))
        needed_constants |= bound
    return needed_constants


def with_numpy_types(model):
    """The model behind Casts from and to the types of `for_numpy`, for a runtime that takes only those."""
    model = copy.deepcopy(model)
    for values, is_input in ((model.graph.input, True), (model.graph.output, False)):
        for value in values:
            tensor = value.type.tensor_type
            own = tensor.elem_type
            example = for_numpy({"": np.zeros(0, helper.tensor_dtype_to_np_dtype(own))})[""]
            tensor.elem_type = helper.np_dtype_to_tensor_dtype(example.dtype)
            if tensor.elem_type == own:
                continue
            inner, value.name = value.name, value.name + "_outside"
            if is_input:
                exact = {"saturate": 0} if own == TensorProto.FLOAT8E5M2 else {}
                model.graph.node.insert(0, helper.make_node("Cast", [value.name], [inner], to=own, **exact))
            else:
                model.graph.node.append(helper.make_node("Cast", [inner], [value.name], to=tensor.elem_type))
    return model
