"""Small ONNX models, and the shortest way through the API."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import stoker as trt

SCALE = "(float[batch, 3] x) => (float[batch, 3] y) <float[3] w = {1, 2, 3}> { y = Mul(x, w) }"
NON_ZERO = "(float[2, 3] x) => (int64[2, n] y) { r = Relu(x) y = NonZero(r) }"
W = np.array([1, 2, 3], np.float32)


def model_of(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')


def save(folder, graph, name="model.onnx"):
    onnx.save(model_of(graph) if isinstance(graph, str) else graph, folder / name)
    return folder / name


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def detector(shape="batch, 3, height, width", seed=0):
    """Two convolutions, and scores from a Sigmoid."""
    model = model_of(f"""(float[{shape}] images) => (float[?, 4, ?, ?] scores) {{
        [Conv_0] a = Conv <strides = [4, 4]> (images, w0)
        [Relu_1] b = Relu(a)
        [Conv_2] c = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (b, w1)
        [Sigmoid_3] scores = Sigmoid(c) }}""")
    for name, weights in {"w0": random(16, 3, 4, 4, seed=seed) / 7, "w1": random(4, 16, 3, 3, seed=seed) / 12}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


def reference(model, **inputs):
    return onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"]).run(None, inputs)


class Notes(trt.ILogger):
    def __init__(self):
        trt.ILogger.__init__(self)
        self.errors = []

    def log(self, severity, msg):
        if severity == trt.ILogger.ERROR:
            self.errors.append(msg)


class Build:
    """A builder with all that goes with it. TF32 is off."""

    def __init__(self, model=None, **ranges):
        self.logger = Notes()
        self.builder = trt.Builder(self.logger)
        self.network = self.builder.create_network()
        self.config = self.builder.create_builder_config()
        self.config.clear_flag(trt.BuilderFlag.TF32)
        self.config.builder_optimization_level = 0
        if model is not None:
            source = model_of(model) if isinstance(model, str) else model
            assert trt.OnnxParser(self.network, self.logger).parse(source.SerializeToString()), self.logger.errors
        if ranges:
            self.add_profile(**ranges)

    def add_profile(self, **ranges):
        profile = self.builder.create_optimization_profile()
        for name, shapes in ranges.items():
            profile.set_shape(name, *shapes)
        self.config.add_optimization_profile(profile)

    def plan(self):
        return self.builder.build_serialized_network(self.network, self.config)

    def engine(self):
        plan = self.plan()
        assert plan, self.logger.errors
        return trt.Runtime(self.logger).deserialize_cuda_engine(plan)

    def run(self, layer, *inputs):
        self.network.mark_output(layer.get_output(0))
        [output] = trt.Model(self.engine())(*inputs).values()
        return output


def scale_build():
    return Build(SCALE, x=[(1, 3), (2, 3), (4, 3)])
