"""A quick set of each suite. fuzz.py runs as many more as there is time for."""

import fuzz
import pytest


@pytest.mark.parametrize(("suite", "count"), [("cpu", 150), ("planned", 100), ("emulated", 4), ("command", 5)])
def test_random_graphs(suite, count):
    assert fuzz.check(range(count), suite) == []


@pytest.mark.parametrize(("suite", "count"), [("gpu", 15), ("tuned", 6)])
def test_random_graphs_on_the_gpu(machine_has_gpu, suite, count):
    if not machine_has_gpu:
        pytest.skip("there is no GPU")
    assert fuzz.check(range(count), suite) == []


@pytest.mark.parametrize(("fp16", "error"), [(False, 1e-3), (True, 0.1)])
def test_a_wrong_result_is_noticed(fp16, error):
    graphs = [fuzz.random_graph(seed) for seed in range(20)]
    noticed = [
        fuzz.disagreement(graph, [[(y.values[0] * (1 + error)).astype(y.dtype) for y in graph.outputs]], fp16)
        for graph in graphs
    ]
    assert noticed.count(None) <= 1
