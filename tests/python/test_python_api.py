"""TensorRT's Python API: values, lifetimes, building and running. NumPy arrays are device memory on the CPU."""

import ctypes
import gc
import json
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toy_models import SCALE, Build, Notes, W, detector, model_of, random, reference, scale_build

import stoker as trt


def test_dims_edit_as_a_list_and_read_as_a_tuple():
    shape = scale_build().engine().get_tensor_shape("x")
    assert (shape == (-1, 3), shape == [-1, 3], shape != (1, 3), str(shape)) == (True, True, True, "(-1, 3)")
    shape[0] = 2
    assert (np.empty(shape).shape, trt.volume(shape), (5,) + shape[1:]) == ((2, 3), 6, (5, 3))  # noqa: RUF005
    assert (trt.DimsHW(2, 3).w, trt.Dims3([1, 2, 3]), trt.Dims2()) == (3, (1, 2, 3), (0, 0))


def test_enums_convert_to_integers_and_are_not_confused():
    assert (int(trt.BuilderFlag.BF16), 1 << trt.BuilderFlag.INT8, trt.float16.name) == (17, 2, "HALF")
    assert trt.float32
    assert trt.float32 != trt.LayerType.CONVOLUTION
    assert (trt.int64.itemsize, trt.int4.itemsize, str(trt.bool)) == (8, 0.5, "DataType.BOOL")
    assert (trt.nptype(trt.bool), np.dtype(trt.nptype(trt.bfloat16)).name) == (np.bool_, "bfloat16")


@pytest.mark.parametrize("shape", ["abc", [1.5, 3], [1] * 9, [2**70], None, 3])
def test_what_is_not_a_shape_is_a_type_error(shape):
    with pytest.raises(TypeError):
        scale_build().engine().create_execution_context().set_input_shape("x", shape)


@pytest.mark.parametrize("address", [np.zeros(1, np.int64), 1.0, "16", 2**70])
def test_what_is_not_an_address_is_a_type_error(address):
    with pytest.raises(TypeError):
        scale_build().engine().create_execution_context().set_tensor_address("x", address)


def test_a_failed_call_tells_the_logger_and_leaves_the_context_usable():
    build = scale_build()
    context = build.engine().create_execution_context()
    assert (context.set_input_shape("x", (9, 3)), context.get_tensor_shape("z")) == (False, None)
    assert len(build.logger.errors) == 2
    assert context.infer_shapes() == ["x"]
    x, y = random(2, 3), np.empty((2, 3), np.float32)
    assert context.set_input_shape("x", x.shape)
    with pytest.raises(TypeError, match="2 inputs and outputs, but there are 1 bindings"):
        context.execute_v2([x.ctypes.data])
    assert context.execute_v2(bindings=[x.ctypes.data, np.uint64(y.ctypes.data)])
    assert_array_equal(y, x * W)


def test_objects_keep_their_owners_alive_and_no_longer():
    build = scale_build()
    logger = weakref.ref(build.logger)
    tensor, context = build.network.get_input(0), build.engine().create_execution_context()
    del build
    gc.collect()
    assert (tensor.name, context.engine.get_tensor_name(1)) == ("x", "y")
    del tensor
    assert not context.set_input_shape("x", (9, 3))
    assert len(logger().errors) == 1
    del context
    assert logger() is None


def test_a_parser_error_is_readable_and_outlives_its_parser():
    build = Build()
    parser = trt.OnnxParser(build.network, build.logger)
    assert not parser.parse(model_of("(float[1] x) => (float[1] y) { [odd] y = Frob(x) }").SerializeToString())
    error = parser.get_error(0)
    parser.clear_errors()
    assert (error.code(), error.node_name(), error.node_operator()) == (trt.ErrorCode.UNSUPPORTED_NODE, "odd", "Frob")
    assert str(error).startswith("UNSUPPORTED_NODE: ")
    assert "Frob" in str(error)
    with pytest.raises(IndexError):
        parser.get_error(0)


