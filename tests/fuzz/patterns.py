"""Motifs that a pass looks for. `slip` turns some into near misses, which the pass must leave alone or get right."""

import math

import numpy as np
from graph import Invalid, is_static
from maker import is_ever_empty
from operators import activate, condition, filled, join, least, positions, upsample

COLUMNS = (1, 2, 3, 5, 8, 8, 8, 16, 16, 24)


def slip(m, right, *wrong):
    return m.choice(wrong) if m.chance(0.12) else right


def dense(m, x, columns=None):
    columns = columns or m.choice(COLUMNS)
    if not is_static(x.shape[-1]):
        raise Invalid
    y = m.op("MatMul", x, m.weights(x.shape[-1], columns, terms=x.shape[-1]))
    return m.either_way("Add", y, m.weights(columns)) if m.chance(0.6) else y


def convolve(m, x, columns=None, size=1, group=1, **window):
    columns = columns or m.choice(COLUMNS)
    sizes = size if isinstance(size, list) else [size] * (x.rank - 2)
    if not is_static(x.shape[1]) or is_ever_empty(x.shape[1:]):
        raise Invalid
    filters = m.weights(columns, x.shape[1] // group, *sizes, terms=x.shape[1] // group * math.prod(sizes))
    window.setdefault("pads", [size // 2 for size in sizes * 2])
    return m.op("Conv", x, filters, m.weights(columns) if m.chance(0.6) else None, group=group, **window)


def finish(m, y, column):
    """What may become a product's epilogue."""
    for _ in range(m.randint(0, 3)):
        kind = m.randrange(4)
        if kind == 0:
            y = activate(m, y)
        elif kind == 1:
            y = m.either_way("Add", y, m.shaped(y.shape, other_than=y))
        else:
            axis = slip(m, column % y.rank, *range(y.rank))
            factor = m.shaped([y.shape[axis]] + [1] * (y.rank - 1 - axis))
            y = m.either_way(m.pick("Add", "Sub", "Mul"), y, m.pick(factor, factor, m.weights()))
    return y


def matmul(m):
    kind = m.randrange(5)
    if kind == 0:
        x = m.take(2)
        other = m.shaped([*m.broadcast_to(x.shape[:-2]), x.shape[-1], m.extent()], other_than=x)
        return finish(m, m.op("MatMul", x, other), -1)
    if kind == 1:
        x = m.take(2)
        turned = m.op("Transpose", m.pick(x, m.shaped(x.shape)), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        return finish(m, m.either_way("MatMul", x, turned), -1)
    if kind == 2:
        x = m.take(2, 2)
        columns = m.choice(COLUMNS)
        bias = m.shaped(m.broadcast_to([x.shape[0], columns]))
        return m.op(
            "Gemm", x, m.shaped([columns, x.shape[1]]), bias, transB=1, alpha=m.pick(1.0, 0.5), beta=m.pick(1.0, 2.0)
        )
    return finish(m, dense(m, m.rows()), -1)


def conv(m):
    x = m.image()
    channels, axes = x.shape[1], range(x.rank - 2)
    group = m.pick(1, 1, 1, channels, 2 - channels % 2)
    if m.chance(0.1):
        filters = m.weights(channels, m.choice(COLUMNS), *[m.randint(2, 3)] * len(axes), terms=channels)
        return m.op("ConvTranspose", x, filters, strides=[m.randint(1, 2)] * len(axes))
    sizes = [m.pick(1, 2, 3, 3, 5) for _ in axes]
    y = convolve(
        m,
        x,
        group * m.choice(COLUMNS if group < 3 else (1, 1, 2)),
        sizes,
        group,
        strides=[m.pick(1, 1, 2, 3) for _ in axes],
        dilations=[m.pick(1, 1, 1, 2) for _ in axes],
        pads=[m.pick(size // 2, size // 2, 0, size) for size in sizes * 2],
    )
    if m.chance(0.3):
        scale, shift, mean = (m.weights(y.shape[1]) for _ in range(3))
        y = m.op("BatchNormalization", y, scale, shift, mean, m.constant(m.rng.uniform(0.5, 2, y.shape[1])))
    return finish(m, y, 1)


def stem(m):
    shape = [m.extent(1, 2), m.randint(1, 4), m.extent(7, 12, 16), m.extent(8, 9, 16)]
    x = m.input(shape, lambda size: m.rng.integers(0, 256, size))
    size, stride = m.pick((7, 2), (3, 2), (3, 1), (4, 4), (2, 2), (5, 3))
    x = m.op("Div", m.op("Sub", x, 120), 60)
    return activate(m, convolve(m, x, size=size, strides=[stride] * 2, pads=[m.pick(0, size // 2)] * 4))


def siblings(m):
    """Products of one input, which each go on to another product."""
    kind = m.pick("Relu", "SiLU", "Identity", "Identity")
    if m.chance(0.5):
        x, size = m.image(), m.pick(1, 3)
        branches = [convolve(m, x, m.pick(8, 16), slip(m, size, 1, 3)) for _ in range(m.randint(2, 3))]
        return [convolve(m, activate(m, y, slip(m, kind, "Tanh"))) for y in branches]
    x = m.rows()
    branches = [activate(m, dense(m, x, m.pick(8, 16)), slip(m, kind, "Tanh")) for _ in range(m.randint(2, 3))]
    return [dense(m, y) for y in branches]


def summed_convs(m):
    x, columns, strides = m.image(), m.choice(COLUMNS), m.pick(1, 1, 2)
    window = {"strides": [strides] * (x.rank - 2)}
    other = slip(m, {}, {"dilations": [2] * (x.rank - 2), "pads": [2] * (2 * x.rank - 4)})
    first = convolve(m, x, columns, m.pick(3, 5), **window)
    second = convolve(m, slip(m, x, activate(m, x)), columns, 3 if other else m.pick(1, 3), **window, **other)
    return m.either_way(slip(m, "Add", "Sub"), first, second)


def linear_chain(m):
    """Two linear layers with nothing between them but a rearrangement."""
    x = m.image()
    y = convolve(m, x, m.pick(8, 16))
    if m.chance(0.5):
        y = m.op("Pad", y, [0] * (2 * y.rank - 1) + [1], slip(m, 0, 1)) if m.chance(0.3) else y
        return convolve(m, y, m.pick(2, 8))
    order = [0, *range(2, y.rank), 1]
    return dense(m, m.op("Transpose", y, perm=slip(m, order, m.sample(order, y.rank))), m.pick(2, 8))


def upsampled_product(m):
    small = m.image()
    large = upsample(m, convolve(m, small) if m.chance(0.5) else small)
    large = slip(m, large, activate(m, large), m.op("Add", large, 1))
    if m.chance(0.5):
        others = [m.shaped([large.shape[0], m.pick(3, 8), *large.shape[2:]]), m.pick(large, upsample(m, small))]
        large = m.op("Concat", *m.sample([large, *others[: m.randint(1, 2)]], 2), axis=1)
    return convolve(m, large)


def concatenated_product(m):
    if m.chance(0.5):
        x = activate(m, convolve(m, m.image()))
        return convolve(m, join(m, x, slip(m, 1, 0, 2)), size=m.pick(1, 3))
    x = activate(m, dense(m, m.rows()))
    return dense(m, join(m, x, m.pick(x.rank - 1, m.randrange(x.rank))))


def gathered_rows(m):
    x = m.input([m.extent(1, 2), m.pick(9, 16, 21), m.pick(5, 8)]) if m.chance(0.5) else m.rows()
    y = dense(m, x)
    y = finish(m, dense(m, activate(m, y)) if m.chance(0.5) else y, -1)
    axis = m.randrange(y.rank - 1)
    if least(y.shape[axis]) == 0:
        raise Invalid
    return m.op("Gather", y, positions(m, m.pick([], [1], [2]), y.shape[axis]), axis=axis)


def gated_conv(m):
    x = activate(m, m.input([m.extent(1, 2), m.pick(5, 8), 12, m.extent(11, 12)]))
    gate = m.op(slip(m, "Sigmoid", "Relu"), convolve(m, m.op("GlobalAveragePool", x), x.shape[1]))
    gate = slip(m, gate, m.op("ReduceMax", gate, [1]), m.op("Sigmoid", m.shaped([x.shape[1], 1, 1])))
    return convolve(m, m.either_way("Mul", x, gate))


def norm(m):
    x = m.rows(1) if m.chance(0.8) else filled(m)
    if is_ever_empty(x.shape):
        raise Invalid
    axes = list(range(-m.pick(1, 1, min(2, x.rank)), 0))
    if m.chance(0.25):
        row = x.shape[axes[0] :]
        return m.op("LayerNormalization", x, m.weights(*row), m.weights(*row), axis=axes[0], epsilon=1e-3)

    def mean(y):
        return m.op(slip(m, "ReduceMean", "ReduceSum", "ReduceMax"), y, slip(m, axes, [0]), keepdims=slip(m, 1, 0))

    deviation = m.op("Sub", x, mean(slip(m, x, activate(m, x)))) if m.chance(0.7) else x
    square = m.op("Pow", deviation, 2) if m.chance(0.5) else m.op("Mul", deviation, deviation)
    spread = m.op("Sqrt", m.op("Add", mean(square), m.pick(1e-3, 0.1)))
    deviation = slip(m, deviation, x)
    y = m.op("Div", deviation, spread) if m.chance(0.5) else m.either_way("Mul", deviation, m.op("Reciprocal", spread))
    return finish(m, y, -1)


def gelu(m):
    x = m.take()
    scaled = m.op("Div", x, slip(m, math.sqrt(2), 1.5)) if m.chance(0.5) else m.op("Mul", x, math.sqrt(0.5))
    gate = m.op("Add", m.op("Erf", scaled), slip(m, 1, 2))
    a, b, c = m.sample([slip(m, x, activate(m, x)), gate, m.constant(slip(m, 0.5, 0.25))], 3)
    return m.either_way("Mul", m.op("Mul", a, b), c)


def mask_scores(m, scores):
    shape = m.broadcast_to(scores.shape)
    fill = m.pick(-np.inf, -1e4, -1e9, float(np.finfo(np.float32).min))
    kind = m.randrange(3)
    if kind == 0:
        return m.either_way("Add", scores, m.shaped(shape))
    query, key = (
        m.op("Range", 0, m.op("Gather", m.op("Shape", scores), m.constant(axis, np.int64)), 1) for axis in (2, 3)
    )
    keeps = condition(m, shape)
    if m.chance(0.6):
        last_key = m.op("Add", m.op("Mul", m.op("Unsqueeze", query, [1]), slip(m, 1, 2, 0)), m.pick(0, 0, 1, 3))
        causal = m.op("LessOrEqual", key, last_key) if m.chance(0.5) else m.op("Not", m.op("Greater", key, last_key))
        keeps = m.pick(causal, causal, m.op(slip(m, "And", "Or"), keeps, causal))
    if not all(np.atleast_1d(value)[..., :1].all() for value in keeps.values):
        keeps = m.op("Or", keeps, m.op("Equal", key, 0))  # with no key left, a row is NaN or rounding noise
    return m.op("Where", keeps, scores, fill) if kind == 1 else m.op("Add", scores, m.op("Where", keeps, 0, fill))


def attention(m):
    shape = [m.extent(1, 2), m.extent(1, 3, 8, 17), m.pick(8, 16)]
    x = m.find(lambda x: x.rank == 3 and is_static(x.shape[2]), shape)
    memory = x if m.chance(0.7) else m.shaped([x.shape[0], m.extent(1, 5, 20), 8])
    heads, depth = m.pick(1, 2, 3, 4), m.pick(4, 8, 8, 16)
    shared = m.pick(heads, 1, 2 - heads % 2)

    def project(y, count, order):
        y = m.reshape(dense(m, y, count * depth), [*y.shape[:2], count, depth])
        if 1 < count < heads:
            repeated = m.op("Expand", m.op("Unsqueeze", y, [slip(m, 3, 2)]), [1, 1, 2, 2, 1])
            y = m.reshape(repeated, [*y.shape[:2], heads, depth])
        return m.op("Transpose", y, perm=order)

    q, k, v = (
        project(x, heads, [0, 2, 1, 3]),
        project(memory, shared, [0, 2, 3, 1]),
        project(memory, shared, [0, 2, 1, 3]),
    )
    q, k = (m.op("Mul", y, slip(m, 0.6, -0.6)) if m.chance(0.3) else y for y in (q, k))
    scores = m.op("MatMul", q, k)
    for _ in range(m.randint(0, 2)):
        scores = mask_scores(m, scores) if m.chance(0.5) else m.op("Div", scores, slip(m, 2.8, -2.8))
    if m.chance(0.12):
        scores = (
            m.op("Add", scores, m.op("Transpose", scores, perm=[0, 1, 3, 2])) if m.chance(0.5) else activate(m, scores)
        )
    weights = m.op("Softmax", scores, axis=slip(m, -1, -2, 1))
    if m.chance(0.2):
        weights = m.op("Where", m.op("IsNaN", weights), 0, weights)
    if m.chance(0.12):
        weights = m.op("Transpose", weights, perm=m.pick([0, 1, 3, 2], [1, 0, 2, 3], [0, 2, 1, 3]))
    mixed = m.op("Transpose", m.op("MatMul", weights, v), perm=[0, 2, 1, 3])
    return m.reshape(mixed, [*x.shape[:2], heads * depth])


MOTIFS = {
    matmul: 5,
    conv: 4,
    stem: 0.7,
    siblings: 1.5,
    summed_convs: 1,
    linear_chain: 1,
    upsampled_product: 1.2,
    concatenated_product: 2.5,
    gathered_rows: 1.2,
    gated_conv: 0.5,
    norm: 3,
    gelu: 1,
    attention: 3,
}
