"""Motifs of one operator or a few, with random attributes. Each takes a Maker and returns what later ones may read."""

import numpy as np
from graph import Invalid, is_static, per_run
from maker import is_ever_empty
from onnx import TensorProto


def least(extent):
    return min(per_run(extent))


def filled(m, least_rank=1):
    """For operators on which ONNX Runtime and the standard disagree when there are no elements."""
    x = m.take(least_rank)
    if is_ever_empty(x.shape):
        raise Invalid
    return x


def activate(m, x, kind=None):
    kind = kind or m.pick("Relu", "Relu", "Sigmoid", "Tanh", "SiLU", "Gelu", "HardSwish", "LeakyRelu", "Identity")
    return m.op("Mul", x, m.op("Sigmoid", x)) if kind == "SiLU" else m.op(kind, x)


def unary(m):
    x = m.take()
    if m.chance(0.5):
        return activate(m, x)
    if m.chance(0.2):
        return m.op(m.pick("Sqrt", "Log", "Reciprocal"), m.op("Add", m.op("Abs", x), 0.5))
    if m.chance(0.1):
        return m.op("Clip", x, -0.5, 1.0)
    return m.op(m.pick("Neg", "Abs", "Exp", "Sin", "Erf", "Softplus", "Floor", "Round", "Sign", "Elu"), x)


def binary(m):
    x = m.take()
    if m.chance(0.25):
        return m.either_way(m.pick("Add", "Sub", "Mul"), x, m.pick(0, 1, -1, 0.5, 2, 0.1, 255, 1e5))
    y = x if m.chance(0.05) else m.shaped(m.broadcast_to(x.shape), other_than=x)
    if m.chance(0.1):
        return m.op("Div", x, m.op("Add", m.op("Abs", y), 1))
    return m.either_way(m.pick("Add", "Add", "Sub", "Mul", "Max", "Min"), x, y)


def condition(m, shape):
    if m.chance(0.4):
        return m.input(shape, lambda size: m.rng.random(size) < 0.7, bool)
    holds = m.op(m.pick("Less", "Greater", "GreaterOrEqual"), m.shaped(shape), m.pick(0.25, -0.5))
    return m.op(m.pick("And", "Or", "Xor"), holds, condition(m, m.broadcast_to(shape))) if m.chance(0.3) else holds


def where(m):
    x = m.take()
    holds = condition(m, m.broadcast_to(x.shape))
    y = m.op("Where", holds, *m.sample([x, m.pick(0, 0, -2, m.shaped(m.broadcast_to(x.shape), other_than=x))], 2))
    return m.op("Where", m.pick(holds, m.op("Not", holds)), m.pick(x, y), activate(m, y)) if m.chance(0.3) else y


def integers(m):
    dtype = m.pick(np.int64, np.int64, np.int32)
    x = m.take()

    def operand():
        kind = m.randrange(4)
        if kind == 0 and x.rank:
            count = m.op("Gather", m.op("Shape", x), m.constant(-1, np.int64))
            return m.op(
                "Cast", m.op("Range", 0, count, 1), to=TensorProto.INT64 if dtype == np.int64 else TensorProto.INT32
            )
        if kind == 1:
            return m.constant(m.pick(-7, -1, 0, 1, 2, 3, 8, 100), dtype)
        return m.input(m.broadcast_to(x.shape), lambda size: m.rng.integers(-20, 20, size), dtype)

    whole = operand()
    for _ in range(m.randint(1, 5)):
        if m.chance(0.4):
            whole = m.op(m.pick("Div", "Mod"), whole, m.pick(2, 3, 4, 6, -3))
        elif m.chance(0.2):
            whole = m.op(
                "Where", m.either_way(m.pick("Less", "Equal", "LessOrEqual"), whole, operand()), whole, operand()
            )
        else:
            whole = m.either_way(m.pick("Add", "Sub", "Mul", "Min", "Max"), whole, operand())
    if m.chance(0.2):
        whole = m.op("Cast", whole, to=m.pick(TensorProto.INT8, TensorProto.UINT8, TensorProto.BOOL))
    return m.op("Add", x, m.op("Mul", m.op("Cast", whole, to=TensorProto.FLOAT), 0.125))


