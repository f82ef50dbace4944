"""stoker check says, with no GPU, whether a model can be built."""

import onnx
import pytest
from small_models import model


def check(stoker, graph):
    path = stoker.new_file(".onnx")
    onnx.save(model(graph), path)
    return stoker.call("check", path)


def test_inputs_and_outputs_are_listed(cpu_stoker):
    printed = check(cpu_stoker, "(float[batch, 2, ?] x) => (int64[] y) { y = ArgMax<axis = 2, keepdims = 0>(x) }")
    assert "Input 'x': FP32 [batch, 2, ?]" in printed
    assert "Output 'y': INT64 [?, 2]" in printed


def test_every_blocker_is_named(cpu_stoker):
    graph = """(float[2] x, float[3] z) => (float[2] y, float[] b, float[] c) {
        [first] a = Levitate(x)
        [second] b = Add(x, z)
        [third] c = Relu<slope = 0.5>(x)
        [fourth] y = Vanish(a)
    }"""
    with pytest.raises(cpu_stoker.Refused) as refusal:
        check(cpu_stoker, graph)
    errors = [line for line in str(refusal.value).splitlines() if "[E]" in line]
    assert len(errors) == 4
    for name, cause in {"first": "Levitate", "second": "broadcast", "third": "slope", "fourth": "Vanish"}.items():
        assert any(f"'{name}'" in error and cause in error for error in errors)
    assert "Output 'y': FP32" in str(refusal.value)


@pytest.mark.parametrize("extent", ["2", "batch"])
def test_a_rank_that_depends_on_data_is_a_blocker(cpu_stoker, extent):
    with pytest.raises(cpu_stoker.Refused, match="Unsqueeze"):
        check(cpu_stoker, f"(float[{extent}] x, int64[1] axes) => (float[] y) {{ y = Unsqueeze(x, axes) }}")


def test_a_size_that_a_profile_may_fix_is_a_warning(cpu_stoker):
    assert "[W]" in check(cpu_stoker, "(float[n, n] x) => (float y) { y = Det(x) }")


def test_a_missing_file_is_named(cpu_stoker):
    with pytest.raises(cpu_stoker.Refused, match=r"absent\.onnx"):
        cpu_stoker.call("check", "absent.onnx")


@pytest.mark.parametrize("placeholder", ["?", "-1", "None"])
def test_placeholders_do_not_tie_axes_together(cpu_stoker, placeholder):
    network = model("(float[a, b] x) => (float[] y) { y = Relu(x) }")
    for axis in network.graph.input[0].type.tensor_type.shape.dim:
        axis.dim_param = placeholder
    assert cpu_stoker.build(network, "--shapes=x:2x3").exists()
