"""The graphs that growth.py measures give the right answers, at a size that is quick."""

import numpy as np
import pytest
from growth import GRAPHS, WIDTH, model_of


@pytest.mark.parametrize("name", GRAPHS)
def test_a_deep_or_wide_graph(stoker, name):
    model = model_of(name, 300)
    random = np.random.default_rng(1)
    inputs = {port.name: random.normal(size=(4, WIDTH)).astype(np.float32) for port in model.graph.input}
    stoker.check(model, inputs, "--builderOptimizationLevel=0", rtol=1e-3, atol=1e-4)