def test_a_cnn_built_layer_by_layer(device):
    model, x = detector("1, 3, 16, 16"), random(1, 3, 16, 16)
    build = Build()
    network = build.network
    first = network.add_convolution_nd(
        input=network.add_input(name="images", dtype=trt.float32, shape=x.shape),
        num_output_maps=16,
        kernel_shape=(4, 4),
        kernel=random(16, 3, 4, 4) / 7,
    )
    first.stride_nd = (4, 4)
    relu = network.add_activation(first.get_output(0), type=trt.ActivationType.RELU)
    kernel = np.asfortranarray(random(4, 16, 3, 3) / 12)
    second = network.add_convolution_nd(relu.get_output(0), 4, trt.DimsHW(3, 3), trt.Weights(kernel), trt.Weights())
    second.stride_nd, second.padding_nd = (2, 2), (1, 1)
    scores = network.add_activation(second.get_output(0), trt.ActivationType.SIGMOID)

    assert (scores.type, network[-1].type) == (trt.ActivationType.SIGMOID, trt.LayerType.ACTIVATION)
    assert_array_equal(second.kernel, kernel.ravel())
    assert (len(network), network[-1].name, scores.get_output(0).shape) == (4, scores.name, (1, 4, 2, 2))
    assert_allclose(build.run(scores, x), reference(model, images=x)[0], atol=1e-5)


def test_layers_whose_settings_python_spells_its_own_way():
    build, x = Build(), random(1, 2, 3)
    network = build.network
    resize = network.add_resize(network.add_input("x", trt.float32, x.shape))
    resize.scales = [1, 2, 1]
    shuffle = network.add_shuffle(resize.get_output(0))
    shuffle.first_transpose = trt.Permutation([0, 2, 1])
    rows = network.add_slice(shuffle.get_output(0), start=(0, 0, 0), shape=(1, 2, 4), stride=(1, 2, 1)).get_output(0)
    both = network.add_concatenation([rows, rows])
    both.axis = 1
    product = network.add_matrix_multiply(both.get_output(0), trt.MatrixOperation.NONE, rows, trt.MatrixOperation.NONE)
    product.op1 = trt.MatrixOperation.TRANSPOSE

    expected = x.repeat(2, axis=1).transpose(0, 2, 1)[:, ::2]
    assert resize.scales == [1, 2, 1]
    assert_allclose(build.run(product, x), np.tile(expected, (1, 2, 1)) @ expected.mT, atol=1e-5)


def test_a_parsed_network_is_walked_and_its_layers_are_cast():
    network = Build(detector()).network
    convolution = next(layer for layer in network if layer.type == trt.LayerType.CONVOLUTION)
    convolution.__class__ = trt.IConvolutionLayer
    assert (convolution.name, convolution.stride_nd, convolution.precision_is_set) == ("Conv_0", (4, 4), False)
    with pytest.raises(TypeError, match="Conv_0"):
        convolution.__class__ = trt.IPoolingLayer
    with pytest.raises(AttributeError):
        convolution.strides = (1, 1)


def test_profiles_and_the_bindings_of_tensorrt_8():
    build = scale_build()
    build.add_profile(x=[(5, 3), (6, 3), (8, 3)])
    engine = build.builder.build_engine(build.network, build.config)
    assert (list(engine), engine.num_bindings, engine["y"], engine[3]) == (["x", "y"], 4, 1, "y")
    assert (engine["y [profile 1]"], engine["y [profile 2]"]) == (3, -1)
    assert (engine.binding_is_input("x"), engine.get_binding_dtype(1)) == (True, trt.float32)
    assert engine.get_profile_shape(1, 2) == engine.get_tensor_profile_shape("x", 1) == [(5, 3), (6, 3), (8, 3)]

    context = engine.create_execution_context()
    context.active_optimization_profile = 1
    assert context.set_binding_shape(2, (7, 3))
    x, y = random(7, 3), np.empty(context.get_binding_shape(3), np.float32)
    assert context.execute_async_v2(bindings=[None, 0, x.ctypes.data, y.ctypes.data], stream_handle=0)
    assert_array_equal(y, x * W)
    assert_array_equal(trt.Model(engine)(x)["y"], y)


def test_a_shape_binding_of_tensorrt_8():
    build = Build("(float[1] x, int64[2] size) => (float[h, w] y) { y = Expand(x, size) }")
    profile = build.builder.create_optimization_profile()
    profile.set_shape_input("size", [1, 1], [2, 2], [4, 4])
    build.config.add_optimization_profile(profile)
    context = build.engine().create_execution_context()
    assert context.engine.get_profile_shape_input(0, 1) == [[1, 1], [2, 2], [4, 4]]
    assert context.set_shape_input(1, (3, 2))
    assert (context.get_shape(1), context.get_binding_shape(2)) == ([3, 2], (3, 2))
    with pytest.raises(ValueError, match="number of values"):
        context.set_shape_input(1, [3])


