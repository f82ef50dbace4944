"""Graphs that random ones seldom hit upon, each aimed at one assumption of a pass or of the generated code."""

import numpy as np
import pytest
from fuzz import fault_of
from graph import Graph
from machines import Build, Machines
from maker import Maker

FP32 = [Build("interpreted", "cpu"), Build("interpreted", "sm_90")]
FP16 = [Build("interpreted", "cpu", fp16=True), Build("interpreted", "sm_90", fp16=True)]
EMULATED = [Build("emulated", "sm_75")]


@pytest.fixture
def m():
    return Maker(0)


@pytest.fixture
def check(m, tmp_path):
    machines = Machines(tmp_path)

    def check(builds, *outputs):
        for build in builds:
            if fault := fault_of(machines, Graph(m.nodes, list(outputs)), build, seed=0):
                pytest.fail(f"{build}: {fault}")

    yield check
    machines.close()


def product(m, x, columns=8):
    return m.op("MatMul", x, m.weights(x.shape[-1], columns, terms=x.shape[-1]))


def reread(m, x):
    """Reads each element twice, so that the tensor must be stored."""
    return m.op("Add", x, m.op("Slice", x, [-1], [-999], [0], [-1]))


def test_a_shifted_reduction_reads_no_row_past_the_end(m, check):
    sums = m.op("ReduceSum", m.input([4, 256]), [1])
    check(EMULATED, m.op("Pad", sums, [-1, 0, 1, 0]))


def test_a_shifted_softmax_reads_no_row_past_the_end(m, check):
    check(EMULATED, m.op("Pad", m.op("Softmax", m.input([4, 256])), [-1, 0, 1, 0]))


def test_short_rows_that_are_padded_and_summed_read_nothing_past_the_end(m, check):
    rows = m.op("Pad", m.op("Softmax", m.input([4, 16])), [-1, 0, 1, 0])
    check(EMULATED, m.op("ReduceMax", rows, [1]))


def test_a_gather_from_padded_rows_reads_no_row_past_the_end(m, check):
    padded = m.op("Pad", product(m, m.input([16, 64])), [0, 0, 4, 0])
    check(EMULATED, m.op("Gather", padded, m.input([2], lambda _: [3, 18], np.int64)))


@pytest.mark.parametrize("scale", [1e5, 1e-8])
def test_fp16_keeps_a_scaled_product(m, check, scale):
    check(FP16, reread(m, m.op("Mul", product(m, m.input([16, 64])), scale)))


@pytest.mark.parametrize("scale", [1e5, 1e-8])
def test_fp16_keeps_a_scaled_activation(m, check, scale):
    check(FP16, reread(m, m.op("Mul", m.op("Relu", product(m, m.input([16, 64]))), scale)))


@pytest.mark.parametrize("op", ["Softmax", "Sigmoid"])
def test_fp16_keeps_small_probabilities_whose_logarithm_is_taken(m, check, op):
    probabilities = m.op(op, m.op("Mul", product(m, m.input([16, 64]), 64), 8))
    check(FP16, m.op("Log", reread(m, probabilities)))


def test_fp16_keeps_a_small_divisor(m, check):
    gate = m.op("Sigmoid", m.op("Sub", product(m, m.input([16, 64])), 16))
    check(FP16, m.op("Div", gate, m.op("ReduceSum", gate, [0])), m.op("Div", gate, reread(m, gate)))


def test_fp16_keeps_a_mask_that_is_clamped(m, check):
    keeps = m.input([16, 1], lambda size: m.rng.random(size) < 0.5, bool)
    scores = m.op("Max", m.op("Where", keeps, product(m, m.input([16, 64])), -np.inf), -1e9)
    check(FP16, reread(m, scores))


def test_fp16_keeps_the_statistics_of_bright_pixels(m, check):
    x = m.op(
        "Conv", m.input([1, 3, 12, 12], lambda size: m.rng.integers(0, 256, size)), m.weights(8, 3, 3, 3, terms=400)
    )
    deviation = m.op("Sub", x, m.op("ReduceMean", x, [1]))
    variance = m.op("ReduceMean", m.op("Mul", deviation, deviation), [1])
    check(FP16, m.op("Div", deviation, m.op("Sqrt", variance)), m.op("ReduceSum", m.op("Mul", x, x), [2, 3]))


def test_a_product_over_zero_is_infinite(m, check):
    check(FP32, m.op("Tanh", m.op("Div", product(m, m.input([4, 8])), 0)))


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
def test_attention_is_uniform_where_every_key_has_the_least_score(m, check, target):
    q, k, v = m.input([1, 2, 5, 16]), m.input([1, 2, 16, 7]), m.input([1, 2, 7, 16])
    keeps = m.input([5, 1], lambda _: [[1], [0], [1], [0], [1]], bool)
    scores = m.op("Where", keeps, m.op("MatMul", q, k), np.finfo(np.float32).min)
    mixed = m.op("MatMul", m.op("Softmax", scores), v)
    check([Build("emulated", target, fp16=True)], mixed)


def test_a_convolution_of_a_batch_that_may_be_empty(m, check):
    x = m.input([(0, 0, 1), 16, 4, (4, 3, 3)])
    check(FP32, m.op("Conv", x, m.weights(2, 16, 5, 3), strides=[1, 2], pads=[2, 3, 0, 1]))


def test_attention_over_no_keys_is_zero(m, check):
    q, k, v = m.input([1, 2, 3, 16]), m.input([1, 2, 16, (1, 2, 0)]), m.input([1, 2, (1, 2, 0), 16])
    check(FP16, m.op("MatMul", m.op("Softmax", m.op("MatMul", q, k)), v))


def test_two_broadcasts_between_extents_that_may_be_one(m, check):
    halved = m.op("Slice", m.input([4, (1, 3, 3), 5]), [0], [99], [1], [2])
    x = m.input(halved.shape)
    check([*FP32, Build("interpreted", "cpu", optimise=False)], m.op("Mul", x, m.op("Add", x, halved)))
