"""`stoker verify`. Faulty fusions cannot be made to order here, so tests/accuracy has those."""

import re
import shlex

import numpy as np
import onnx
import pytest
from layered import dense, error, model, normal, one_frail_tensor, samples, three_layers


def verify(stoker, network, inputs, *flags):
    """Whether it passed, and what it printed."""
    path = stoker.new_file(".onnx")
    onnx.save(network, path)
    files = {name: stoker.new_file(".npy") for name in inputs}
    for name, file in files.items():
        np.save(file, inputs[name])
    loads = "--loadInputs=" + ",".join(f"{name}:{file}" for name, file in files.items())
    try:
        return True, stoker.call("verify", path, f"--device={stoker.device}", loads, *flags)
    except stoker.Refused as refusal:
        return False, str(refusal)


def culprits(printed):
    return re.findall(r"Node '(.*)' \(\w+\) creates error", printed)


def fix_in(printed):
    (flag,) = shlex.split(re.search(r"Rebuild with: (.*)", printed)[1])
    return flag


def planted(blocks, at):
    """Five nodes a block. An input scales one branch, which nothing in the weights foretells."""
    body = "".join(
        f"""up{k} = MatMul({"scaled" if k == at else f"s{k}"}, a)  act{k} = Relu(up{k})  down{k} = MatMul(act{k}, b)
            sum{k} = Add(s{k}, down{k})  s{k + 1} = LayerNormalization(sum{k}, ones) """
        + (f"scaled = Mul(s{k + 1}, gain) " if k + 1 == at else "")
        for k in range(blocks)
    )
    graph = f"(float[8, 32] s0, float[1] gain) => (float[8, 32] s{blocks}) {{ {body} }}"
    return model(graph, a=dense(32, 32), b=dense(32, 32, 0.05, 1), ones=np.ones(32, np.float32))


@pytest.mark.parametrize(("flags", "tolerance"), [(["--noTF32"], "0.001"), (["--fp16"], "0.02"), (["--bf16"], "0.1")])
def test_a_sound_engine_passes_and_reports_its_error(stoker, flags, tolerance):
    inputs = {"x": normal(4, 32)}
    passed, printed = verify(stoker, three_layers(), inputs, *flags)
    reported = re.search(rf"Output y: error (\S+), .* within the tolerance of {tolerance}\n", printed)
    real = error(stoker.run(three_layers(), inputs, *flags)["y"], stoker.reference(three_layers(), inputs)["y"])
    assert passed
    assert float(reported[1]) == pytest.approx(real, rel=0.1, abs=1e-5)


def test_an_overflow_among_a_thousand_nodes_is_named_and_mended(stoker):
    network, inputs = planted(200, at=137), {"s0": normal(8, 32), "gain": np.float32([1e5])}
    passed, printed = verify(stoker, network, inputs, "--fp16", "--fix")
    assert not passed
    assert "Cause: a range problem" in printed
    assert culprits(printed) == ["up137"]
    assert int(re.search(r"(\d+) other nodes only inherit", printed)[1]) == 5 * 63 - 1
    flag = fix_in(printed)
    assert set(flag.partition("=")[2].split(",")) == {"up137:fp32", "down137:fp32"}
    stoker.check(network, inputs, "--fp16", flag, rtol=0, atol=0.05)


def test_the_printed_flag_keeps_earlier_rules_and_odd_names(cpu_stoker):
    network, inputs = three_layers(), {"x": normal(4, 32, scale=1e5)}
    network.graph.node[0].name = "it's (a, b):0 $HOME"
    passed, printed = verify(cpu_stoker, network, inputs, "--fp16", "--fix", "--layerPrecisions=y:fp32")
    assert not passed
    assert verify(cpu_stoker, network, inputs, "--fp16", fix_in(printed))[0]


def test_cancellation_is_rounding_and_is_mended_upstream(stoker):
    a = dense(32, 32)
    network = model(
        "(float[4, 32] x) => (float[4, 32] y) { p = MatMul(x, a)  q = MatMul(x, b)  d = Sub(p, q)  y = Relu(d) }",
        a=a,
        b=a + dense(32, 32, 1e-3, 1),
    )
    inputs = {"x": normal(4, 32)}
    passed, printed = verify(stoker, network, inputs, "--fp16", "--noTF32", "--fix")
    assert (passed, culprits(printed)) == (False, ["d"])
    assert "Cause: rounding" in printed
    assert verify(stoker, network, inputs, "--fp16", "--noTF32", "--tolerance=0.02", fix_in(printed))[0]


def test_a_node_that_8_bits_spoil_is_taken_to_16(stoker):
    inputs = {"x": normal(16, 32)}
    flags = ["--best", "--calibTolerance=inf", samples(stoker, inputs)]
    passed, printed = verify(stoker, one_frail_tensor(), inputs, *flags, "--fix")
    assert (passed, fix_in(printed)) == (False, "--layerPrecisions=mid:fp16")
    assert verify(stoker, one_frail_tensor(), inputs, *flags, fix_in(printed))[0]


def ranking():
    return model(
        """(float[2000, 32] x) => (int64[500] order, float[500, 32] rows) {
            wide = MatMul(x, a)  scores = ReduceSum<keepdims=0>(wide, axis)
            best, order = TopK(scores, k)  rows = Gather(wide, order) }""",
        a=dense(32, 32),
        axis=np.int64([1]),
        k=np.int64([500]),
    )


def test_a_reordering_of_near_ties_is_no_damage(stoker):
    inputs = {"x": normal(2000, 32)}
    orders = stoker.run(ranking(), inputs, "--fp16")["order"], stoker.reference(ranking(), inputs)["order"]
    assert (orders[0] != orders[1]).mean() > 0.02
    passed, printed = verify(stoker, ranking(), inputs, "--fp16")
    assert passed
    assert "Near ties" in printed


def test_wrong_scores_are_damage(stoker):
    passed, printed = verify(stoker, ranking(), {"x": normal(2000, 32, scale=1e5)}, "--fp16")
    assert (passed, culprits(printed)) == (False, ["wide"])


def test_saved_outputs_take_the_place_of_the_reference(cpu_stoker):
    inputs, saved = {"x": normal(4, 32)}, cpu_stoker.new_file(".npz")
    y = cpu_stoker.reference(three_layers(), inputs)["y"]
    for arrays, passes, message in [
        ({"y": y}, True, "within"),
        ({"y": y * 1.5}, False, "Cause: the saved outputs"),
        ({"z": y}, False, "no output 'z'"),
    ]:
        np.savez(saved, **arrays)
        passed, printed = verify(cpu_stoker, three_layers(), inputs, f"--loadOutputs={saved}")
        assert (passed, message in printed) == (passes, True)


def test_the_build_is_verified_with_its_samples(cpu_stoker):
    inputs = {"x": normal(4, 32, scale=1e5)}
    assert verify(cpu_stoker, three_layers(), inputs, "--fp16", "--tolerance=0.02", samples(cpu_stoker, inputs))[0]


@pytest.mark.parametrize(("words", "message"), [([], "give a model"), (["m.onnx", "--saveEngine=e"], "unknown option")])
def test_usage(cpu_stoker, words, message):
    with pytest.raises(cpu_stoker.Refused, match=message):
        cpu_stoker.call("verify", *words)