def test_an_int8_input_with_a_range_is_refused():
    build = Build("(float[3] x) => (float[3] y) { y = Relu(x) }")
    build.network.get_input(0).dtype = trt.int8
    build.network.get_input(0).dynamic_range = (-1, 1)
    assert not build.plan()
    assert "'x' cannot be INT8 with a dynamic range" in str(build.logger.errors)


def test_a_profile_is_true_once_its_shapes_are_in_order():
    profile = Build().builder.create_optimization_profile()
    assert (bool(profile), profile.get_shape("x")) == (True, [])
    profile.set_shape("x", min=(4,), opt=(2,), max=(1,))
    assert (bool(profile), profile.get_shape("x")) == (False, [(4,), (2,), (1,)])
    profile.set_shape_input("size", [1], [2], [3])
    assert profile.get_shape_input("size") == [[1], [2], [3]]


def test_a_timing_cache_and_the_inspector(device):
    build = scale_build()
    build.config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    assert build.config.set_timing_cache(build.config.create_timing_cache(b""), ignore_mismatch=False)
    engine = build.engine()
    with build.config.get_timing_cache().serialize() as saved:
        assert len(bytes(saved)) == saved.nbytes > 0
        assert build.config.create_timing_cache(saved).combine(build.config.get_timing_cache(), False)
    layers = json.loads(engine.create_engine_inspector().get_engine_information(trt.LayerInformationFormat.JSON))
    assert len(layers["Layers"]) == engine.num_layers == 1


def test_refit_by_name_and_from_a_model(device):
    build, x = Build(detector("1, 3, 16, 16")), random(1, 3, 16, 16)
    build.config.set_flag(trt.BuilderFlag.REFIT)
    engine = build.engine()
    model, refitter = trt.Model(engine), trt.Refitter(engine, build.logger)
    first = model(x)["scores"]
    assert (sorted(refitter.get_all_weights()), refitter.get_missing_weights()) == (["w0", "w1"], [])
    assert refitter.get_weights_prototype("w0").size == 16 * 3 * 4 * 4

    other = detector("1, 3, 16, 16", seed=1)
    assert trt.OnnxParserRefitter(refitter, build.logger).refit_from_bytes(other.SerializeToString())
    assert refitter.refit_cuda_engine()
    assert_allclose(model(x)["scores"], reference(other, images=x)[0], atol=1e-5)

    assert refitter.set_named_weights("w0", random(16, 3, 4, 4) / 7)
    assert refitter.set_named_weights("w1", trt.Weights(random(4, 16, 3, 3) / 12))
    assert refitter.refit_cuda_engine()
    assert_array_equal(model(x)["scores"], first)


def test_a_context_in_the_callers_memory():
    model, x = detector("1, 3, 16, 16"), random(1, 3, 16, 16)
    engine = Build(model).engine()
    context = engine.create_execution_context(trt.ExecutionContextAllocationStrategy.USER_MANAGED)
    memory, y = np.empty(engine.device_memory_size_v2 + 256, np.uint8), np.empty((1, 4, 2, 2), np.float32)
    assert not context.execute_v2([x.ctypes.data, y.ctypes.data])
    context.device_memory = memory.ctypes.data + -memory.ctypes.data % 256
    assert context.execute_v2([x.ctypes.data, y.ctypes.data])
    assert_allclose(y, reference(model, images=x)[0], atol=1e-5)


def test_other_threads_run_during_a_run():
    """Only another Python thread can end this loop."""
    engine = Build("""(float[1] x) => (float[1] y) <bool always = {1}> {
        y = Loop("", always, x) <body = step (int64 i, bool go, float[1] a) => (bool again, float[1] b) {
            again = Identity(go)
            b = Sin(a) }> }""").engine()
    context, x, y = engine.create_execution_context(), random(1), random(1)
    runner = threading.Thread(target=context.execute_v2, args=([x.ctypes.data, y.ctypes.data],))
    runner.start()
    runner.join(0.05)
    assert runner.is_alive()
    while runner.is_alive():
        context.cancel()
        runner.join(0.01)