def transpose(m):
    x = m.take(2)
    return m.op("Transpose", x, perm=m.sample(range(x.rank), x.rank))


def reshape(m):
    x = m.take(1)
    shape = list(x.shape)
    axis = m.randrange(x.rank)
    kind = m.randrange(5)
    if kind == 0 and x.rank < 5:
        return m.op("Unsqueeze", x, [m.randint(0, x.rank)])
    if kind == 1:
        shape[axis : axis + m.randint(2, 3)] = [-1]
    elif kind == 2 and x.rank < 5:
        shape[axis : axis + 1] = m.sample([-1, m.pick(2, 2, 3, 4)], 2)
    elif kind == 3:
        m.shuffle(shape)
    else:
        shape = [extent for extent in shape if extent != 1]
    return m.reshape(x, shape)


def slice_(m):
    x = filled(m)
    axes = m.sample(range(x.rank), m.randint(1, min(x.rank, 2)))
    spans = []
    for axis in axes:
        inner = m.randint(0, max(least(x.shape[axis]) - 1, 0))
        forward = [(inner, 99, 1), (0, inner + 1, 1), (-inner - 1, 99, 1), (inner % 2, 99, 2), (1, -1, 1), (0, 99, 3)]
        spans.append(m.choice([*forward, (-1, -99, -1), (inner, -99, -2), (inner, inner + 1, 1)]))
    starts, ends, steps = map(list, zip(*spans, strict=True))
    return m.op("Slice", x, starts, ends, axes, steps)


def split(m):
    x = filled(m)
    axis = m.randrange(x.rank)
    count = m.randint(2, 3)
    if least(x.shape[axis]) < 2 * count - 1 and x.shape[axis] not in (count, 2 * count):
        raise Invalid
    parts = m.op("Split", x, axis=axis, num_outputs=count, results=count)
    if m.chance(0.5):
        return parts
    return m.op("Concat", *(m.sample(parts, count) if m.chance(0.3) else parts), activate(m, parts[-1]), axis=axis)


def join(m, x, axis):
    """Parts may be repeated, constant, empty, or concatenations themselves."""
    others = [
        y for y in m.pool if y.rank == x.rank and all(y.shape[k] == x.shape[k] for k in range(x.rank) if k != axis)
    ]
    parts = [x]
    for _ in range(m.randint(1, 3)):
        kind = m.randrange(5)
        if kind == 0 and others:
            parts.append(m.choice(others))
        elif kind == 1:
            parts.append(m.shaped([*x.shape[:axis], m.pick(0, 1, 2, 3, 8, 8), *x.shape[axis + 1 :]]))
        elif kind == 2:
            parts.append(m.op("Concat", m.choice(parts), activate(m, m.choice(parts)), axis=axis))
        else:
            parts.append(activate(m, m.choice(parts)))
    return m.op("Concat", *m.sample(parts, len(parts)), axis=axis)


def concat(m):
    x = m.take(1)
    return join(m, x, m.randrange(x.rank))


def pad(m):
    x = filled(m)
    mode = m.pick("constant", "constant", "edge", "reflect")
    amounts = [m.pick(0, 0, 0, 1, 2, -1 if mode == "constant" else 0) for _ in range(2 * x.rank)]
    if mode == "constant" and m.chance(0.3):  # a shift, which keeps the shape
        amounts = [*amounts[: x.rank], *(-amount for amount in amounts[: x.rank])]
    if any(abs(amount) >= least(x.shape[k % x.rank]) - 1 for k, amount in enumerate(amounts) if amount < 0):
        raise Invalid
    return m.op("Pad", x, amounts, m.pick(None, 1.5), mode=mode)


