"""--layerPrecisions and its kin, as the inspector and the results show them."""

import numpy as np
import pytest
from layered import dense, error, layers, model, normal, product_of, three_layers


def precisions(steps, *nodes):
    return [product_of(steps, node)["Precision"] for node in nodes]


def stored(steps, node):
    return product_of(steps, node)["Outputs"][0]["Format/Datatype"]


def attention():
    return model(
        """(float[1, 2, 16, 16] x) => (float[1, 2, 16, 16] y) {
            q = MatMul(x, a)  k = MatMul(x, b)  v = MatMul(x, c)  kt = Transpose<perm=[0, 1, 3, 2]>(k)
            scores = MatMul(q, kt)  p = Softmax(scores)  mixed = MatMul(p, v)  y = MatMul(mixed, a) }""",
        **{name: dense(16, 16, seed=seed) for seed, name in enumerate("abc")},
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--fp16"], ["FP16", "FP16", "FP16"]),
        (["--fp16", "--layerPrecisions=mid:fp32"], ["FP16", "FP32", "FP16"]),
        (["--layerPrecisions=m*d:fp16"], ["FP32", "FP16", "FP32"]),
        (["--layerPrecisions=*:fp16,u*:bf16,y:fp32"], ["BF16", "FP16", "FP32"]),
        (["--fp16", "--layerPrecisions=mid:fp32", "--precisionConstraints=none"], ["FP16", "FP16", "FP16"]),
    ],
)
def test_products_read_what_the_rules_say(cpu_stoker, flags, expected):
    assert precisions(layers(cpu_stoker, three_layers(), *flags), "up", "mid", "y") == expected


def test_an_output_type_leaves_the_product_narrow_and_says_why(cpu_stoker):
    network = model("(float[4, 32] x) => (float[4, 32] y) { up = MatMul(x, a)  y = Softmax(up) }", a=dense(32, 32))
    steps = layers(cpu_stoker, network, "--fp16", "--layerOutputTypes=up:fp32")
    assert (precisions(steps, "up"), stored(steps, "up")) == (["FP16"], "FP32")
    assert "rule" in product_of(steps, "up")["KeptWide"]["up"]


@pytest.mark.parametrize("between", ["Identity(up)", "Transpose<perm=[1, 0]>(up)"])
def test_a_rule_for_a_node_that_computes_nothing_reaches_its_source(cpu_stoker, between):
    graph = f"(float[32, 32] x) => (float[32, 32] y) {{ up = MatMul(x, a)  it = {between}  y = Softmax(it) }}"
    network = model(graph, a=dense(32, 32))
    assert stored(layers(cpu_stoker, network, "--fp16"), "up") == "FP16"
    assert stored(layers(cpu_stoker, network, "--fp16", "--layerOutputTypes=it:fp32"), "up") == "FP32"


def test_products_that_must_differ_are_not_merged(stoker):
    flags = ["--noTF32", "--layerPrecisions=*:fp16,k:fp32"]
    assert precisions(layers(stoker, attention(), *flags), "q", "k", "v") == ["FP16", "FP32", "FP16"]
    stoker.check(attention(), {"x": normal(1, 2, 16, 16)}, flags[1], rtol=0, atol=0.03)


@pytest.mark.parametrize(("node", "kind"), [("p", ("Attention", "FP16")), ("scores", ("Attention", "TF32"))])
def test_fused_attention_follows_the_rules_of_its_products_only(compiler, node, kind):
    steps = layers(compiler, attention(), "--target=sm_80", "--fp16", f"--layerPrecisions={node}:fp32")
    found = {(step["LayerType"], step["Precision"]) for step in steps if step["Origins"][:1] == ["scores"]}
    assert kind in found


def test_a_rule_widens_a_model_that_is_typed_in_half(stoker):
    a = dense(32, 32).astype(np.float16)
    network = model("(float16[4, 32] x) => (float16[4, 32] y) { up = MatMul(x, a)  y = Softmax(up) }", a=a * 100)
    x = normal(4, 32, scale=1000).astype(np.float16)
    assert not np.isfinite(stoker.run(network, {"x": x}, "--stronglyTyped")["y"]).all()
    winners = (x.astype(float) @ (a * 100).astype(float)).argmax(1)
    assert error(stoker.run(network, {"x": x}, "--layerPrecisions=up:fp32")["y"], np.eye(32)[winners]) == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--layerPrecisions=down*:fp32"], r"'down\*' matches no node"),
        (["--layerPrecisions=up:half"], "expected fp32, fp16, bf16, int8 or fp8"),
        (["--layerOutputTypes=up:int8"], "must be FP32, FP16 or BF16"),
        (["--layerPrecisions=up:int8"], "'up' must compute in INT8"),
        (["--layerPrecisions=up:fp16", "--stronglyTyped"], "strongly typed"),
        (["--int8", "--stronglyTyped"], "strongly typed"),
    ],
)
def test_a_rule_that_cannot_hold_fails_the_build(cpu_stoker, flags, message):
    with pytest.raises(cpu_stoker.Refused, match=message):
        cpu_stoker.build(three_layers(), *flags)


def test_a_preference_only_warns(cpu_stoker):
    flags = ["--layerPrecisions=up:int8", "--precisionConstraints=prefer", "--skipInference", "--device=cpu"]
    assert "rule is not obeyed: node 'up'" in cpu_stoker.call(cpu_stoker.source(three_layers()), *flags)
