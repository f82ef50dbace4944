"""Shows how the time and memory of a build, a load and a run grow with the number of nodes, deep and wide."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

WIDTH = 16
# A thread of a server may have no more.
STACK_BYTES = 1 << 20


class Maker:
    def __init__(self):
        self.nodes, self.weights, self.inputs = [], [], []
        self.random = np.random.default_rng(0)

    def input(self):
        self.inputs.append(helper.make_tensor_value_info(f"x{len(self.inputs)}", TensorProto.FLOAT, [4, WIDTH]))
        return self.inputs[-1].name

    def weight(self, *shape):
        values = self.random.normal(0, WIDTH**-0.5, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __call__(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def dense(self, x):
        return self("Relu", self("Add", self("MatMul", x, self.weight(WIDTH, WIDTH)), self.weight(WIDTH)))

    def model(self, outputs):
        graph = helper.make_graph(self.nodes, "g", self.inputs, [ValueInfoProto(name=y) for y in outputs], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


def chain(link):
    def outputs(make, count):
        x = make.input()
        while len(make.nodes) < count:
            x = link(make, x)
        return [x]

    return outputs


def fan(branch, join=None, **attributes):
    def outputs(make, count):
        x, ends = make.input(), []
        while len(make.nodes) < count:
            ends.append(branch(make, x))
        return [make(join, *ends, **attributes)] if join else ends

    return outputs


def scaled(make, x):
    return make("Tanh", make("Mul", x, make.weight(WIDTH)))


GRAPHS = {
    "deep layers": chain(Maker.dense),
    "deep residuals": chain(lambda m, x: m("LayerNormalization", m("Add", x, m.dense(x)), m.weight(WIDTH))),
    "deep pointwise": chain(scaled),
    "wide outputs": fan(Maker.dense),
    "wide inputs": fan(lambda m, _: scaled(m, m.input())),
    "wide concat": fan(scaled, "Concat", axis=1),
    "wide sum": fan(Maker.dense, "Sum"),
}


def model_of(name, count):
    make = Maker()
    return make.model(GRAPHS[name](make, count))


def cost_of(words):
    """CPU seconds and the most resident MiB."""

    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))

    # A child's count of memory starts from that of the process it was forked from, so a small one goes between.
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            ["time", "-f", "%U %S %M", "-o", figures.name, *words],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            preexec_fn=limit_stack,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"status {done.returncode}: {(done.stdout + done.stderr)[-1000:]}"
        user, system, kibibytes = map(float, figures.read().split())
    return user + system, kibibytes / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stoker", type=Path)
    parser.add_argument("--nodes", type=int, default=2000, help="the smaller size; the larger is ten times that")
    parser.add_argument("--only", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--target", help="build for a GPU that need not be there, such as sm_90")
    options = parser.parse_args()

    flags = ["--device=cpu", "--iterations=1", "--warmUp=0", "--duration=0"]
    if options.target:
        flags = [f"--target={options.target}", "--fp16", "--skipInference"]
    worst = 0
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        for name in options.only:
            costs = []
            for count in (options.nodes, 10 * options.nodes):
                onnx.save(model_of(name, count), file.name)
                costs.append(cost_of([options.stoker, f"--onnx={file.name}", *flags]))
            (time, memory), (later_time, later_memory) = costs
            worst = max(worst, later_time / time, later_memory / memory)
            print(
                f"| {name} | {time:.2f} s, {memory:.0f} MiB | {later_time:.1f} s, {later_memory:.0f} MiB |", flush=True
            )
    sys.exit(0 if worst < 25 else f"Ten times the nodes cost {worst:.0f} times as much")


if __name__ == "__main__":
    main()