class TestCallbacks:
    def test_a_monitor_follows_a_build_and_can_cancel_it(self):
        class Monitor(trt.IProgressMonitor):
            def __init__(self):
                super().__init__()
                self.events = []

            def phase_start(self, phase_name, parent_phase, num_steps):
                self.events.append("start")

            def step_complete(self, phase_name, step):
                return False

            def phase_finish(self, phase_name):
                self.events.append("finish")

        build = scale_build()
        build.config.progress_monitor = Monitor()
        assert build.plan() is None
        assert build.config.progress_monitor.events == ["start", "finish"]

    def test_an_exception_cancels_the_build_and_reaches_its_caller(self):
        class Impatient(trt.IProgressMonitor):
            def phase_start(self, phase_name, parent_phase, num_steps):
                raise KeyboardInterrupt

        build = scale_build()
        build.config.progress_monitor = Impatient()
        with pytest.raises(KeyboardInterrupt):
            build.plan()
        assert "cancel" in build.logger.errors[0]
        build.config.progress_monitor = None
        assert build.plan()

    def test_an_exception_with_no_caller_to_reach_is_reported(self, monkeypatch):
        seen = []
        monkeypatch.setattr("sys.unraisablehook", lambda failure: seen.append(str(failure.exc_value)))
        assert trt.Builder(trt.ILogger()).create_network(1 << 9) is None
        assert seen == ["ILogger must define log"]

    def test_an_output_allocator_and_a_profiler(self):
        class Allocator(trt.IOutputAllocator):
            def reallocate_output(self, tensor_name, memory, size, alignment):
                self.memory = np.empty(size, np.uint8)
                return self.result or self.memory.ctypes.data

            def notify_shape(self, tensor_name, shape):
                self.shape = shape

        class Profiler(trt.IProfiler):
            def report_layer_time(self, layer_name, ms):
                times.append(ms)

        context, allocator, x, times = scale_build().engine().create_execution_context(), Allocator(), random(2, 3), []
        context.set_input_shape("x", x.shape)
        context.set_tensor_address("x", x.ctypes.data)
        context.set_output_allocator("y", allocator)
        allocator.result = "no address"
        with pytest.raises(TypeError, match="reallocate_output_async returned"):
            context.execute_async_v3(0)
        allocator.result, context.profiler = None, Profiler()
        assert context.execute_async_v3(stream_handle=0)
        assert_array_equal(allocator.memory.view(np.float32).reshape(allocator.shape), x * W)
        assert len(times) == 1

    def test_a_gpu_allocator_gets_back_all_that_it_gave(self):
        libc = ctypes.CDLL(None)
        libc.aligned_alloc.restype = ctypes.c_void_p
        given = set()

        class Allocator(trt.IGpuAllocator):
            def allocate(self, size, alignment, flags):
                given.add(address := libc.aligned_alloc(alignment, size))
                return address

            def deallocate(self, memory):
                given.remove(memory)
                libc.free(ctypes.c_void_p(memory))
                return True

        runtime = trt.Runtime(Notes())
        runtime.gpu_allocator = Allocator()
        context = runtime.deserialize_cuda_engine(Build(detector("1, 3, 16, 16")).plan()).create_execution_context()
        del runtime
        assert given
        del context
        assert not given

    def test_an_error_recorder(self):
        class Recorder(trt.IErrorRecorder):
            def report_error(self, val, desc):
                recorded.append(desc)

        runtime, recorded = trt.Runtime(Notes()), []
        runtime.error_recorder = Recorder()
        assert runtime.deserialize_cuda_engine(b"not an engine") is None
        assert len(recorded) == 1

    def test_a_calibrator_that_raises_leaves_no_cache(self):
        x = random(1, 3, 16, 16)

        class Broken(trt.IInt8EntropyCalibrator2):
            batches = iter([[x.ctypes.data]])

            def get_batch(self, names):
                return next(self.batches, None) or 1 / 0

            def write_calibration_cache(self, cache):
                written.append(cache)

        build, written = Build(detector("1, 3, 16, 16")), []
        build.config.set_flag(trt.BuilderFlag.INT8)
        build.config.int8_calibrator = Broken()
        with pytest.raises(ZeroDivisionError):
            build.plan()
        assert not written


def test_the_interpreter_ends_cleanly_with_objects_alive(python):
    program = f"""
import stoker as trt
builder = trt.Builder(trt.Logger())
network, config = builder.create_network(), builder.create_builder_config()
trt.OnnxParser(network, builder.logger).parse({model_of(SCALE.replace("batch", "1")).SerializeToString()})
context = builder.build_engine_with_config(network, config).create_execution_context()
context.profiler = profiler = trt.Profiler()
profiler.cycle = context
"""
    assert python("-c", program) == ""
