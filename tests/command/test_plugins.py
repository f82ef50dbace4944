"""ONNX nodes that are plugins of a shared library. Those of tests/api/plugins work on host memory."""

import numpy as np
import onnx
import pytest

X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)


@pytest.fixture
def library(command_path):
    return command_path.parents[1] / "lib/libregistering_plugins.so"


def model(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "custom": 1]> main {graph}')


BOTH = model("""(float[2, 3] x) => (float[2, 6] y) {
    sums = custom.DynamicSum<plugin_version = "2", offset = 10>(x)
    wide = custom.Repeat<times = 2>(x)
    y = Add(wide, sums)
}""")


@pytest.mark.parametrize("flag", ["--plugins", "--staticPlugins", "--dynamicPlugins"])
def test_attributes_reach_plugins_of_both_generations(cpu_stoker, library, flag):
    outputs = cpu_stoker.run(BOTH, {"x": X}, f"{flag}={library}")
    np.testing.assert_array_equal(outputs["y"], np.tile(X, 2) + X.sum(1, keepdims=True) + 10)


def test_an_engine_never_loads_a_library_unasked(cpu_stoker, library):
    engine = cpu_stoker.build(BOTH, f"--plugins={library}")
    assert library.name.encode() not in engine.read_bytes()
    with pytest.raises(cpu_stoker.Refused, match=r"is not registered.*--plugins"):
        cpu_stoker.call(f"--loadEngine={engine}", "--skipInference")
    printed = cpu_stoker.call(f"--loadEngine={engine}", f"--plugins={library}", "--skipInference", "--dumpLayerInfo")
    assert "Repeat" in printed


def test_a_plugin_in_a_branch_takes_a_shape_input(cpu_stoker, library):
    graph = model("""(float[2, 3] x, bool wide) => (float[2, ?] y) {
        y = If(wide) <
            then_branch = repeated () => (float[2, ?] a) {
                times = Constant<value_ints = [3]>()
                a = custom.Repeat<tensorrt_plugin_shape_input_indices = [0]>(times, x)
            },
            else_branch = plain () => (float[2, ?] b) { b = Neg(x) }>
    }""")
    for wide, expected in [(True, np.tile(X, 3)), (False, -X)]:
        outputs = cpu_stoker.run(graph, {"x": X, "wide": np.array(wide)}, f"--plugins={library}")
        np.testing.assert_array_equal(outputs["y"], expected)


def test_check_knows_plugins_and_warns_of_attributes_that_they_lack(cpu_stoker, library):
    path = cpu_stoker.new_file(".onnx")
    onnx.save(model("(float[2, 3] x) => (float[] y) { y = custom.Repeat<times = 2, tmies = 3>(x) }"), path)
    with pytest.raises(cpu_stoker.Refused, match="if it is a plugin, load its library"):
        cpu_stoker.call("check", path)
    printed = cpu_stoker.call("check", path, f"--plugins={library}")
    assert "Output 'y': FP32 [2, 6]" in printed
    assert "'tmies'" in printed


def test_a_file_that_is_no_library_is_refused(cpu_stoker):
    with pytest.raises(cpu_stoker.Refused, match=r"test_plugins\.py"):
        cpu_stoker.build(BOTH, f"--plugins={__file__}")
