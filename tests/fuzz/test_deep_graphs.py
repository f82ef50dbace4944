"""Long chains, such as unrolled loops leave, which no pass may follow by recursion or fuse without limit."""

import numpy as np
import pytest
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

WEIGHTS = {
    "identity": np.eye(8, dtype=np.float32),
    "half": np.float32(0.5),
    "zero": np.int64(0),
    "one": np.int64(1),
    "three": np.int64(3),
    "prime": np.int64(101),
}
PRODUCT = ("MatMul", "x", "identity")
# The first node, the nodes that repeat, and how often. "_" is the result of the node before.
CHAINS = {
    "views": (("Relu", "x"), [("Transpose", "_")], 20_000),
    "shifts": (PRODUCT, [("Add", "_", "half")], 20_000),
    "activations": (PRODUCT, [("Sigmoid", "_")], 2_000),
    "indices": (("Range", "zero", "prime", "one"), [("Mul", "_", "three"), ("Mod", "_", "prime")], 1_000),
    "appends": (("Relu", "x"), [("Concat", "_", "x")], 600),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_long_chain(cpu_stoker, name):
    first, repeated, times = CHAINS[name]
    nodes = []
    for number, (op, *operands) in enumerate([first, *repeated * times]):
        inputs = [f"t{number - 1}" if operand == "_" else operand for operand in operands]
        nodes.append(helper.make_node(op, inputs, [f"t{number}"], **({"axis": 0} if op == "Concat" else {})))
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [4, 8])],
        [ValueInfoProto(name=nodes[-1].output[0])],
        [numpy_helper.from_array(np.asarray(value), key) for key, value in WEIGHTS.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    cpu_stoker.check(model, {"x": np.arange(32, dtype=np.float32).reshape(4, 8) / 8})
