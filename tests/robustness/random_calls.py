"""Calls the API in a random order with odd arguments, and reports each seed that crashes or hangs.

    PYTHONPATH=build/python python tests/robustness/random_calls.py FIRST_SEED COUNT

With a COUNT of 1 it prints each call before making it.
"""

import ast
import contextlib
import functools
import os
import random
import re
import resource
import sys
from pathlib import Path

import numpy as np

import stoker as trt

ODD_INTEGERS = (-1, -2, 7, 8, 9, 31, 32, 64, 2**16, 2**31 - 1, -(2**31), 2**32 - 1, 2**62, 2**63 - 1, -(2**63))
REALS = (0.0, 0.5, 1.0, 2.0, -1.0, 1e30, float("inf"), float("nan"))
NAMES = ("x", "y", "z", "", "ij,jk->ik", "...i->i", "*", *"abcdefgh")
MOST_CPU_SECONDS = 10


class Silent(trt.ILogger):
    def log(self, severity, msg):
        pass


@functools.cache
def signatures():
    """By class: each method's or setter's name, whether it is a setter, and its parameters' types."""
    classes = {}
    for node in ast.parse(Path(trt.__file__).with_name("_core.pyi").read_text()).body:
        for call in node.body if isinstance(node, ast.ClassDef) else []:
            if isinstance(call, ast.FunctionDef) and not call.name.startswith("_"):
                types = [ast.unparse(p.annotation) for p in call.args.posonlyargs + call.args.args if p.annotation]
                # Nothing can vet a wild address, and files are tested elsewhere.
                if not re.search("SupportsInt|Bindings|PathLike|object", " ".join(types)):
                    classes.setdefault(node.name, []).append((call.name, bool(call.decorator_list), types))
    return classes


class Caller(random.Random):
    def __init__(self, seed, verbose):
        super().__init__(seed)
        self.verbose = verbose
        self.objects = []

    def integer(self):
        return self.choice(ODD_INTEGERS) if self.random() < 0.12 else self.choice((0, 1, 1, 2, 2, 3))

    def argument(self, kind):
        kind = kind.partition(" | ")[0]
        if inner := re.fullmatch(r"(?:Sequence|list)\[(.*)]", kind):
            return [self.argument(inner[1]) for _ in range(self.choice((0, 1, 2, 2, 2, 3, 4, 4, 8)))]
        if kind.endswith("WeightsLike"):
            return np.ones(self.choice((0, 1, 2, 2, 4, 8, 16)), self.choice(("f4", "f4", "f2", "i4", "i8")))
        plain = {"float": REALS, "bool": (False, True), "str": NAMES}
        if kind == "int" or kind in plain:
            return self.integer() if kind == "int" else self.choice(plain[kind])
        wanted = getattr(trt, kind)
        if hasattr(wanted, "__members__"):
            return self.choice(list(wanted.__members__.values())[: self.choice((2, 99))])
        return self.choice([item for item in self.objects if isinstance(item, wanted)][-self.choice((1, 4, 99)) :])

    def keep(self, result):
        if type(result).__name__ in signatures() and not hasattr(result, "__members__") and result not in self.objects:
            self.objects.append(result)
        return result

    def call(self, target, prefix=""):
        calls = [call for kind in type(target).__mro__ for call in signatures().get(kind.__name__, [])]
        with contextlib.suppress(Exception):  # a refusal is the right answer to most of these
            name, is_property, types = self.choice([call for call in calls if call[0].startswith(prefix)])
            arguments = [self.argument(kind) for kind in types]
            self.say(target, name, *arguments)
            if is_property and arguments:
                return setattr(target, name, arguments[0])
            return self.keep(getattr(target, name) if is_property else getattr(target, name)(*arguments))

    def say(self, *items):
        if self.verbose:
            names = {id(known): f"{type(known).__name__}#{number}" for number, known in enumerate(self.objects)}
            print(*(names.get(id(item), item) for item in items), flush=True)

    def stir(self, count):
        for _ in range(count):
            self.call(self.choice(self.objects[-self.choice((3, 999)) :]))

    def add_layers(self, network):
        for name in NAMES[:3]:
            shape = self.choice(((2, 2), (2, 2), (1, 2, 2, 2), (1, 2, 4, 4), (2,), (), (2, 2, 2), (0, 2)))
            self.keep(
                network.add_input(name, self.choice((trt.float32,) * 4 + (trt.int32, trt.int64, trt.bool)), shape)
            )
        for _ in range(self.choice((2, 4, 12))):
            if isinstance(layer := self.call(network, "add_"), trt.ILayer):
                for _ in range(self.choice((0, 1, 3, 8))):
                    self.call(layer)
                with contextlib.suppress(Exception):
                    self.say(layer, "is an output, if it has a shape")
                    output = layer.get_output(0)
                    if self.random() < 0.1 or len(output.shape) >= 0:  # an invalid shape has no length
                        network.mark_output(self.keep(output))

    def episode(self):
        logger = Silent()
        builder = trt.Builder(logger)
        network, config = self.keep(builder.create_network()), self.keep(builder.create_builder_config())
        self.keep(builder.create_optimization_profile())
        config.set_device("cpu")
        if self.random() < 0.5:
            config.set_flag(self.choice((trt.BuilderFlag.REFIT, trt.BuilderFlag.FP16)))
        config.builder_optimization_level = 0
        self.add_layers(network)
        self.stir(self.choice((0, 0, 0, 5, 30)))
        self.say("build")
        if not (plan := builder.build_serialized_network(network, config)):
            return
        if not (engine := self.keep(trt.Runtime(logger).deserialize_cuda_engine(plan))):
            return
        if engine.refittable:
            self.keep(trt.Refitter(engine, logger))
        self.keep(engine.create_engine_inspector())
        self.keep(engine.create_execution_context())
        self.stir(20)
        self.say("run")
        with contextlib.suppress(Exception):
            inputs = {
                name: np.full(tuple(engine.get_tensor_shape(name)), 3, trt.nptype(engine.get_tensor_dtype(name)))
                for name in engine
                if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            }
            trt.Model(engine)(**inputs)
            self.say("it ran")


def status_of(seed, verbose=False):
    """0 if the seed's calls, in a process of their own, all return."""
    signatures()
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    Caller(seed, verbose).episode()
    os._exit(0)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    endings = {seed: ending for seed in range(first, first + count) if (ending := status_of(seed, count == 1))}
    sys.exit("\n".join(f"seed {seed} ends with status {ending}" for seed, ending in endings.items()) or 0)
