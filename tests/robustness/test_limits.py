"""A small file that stands for something huge, or that is wrong, is refused quickly and in little memory."""

import resource
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper

MOST_BYTES = 2 << 30
MOST_CPU_SECONDS = 30
X_TO_Y = "(float[2] x) => (float[2] y)"


def model(graph, *functions):
    header = '<ir_version: 9, opset_import: ["": 20, "own": 1]>'
    return onnx.parser.parse_model("\n".join([f"{header} g {graph}", *functions]))


def function(name, body):
    return f'<domain: "own", opset_import: ["": 20, "own": 1]> {name} (x) => (y) {{ {body} }}'


def doubling_functions(levels, name=""):
    """Each calls the next twice."""
    calls = [function(f"f{k}", f"{name} t = own.f{k + 1}(x) {name} y = own.f{k + 1}(t)") for k in range(levels)]
    return model(f"{X_TO_Y} {{ y = own.f0(x) }}", *calls, function(f"f{levels}", "y = Neg(x)"))


def nested_loops(levels):
    """Each is short enough to be unrolled."""
    body = "y0 = Neg(x0)"
    for k in range(levels):
        ports = f"(int64 i{k}, bool c{k}, float[2] x{k}) => (bool c{k}, float[2] y{k})"
        body = f'y{k + 1} = Loop<body = b {ports} {{ {body} }}>(n, "", x{k + 1})'
    return model(f"(float[2] x{levels}) => (float[2] y{levels}) <int64 n = {{8}}> {{ {body} }}")


def nested_ifs(levels):
    """Through functions, since protobuf's own writers refuse so deep a message."""
    branch = "g () => (float[2] r) {{ r = {} }}".format
    bodies = [
        f"c = Constant<value = bool {{1}}>() y = If(c) <then_branch = {branch(f'own.f{k + 1}(x)')}, "
        f"else_branch = {branch('Neg(x)')}>"
        for k in range(levels)
    ]
    functions = [function(f"f{k}", body) for k, body in enumerate([*bodies, "y = Neg(x)"])]
    return model(f"{X_TO_Y} {{ y = own.f0(x) }}", *functions)


def sparse(shape):
    result = model(f"{X_TO_Y} {{ y = Neg(x) }}")
    values = numpy_helper.from_array(np.ones(1, np.float32), "w")
    result.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.zeros(1, np.int64)), shape)
    )
    return result


def weights_of_shape(shape):
    result = model(f"{X_TO_Y} {{ y = Add(x, w) }}")
    result.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=shape, raw_data=bytes(4)))
    return result


def with_table(count, use):
    return model(
        f"(int64[2] x) => (float[?] y) <float first = {{0}}, float one = {{1}}, float count = {{{count}}}, "
        f"int64[1] axis = {{1}}> {{ r = Range(first, count, one) table = Sin(r) {use} }}"
    )


OUTER_SUM = (
    "column = Unsqueeze(table, axis) outer = Mul(column, table) s = Sin(outer) sums = ReduceSum<keepdims=0>(s, axis)"
)
CASES = {
    "calls": (lambda: doubling_functions(40), "MiB of nodes"),
    "long names in calls": (lambda: doubling_functions(40, f"[{'n' * 1000}]"), "MiB of nodes"),
    "nesting": (lambda: nested_ifs(100), "nested more than 48 deep"),
    "unrolling": (lambda: nested_loops(12), "stand for more than 262144 nodes"),
    "rank": (lambda: weights_of_shape([1] * 100_000), "at most 30"),
    "sparse": (lambda: sparse([1 << 20, 1 << 20]), "GiB when dense"),
    "overflowing size": (lambda: weights_of_shape([1 << 32, 1 << 32, 1]), "too large"),
    "negative size": (lambda: weights_of_shape([-1, -1]), "negative extent"),
    "folded size": (lambda: with_table(2e9, "y = CumSum(table, k) k = Constant<value = int64 {0}>()"), "the limit"),
    "folding time": (lambda: with_table(1e7, f"{OUTER_SUM} y = Gather(sums, x)"), "the limit"),
    "cycle": (lambda: model(f"{X_TO_Y} {{ t = Add(x, y) y = Neg(t) }}"), "cycle"),
    "axis": (lambda: model(f"{X_TO_Y} {{ y = Softmax<axis = 4294967296>(x) }}"), "4294967296"),
    "permutation": (lambda: model(f"{X_TO_Y} {{ y = Transpose<perm = [7]>(x) }}"), "Transpose"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


@pytest.mark.parametrize("name", CASES)
def test_a_refusal_names_its_cause(command_path, tmp_path, name):
    make, cause = CASES[name]
    onnx.save(make(), tmp_path / "m.onnx")
    words = [command_path, f"--onnx={tmp_path}/m.onnx", "--device=cpu", "--skipInference"]
    done = subprocess.run(words, preexec_fn=cap, capture_output=True, text=True, check=False)
    printed = done.stdout + done.stderr
    assert done.returncode == 1, printed[-2000:]
    assert cause in printed
