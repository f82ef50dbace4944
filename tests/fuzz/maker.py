"""The means by which motifs add to a random graph."""

import itertools
import math
import random

import numpy as np
from graph import RUNS, Graph, Invalid, Node, Tensor, extent_of, is_static, per_run

MOST_ELEMENTS = 20_000
# With FP16, products are promised to be right only on values of ordinary size.
PRODUCTS = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum")
LARGEST_ACTIVATION = 300
EXTENTS = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 16)


def can_join(parts, axis):
    """ONNX asks this of empty parts too, and ONNX Runtime does not."""
    return len({tuple(extent for k, extent in enumerate(x.shape) if k != axis % x.rank) for x in parts}) == 1


class Maker(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.rng = np.random.default_rng(seed)
        self.names = (f"t{number}" for number in itertools.count())
        self.nodes = []
        self.inputs = []
        self.pool = []  # the real tensors that later motifs may read, the latest last
        least = 0 if self.chance(0.2) else 1
        self.symbols = [self.symbol(least, 4), self.symbol(1, 9), self.symbol(4, 12)] if self.chance(0.6) else []

    def chance(self, probability):
        return self.random() < probability

    def pick(self, *choices):
        return self.choice(choices)

    def symbol(self, least, most):
        return extent_of([self.randint(least, most) for _ in range(RUNS)])

    def extent(self, *static):
        return self.choice(self.symbols) if self.symbols and self.chance(0.35) else self.choice(static or EXTENTS)

    def op(self, op, *operands, results=None, **attributes):
        """Lists become INT64 weights, and numbers take the type of the first tensor that is not a condition."""
        dtype = next((x.dtype for x in operands if isinstance(x, Tensor) and x.dtype != bool), np.float32)
        inputs = [
            x if x is None or isinstance(x, Tensor) else self.constant(x, np.int64 if isinstance(x, list) else dtype)
            for x in operands
        ]
        node = Node(op, inputs, attributes, results or 1)
        try:
            runs = [node.evaluate([x and x.values[run] for x in inputs]) for run in range(RUNS)]
        except Exception as error:  # ONNX Runtime's errors have no base of their own
            raise Invalid from error
        node.outputs = [Tensor(next(self.names), list(values)) for values in zip(*runs, strict=True)]
        for y in node.outputs:
            if max(value.size for value in y.values) > MOST_ELEMENTS or len({value.ndim for value in y.values}) > 1:
                raise Invalid
        if op == "Concat" and not can_join(inputs, attributes["axis"]):
            raise Invalid
        if op in PRODUCTS and not all(x.magnitude <= LARGEST_ACTIVATION for x in inputs + node.outputs if x):
            raise Invalid
        self.nodes.append(node)
        return node.outputs if results else node.outputs[0]

    def either_way(self, op, a, b):
        return self.op(op, *self.pick((a, b), (b, a)))

    def constant(self, value, dtype=np.float32):
        return Tensor(next(self.names), [np.asarray(value, dtype)] * RUNS, is_weight=True)

    def weights(self, *shape, terms=1):
        if not all(map(is_static, shape)):
            raise Invalid
        return self.constant(self.rng.normal(size=shape) / math.sqrt(max(terms, 1)))

    def input(self, shape, draw=None, dtype=np.float32):
        shapes = [[per_run(extent)[run] for extent in shape] for run in range(RUNS)]
        if max(map(math.prod, shapes)) > MOST_ELEMENTS:
            raise Invalid
        draw = draw or self.rng.standard_normal
        self.inputs.append(Tensor(next(self.names), [np.asarray(draw(each)).astype(dtype) for each in shapes]))
        return self.inputs[-1]

    def find(self, suits, otherwise):
        """A tensor that suits, most likely a recent one, or else a new input of the shape `otherwise`."""
        found = [x for x in self.pool if suits(x)]
        if found:
            return found[-1] if self.chance(0.6) else self.choice(found)
        self.pool.append(self.input(otherwise))
        return self.pool[-1]

    def take(self, least_rank=0, most_rank=5):
        shape = [self.extent() for _ in range(self.randint(max(least_rank, 1), max(least_rank, min(most_rank, 3))))]
        if shape and self.chance(0.3):
            shape[self.randrange(len(shape))] = self.pick(50, 64, 67, 96, 200, self.symbol(40, 130))
        return self.find(lambda x: least_rank <= x.rank <= most_rank, shape)

    def rows(self, least_rank=2):
        """A tensor whose last axis is static."""
        shape = [*(self.extent() for _ in range(self.randint(least_rank - 1, 2))), self.pick(3, 5, 8, 16, 24, 40, 72)]
        return self.find(lambda x: x.rank >= least_rank and is_static(x.shape[-1]) and x.shape[-1] > 0, shape)

    def image(self):
        pixels = [self.extent(1, 4, 5, 6, 7, 8, 12) for _ in range(self.pick(1, 2, 2, 2, 2))]
        shape = [self.extent(1, 1, 2, 3), self.pick(1, 3, 3, 4, 6, 8, 8, 16), *pixels]
        return self.find(lambda x: x.rank >= 3 and is_static(x.shape[1]) and not is_ever_empty(x.shape[1:]), shape)

    def shaped(self, shape, other_than=None):
        """A weight, an input or an earlier tensor."""
        if all(map(is_static, shape)) and self.chance(0.3):
            return self.weights(*shape)
        return self.find(lambda x: x.shape == list(shape) and x is not other_than, shape)

    def broadcast_to(self, shape):
        kept = self.pick(1, 1, 0.6, 0.3)
        shape = [extent if self.chance(kept) else 1 for extent in shape]
        return shape if self.chance(0.8) else shape[self.randint(0, len(shape)) :]

    def sizes(self, shape):
        """The shape as an INT64 tensor. It reads a dynamic extent off a tensor that has it."""

        def size(extent):
            if is_static(extent):
                return self.constant([extent], np.int64)
            holders = [x for x in self.inputs + [y for node in self.nodes for y in node.outputs] if extent in x.shape]
            if not holders:
                raise Invalid
            return self.op("Gather", self.op("Shape", holders[0]), [holders[0].shape.index(extent)])

        return list(shape) if all(map(is_static, shape)) else self.op("Concat", *map(size, shape), axis=0)

    def reshape(self, x, shape):
        return self.op("Reshape", x, self.sizes(shape), allowzero=int(-1 not in shape))

    def grow(self, motif):
        """Adds the motif if it can. Its inner tensors are sometimes offered too, which a pattern must allow for."""
        first = len(self.nodes)
        try:
            results = motif(self)
        except Invalid:
            return
        inner = [y for node in self.nodes[first:] for y in node.outputs if self.chance(0.08)]
        for x in inner + (results if isinstance(results, list) else [results]):
            if x.dtype == np.float32 and x.magnitude < 1e8 and x not in self.pool:
                self.pool.append(x)

    def finish(self):
        read = {x for node in self.nodes for x in node.inputs}
        outputs = [
            y
            for node in self.nodes
            for y in node.outputs
            if (y in self.pool and y not in read) or (self.chance(0.04) and np.isfinite(y.magnitude))
        ]
        return Graph(self.nodes, outputs)


def is_ever_empty(shape):
    return any(0 in per_run(extent) for extent in shape)
