"""A graph that ONNX Runtime evaluates node by node as it is built, at several input shapes at once.

So no shape rule is written here: a tensor's shape is read off its values. An extent is an int, or if it is dynamic, the
tuple of its values in each run.
"""

import functools
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

RUNS = 3
OPSET = [helper.make_opsetid("", 20)]


class Invalid(Exception):
    """The node cannot be added."""


@dataclass(eq=False)
class Tensor:
    name: str
    values: list  # one array for each run
    is_weight: bool = False

    @functools.cached_property
    def shape(self):
        return [extent_of(each) for each in zip(*(value.shape for value in self.values), strict=True)]

    @functools.cached_property
    def magnitude(self):
        return np.max([np.abs(value.astype(np.float64)).max(initial=0) for value in self.values])

    @property
    def dtype(self):
        return self.values[0].dtype

    @property
    def rank(self):
        return len(self.shape)

    def declaration(self):
        names = [extent if is_static(extent) else "d" + "_".join(map(str, extent)) for extent in self.shape]
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), names)


def is_static(extent):
    return not isinstance(extent, tuple)


def extent_of(each):
    return int(each[0]) if len(set(each)) == 1 else tuple(map(int, each))


def per_run(extent):
    return (extent,) * RUNS if is_static(extent) else extent


@functools.lru_cache(maxsize=4096)
def session_for(serialised_model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(serialised_model, options, providers=["CPUExecutionProvider"])


@dataclass(eq=False)
class Node:
    op: str
    inputs: list  # None stands for one that is left out
    attributes: dict
    output_count: int = 1
    outputs: list = field(default_factory=list)

    def evaluate(self, arrays):
        if self.op == "Sigmoid":  # ONNX Runtime's is 0 in the lower tail
            return [np.asarray(np.exp(-np.logaddexp(0, -arrays[0].astype(np.float64))), arrays[0].dtype)]
        return self.session.run(None, {f"x{k}": array for k, array in enumerate(arrays) if array is not None})

    @functools.cached_property
    def session(self):
        names = [f"x{k}" if x else "" for k, x in enumerate(self.inputs)]
        results = [f"y{k}" for k in range(self.output_count)]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
            for name, x in zip(names, self.inputs, strict=True)
            if x
        ]
        node = helper.make_node(self.op, names, results, **self.attributes)
        graph = helper.make_graph([node], "node", inputs, [onnx.ValueInfoProto(name=name) for name in results])
        return session_for(helper.make_model(graph, opset_imports=OPSET, ir_version=9).SerializeToString())

    def proto(self):
        names = [x.name if x else "" for x in self.inputs]
        return helper.make_node(self.op, names, [y.name for y in self.outputs], **self.attributes)


class Graph:
    """What the outputs need of the nodes. Any other tensor that these read is a weight, or else an input."""

    def __init__(self, nodes, outputs):
        self.outputs = outputs
        self.nodes = []
        needed = dict.fromkeys(outputs)
        for node in reversed(nodes):
            if any(y in needed for y in node.outputs):
                self.nodes.insert(0, node)
                needed.update(dict.fromkeys(x for x in node.inputs if x))
        made = {y for node in self.nodes for y in node.outputs}
        self.weights = [x for x in needed if x not in made and x.is_weight]
        self.inputs = [x for x in needed if x not in made and not x.is_weight]

    def model(self):
        graph = helper.make_graph(
            [node.proto() for node in self.nodes],
            "random",
            [x.declaration() for x in self.inputs],
            [onnx.ValueInfoProto(name=y.name) for y in self.outputs],
            [numpy_helper.from_array(x.values[0], x.name) for x in self.weights],
        )
        return helper.make_model(graph, opset_imports=OPSET, ir_version=9)

    def profile(self):
        """The first run is at the optimum, and so takes the specialised plan; the others take the symbolic one."""
        picks = {"min": min, "opt": lambda each: each[0], "max": max}
        return {
            x.name: {bound: [pick(per_run(extent)) for extent in x.shape] for bound, pick in picks.items()}
            for x in self.inputs
        }

    def disturbed(self, run, rounding, rng):
        """The outputs of a run in which each real operand is off by up to this fraction."""
        values = {}

        def read(x):
            value = values.get(x, x.values[run])
            if value.dtype.kind != "f":
                return value
            limit = np.finfo(value.dtype).max
            noisy = (value * (1 + rounding * rng.uniform(-1, 1, value.shape))).clip(-limit, limit)
            return np.where(np.isfinite(value), noisy, value).astype(value.dtype)

        for node in self.nodes:
            # Such operands as a resize's scales are never rounded.
            rounded = 1 if node.op in ("Resize", "Pad", "Pow") else len(node.inputs)
            arrays = [
                x and (read(x) if k < rounded else values.get(x, x.values[run])) for k, x in enumerate(node.inputs)
            ]
            values.update(zip(node.outputs, node.evaluate(arrays), strict=True))
        return [read(y) for y in self.outputs]

    def __str__(self):
        def typed(x):
            return f"{x.name}: {x.dtype}{x.shape}"

        def operand(x):
            if x and x.is_weight:
                return str(x.values[0].tolist()) if x.values[0].size <= 8 else f"{x.name}{x.shape}"
            return x.name if x else "_"

        lines = [f"input {typed(x)}" for x in self.inputs]
        for node in self.nodes:
            words = [*map(operand, node.inputs), *(f"{key}={value}" for key, value in node.attributes.items())]
            lines.append(f"{', '.join(map(typed, node.outputs))} = {node.op}({', '.join(words)})")
        return "\n".join([*lines, "outputs " + ", ".join(y.name for y in self.outputs)])
