"""Fixtures that run models through the stoker command. STOKER names the command if it is not build/bin/stoker."""

import functools
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from batch import Batch

COMMAND = Path(os.environ.get("STOKER", Path(__file__).parents[1] / "build/bin/stoker"))
RUN_ONCE = ("--iterations=1", "--warmUp=0", "--duration=0")


class Refused(Exception):
    """The command ended with an error message. A crash is never this."""


def call_alone(words):
    done = subprocess.run([COMMAND, *map(str, words)], capture_output=True, errors="replace", timeout=900, check=False)
    return done.returncode, done.stdout + done.stderr


class Stoker:
    """The command, on one device. A model is a path or a ModelProto, and tensors are dicts of arrays."""

    Refused = Refused

    def __init__(self, device, folder, batch=None):
        self.device = device
        self.folder = folder
        self.batch = batch
        self.numbers = itertools.count()

    def call(self, *words):
        """Runs the command with exactly these words, and returns what it printed."""
        status, printed = self.batch.call(*words) if self.batch else call_alone(words)
        assert status >= 0, f"killed by signal {-status}:\n{printed}"
        if status != 0:
            raise Refused(printed)
        return printed

    def build(self, model, *flags):
        """Returns the path of an engine."""
        engine = self.new_file(".engine")
        self.call(self.source(model), f"--device={self.device}", f"--saveEngine={engine}", "--skipInference", *flags)
        return engine

    def run(self, model, inputs, *flags):
        """Runs a model or an engine once, and returns its outputs in order."""
        files = {name: self.new_file(".npy") for name in inputs}
        for name, path in files.items():
            np.save(path, inputs[name])
        if files:
            flags += ("--loadInputs=" + ",".join(f"'{name}':{path}" for name, path in files.items()),)
        outputs = self.new_file(".npz")
        self.call(self.source(model), f"--device={self.device}", f"--saveOutputs={outputs}", *RUN_ONCE, *flags)
        with np.load(outputs) as saved:
            return dict(saved)

    def check(self, model, inputs, *flags, engine=None, rtol=1e-4, atol=1e-5):
        """Asserts that the model, or an engine built from it, gives ONNX Runtime's outputs."""
        got = self.run(engine, inputs) if engine else self.run(model, inputs, "--noTF32", *flags)
        self.assert_same(got, self.reference(model, inputs), rtol=rtol, atol=atol)

    @staticmethod
    def reference(model, inputs):
        """ONNX Runtime's outputs."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
        session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))

    @staticmethod
    def assert_same(got, want, *, rtol, atol):
        """Names, order, types and shapes must match; reals within the tolerance, and all else exactly."""
        assert list(got) == list(want)
        for name, expected in want.items():
            assert (name, got[name].dtype, got[name].shape) == (name, expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(got[name], expected, rtol=rtol, atol=atol, err_msg=name)
            else:
                np.testing.assert_array_equal(got[name], expected, err_msg=name)

    def source(self, model):
        if not isinstance(model, onnx.ModelProto):
            return f"--loadEngine={model}" if Path(model).suffix == ".engine" else f"--onnx={model}"
        path = self.new_file(".onnx")
        onnx.save(model, path)
        return f"--onnx={path}"

    def new_file(self, suffix):
        return self.folder / f"{next(self.numbers)}{suffix}"


@functools.cache
def has_gpu():
    lister = shutil.which("nvidia-smi")
    return bool(lister) and b"GPU 0" in subprocess.run([lister, "-L"], capture_output=True, check=False).stdout


@pytest.fixture
def machine_has_gpu():
    return has_gpu()


@pytest.fixture
def command_path():
    return COMMAND


def stoker_on(device, folder):
    assert COMMAND.exists(), f"{COMMAND} is not built; run make, or set STOKER"
    if device != "cpu" and not has_gpu():
        pytest.skip("there is no GPU")
    folder.mkdir()
    yield Stoker(device, folder)
    shutil.rmtree(folder)  # engines are large


@pytest.fixture(params=["cpu", "0"], ids=["cpu", "gpu"])
def stoker(request, tmp_path):
    """Runs the test on each device."""
    yield from stoker_on(request.param, tmp_path / "stoker")


@pytest.fixture(scope="module")
def batch():
    shared = Batch(COMMAND)
    yield shared
    shared.close()


@pytest.fixture
def batched_stoker(stoker, batch):
    """As `stoker`, but the module's builds and runs share a process."""
    stoker.batch = batch
    return stoker


@pytest.fixture
def cpu_stoker(tmp_path):
    yield from stoker_on("cpu", tmp_path / "stoker")


@pytest.fixture
def gpu_stoker(tmp_path):
    yield from stoker_on("0", tmp_path / "stoker")


@pytest.fixture
def compiler(cpu_stoker):
    """The command, for tests that build with --target. They need NVRTC, but no GPU."""
    model = onnx.parser.parse_model('<opset_import: ["": 21]> g (float[4] x) => (float[4] y) { y = Exp(x) }')
    try:
        cpu_stoker.call(cpu_stoker.source(model), "--target=sm_75", "--skipInference")
    except Refused as refusal:
        if "cannot load libnvrtc" not in str(refusal):
            raise
        pytest.skip("NVRTC is not installed")
    return cpu_stoker
