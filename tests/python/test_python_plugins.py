"""Plugins written in Python, and the library's own through the registry."""

import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from toy_models import Build, random

import stoker as trt


def host_view(address, tensor):
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), tuple(tensor.dims))


class Repeat(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
    plugin_name = "Repeat"
    num_outputs = 1

    def __init__(self, times):
        trt.IPluginV3.__init__(self)
        self.times = times

    def get_output_data_types(self, input_types):
        return [input_types[0]]

    def get_output_shapes(self, inputs, shape_inputs, expr_builder):
        shape = trt.DimsExprs(inputs[0])
        shape[0] = expr_builder.operation(trt.DimensionOperation.PROD, shape[0], expr_builder.constant(self.times))
        return [shape]

    def supports_format_combination(self, pos, in_out, num_inputs):
        return in_out[pos].desc.type == trt.float32 and in_out[pos].desc.format == trt.TensorFormat.LINEAR

    def enqueue(self, input_desc, output_desc, inputs, outputs, workspace, stream):
        x = host_view(inputs[0], input_desc[0])
        if np.isinf(x).any():
            raise FloatingPointError("infinite")
        host_view(outputs[0], output_desc[0])[:] = x.repeat(self.times, axis=0)

    def get_fields_to_serialize(self):
        return trt.PluginFieldCollection([trt.PluginField("times", np.array([self.times], np.int32))])


class RepeatCreator(trt.IPluginCreatorV3One):
    name = "Repeat"
    field_names = trt.PluginFieldCollection([trt.PluginField("times", np.array([]), trt.PluginFieldType.INT32)])

    def create_plugin(self, name, field_collection, phase):
        return Repeat(int(field_collection[0].data[0]))


@pytest.fixture
def creator():
    registry, made = trt.get_plugin_registry(), RepeatCreator()
    assert registry.register_creator(made, "")
    assert registry.get_creator("Repeat", "1") is made
    yield made
    assert registry.deregister_creator(made)
    assert made not in registry.all_creators


def test_a_plugin_is_found_from_onnx_and_survives_saving(creator):
    graph = "(float[n, 3] x) => (float[m, 3] y) { r = Repeat <times = 2> (x) y = Neg(r) }"
    model = trt.Model(Build(graph, x=[(1, 3), (2, 3), (4, 3)]).engine())
    with pytest.raises(FloatingPointError, match="infinite"):
        model(np.full((1, 3), np.inf, np.float32))
    for x in (random(1, 3), random(4, 3)):
        assert_array_equal(model(x)["y"], -x.repeat(2, axis=0))


def test_a_plugin_is_added_as_a_layer(creator):
    build, x = Build(), random(2, 3)
    layer = build.network.add_plugin_v3([build.network.add_input("x", trt.float32, x.shape)], [], Repeat(3))
    assert layer.get_output(0).shape == (6, 3)
    assert_array_equal(build.run(layer, x), x.repeat(3, axis=0))


def test_a_field_whose_data_is_not_of_its_type_is_refused():
    with pytest.raises(TypeError, match="'times' has the type INT32, but its data is int64"):
        trt.PluginField("times", np.array([2]), trt.PluginFieldType.INT32)


def test_a_standard_plugin_is_made_by_its_creator(device):
    build = Build()
    assert trt.init_libnvinfer_plugins(build.logger, namespace="")
    creator = trt.get_plugin_registry().get_plugin_creator("EfficientNMS_TRT", "1")
    assert creator in trt.get_plugin_registry().plugin_creator_list
    settings = {"score_threshold": 0.3, "iou_threshold": 0.5, "max_output_boxes": 3, "background_class": -1}
    assert set(settings) <= {field.name for field in creator.field_names}
    fields = [trt.PluginField(name, np.array([x], "f4" if 0 < x < 1 else "i4")) for name, x in settings.items()]

    boxes = np.array([[[0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3]]], np.float32)
    scores = np.array([[[0.9], [0.8], [0.7]]], np.float32)
    inputs = [build.network.add_input(name, trt.float32, x.shape) for name, x in {"b": boxes, "s": scores}.items()]
    layer = build.network.add_plugin_v2(inputs, creator.create_plugin("nms", trt.PluginFieldCollection(fields)))
    assert build.run(layer, boxes, scores).tolist() == [[2]]
