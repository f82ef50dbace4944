"""--fp16 on models whose activations pass 65,504."""

import numpy as np
import pytest
from layered import dense, error, layers, model, normal, product_of, samples, three_layers


def residual_blocks(first_gain, second_gain):
    """As in T5: a stream that nothing scales, and that norms read."""
    body = "".join(
        f"""n{k} = LayerNormalization(s{k}, ones)  up{k} = MatMul(n{k}, a{k})  act{k} = Relu(up{k})
            down{k} = MatMul(act{k}, b{k})  s{k + 1} = Add(s{k}, down{k}) """
        for k in range(3)
    )
    weights = {f"a{k}": dense(32, 64, first_gain, k) for k in range(3)}
    weights |= {f"b{k}": dense(64, 32, second_gain, k) for k in range(3)}
    graph = f"""(float[8, 32] x) => (float[8, 32] y) {{
        s0 = LayerNormalization(x, ones)  {body}  y = LayerNormalization(s3, ones) }}"""
    return model(graph, ones=np.ones(32, np.float32), **weights)


@pytest.mark.parametrize(("first", "second", "down"), [(1, 1, "FP16"), (100, 2000, "FP16"), (50000, 1, "FP32")])
def test_large_weights_are_safe_with_no_samples(stoker, first, second, down):
    network = residual_blocks(first, second)
    stoker.check(network, {"x": normal(8, 32)}, "--fp16", rtol=0, atol=0.01)
    step = product_of(layers(stoker, network, "--fp16", "--noTF32"), "down1")
    assert step["Precision"] == down
    assert (step["Outputs"][0]["Format/Datatype"], bool(step["KeptWide"])) == (
        ("FP16", False) if first == 1 else ("FP32", True)
    )


def test_attention_on_large_values_is_safe(stoker):
    network = model(
        """(float[1, 2, 16, 16] x) => (float[1, 2, 16, 16] y) {
            v = MatMul(x, a)  kt = Transpose<perm=[0, 1, 3, 2]>(x)
            scores = MatMul(x, kt)  p = Softmax(scores)  y = MatMul(p, v) }""",
        a=dense(16, 16, 50000),
    )
    inputs = {"x": normal(1, 2, 16, 16)}
    want = stoker.reference(network, inputs)["y"]
    assert np.abs(want).max() > 65504
    assert error(stoker.run(network, inputs, "--fp16")["y"], want) < 0.01


def test_samples_show_what_weights_cannot(stoker):
    inputs = {"x": normal(4, 32, scale=1e5)}
    want = stoker.reference(three_layers(), inputs)["y"]
    assert not np.isfinite(stoker.run(three_layers(), inputs, "--fp16")["y"]).all()
    engine = stoker.build(three_layers(), "--fp16", samples(stoker, {"x": normal(4, 32, scale=1e5, seed=1)}))
    assert error(stoker.run(engine, inputs)["y"], want) < 0.01


def test_ordinary_samples_change_nothing(cpu_stoker):
    network = residual_blocks(1, 1)
    folder = samples(cpu_stoker, {"x": normal(8, 32)})
    assert layers(cpu_stoker, network, "--fp16", folder) == layers(cpu_stoker, network, "--fp16")