def expand(m):
    x = m.take(0, 4)
    if m.chance(0.3) and x.rank:
        return m.op("Tile", x, [m.pick(1, 1, 2, 3) for _ in x.shape])
    shape = [m.extent() if extent == 1 else extent for extent in [1] * m.randint(0, 1) + x.shape]
    return m.op("Expand", x, m.sizes(shape))


def positions(m, shape, extent):
    def draw(size):
        return m.rng.integers(-least(extent), least(extent), size)

    if all(map(is_static, shape)) and m.chance(0.5):
        return m.constant(draw(shape), np.int64)
    return m.input(shape, draw, np.int64)


def gather(m):
    x = filled(m)
    axis = m.randrange(x.rank)
    if m.chance(0.3):
        shape = [*x.shape[:axis], m.extent(), *x.shape[axis + 1 :]]
        return m.op("GatherElements", x, positions(m, shape, x.shape[axis]), axis=axis)
    shape = [m.extent(1, 2, 3) for _ in range(m.pick(0, 1, 1, 2 if x.rank < 5 else 1))]
    return m.op("Gather", x, positions(m, shape, x.shape[axis]), axis=axis)


def scatter(m):
    x = filled(m)
    rows = m.sample(range(least(x.shape[0])), m.randint(1, least(x.shape[0])))
    return m.op("ScatterND", x, [[row] for row in rows], activate(m, m.shaped([len(rows), *x.shape[1:]])))


def reduce(m):
    x = filled(m)
    op = m.pick("ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceLogSumExp")
    axes = m.pick([-1], m.sample(range(x.rank), m.randint(1, x.rank)))
    if m.chance(0.5):
        return m.op(op, x, axes, keepdims=m.randint(0, 1))
    return m.either_way(m.pick("Sub", "Mul", "Add"), m.pick(x, x, m.shaped(x.shape)), m.op(op, x, axes))


def softmax(m):
    x = filled(m)
    return m.op(m.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=m.pick(-1, m.randrange(x.rank)))


def scan(m):
    x = filled(m)
    if m.chance(0.3) and x.rank > 1:
        return m.op("Trilu", x, m.constant(m.randint(-1, 1), np.int64), upper=m.randint(0, 1))
    axis = m.constant(m.randrange(x.rank), np.int64)
    return m.op("CumSum", x, axis, exclusive=m.randint(0, 1), reverse=m.randint(0, 1))


def top(m):
    x = filled(m)
    axis = m.randrange(x.rank)
    if m.chance(0.3):
        return m.op("GatherElements", x, m.op("ArgMax", x, axis=axis), axis=axis)
    return m.op("TopK", x, [m.randint(1, least(x.shape[axis]))], axis=axis, largest=m.randint(0, 1), results=2)


def pool(m):
    x = m.image()
    if m.chance(0.25):
        return m.op(m.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    sizes = [min(m.randint(1, 3), least(extent)) for extent in x.shape[2:]]
    window = {
        "kernel_shape": sizes,
        "strides": [m.randint(1, 2) for _ in sizes],
        "pads": [m.randint(0, size // 2) for size in sizes * 2],
    }
    return (
        m.op("MaxPool", x, **window)
        if m.chance(0.5)
        else m.op("AveragePool", x, count_include_pad=m.randint(0, 1), **window)
    )


def upsample(m, x):
    scales = m.constant([1, 1, *[m.pick(2, 2, 2, 3)] * (x.rank - 2)])
    if x.rank == 4 and m.chance(0.5):
        return m.op("Resize", x, None, scales, mode="linear")
    return m.op("Resize", x, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


def resize(m):
    return upsample(m, m.image())


MOTIFS = {
    unary: 4,
    binary: 6,
    where: 2,
    integers: 1,
    transpose: 4,
    reshape: 5,
    slice_: 3,
    split: 2,
    concat: 2,
    pad: 1.5,
    expand: 1.5,
    gather: 2,
    scatter: 0.7,
    reduce: 4,
    softmax: 1.5,
    scan: 0.7,
    top: 0.7,
    pool: 1.5,
    resize: 0.7,
}
