"""Whole programs: the examples, and Polygraphy as it is published."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toy_models import NON_ZERO, detector, random, reference, save

import stoker

EXAMPLES = Path(__file__).parents[2] / "examples/python"


def test_three_lines(python, device):
    assert "The digit is 7" in python(EXAMPLES / "three_lines.py")


def test_a_model_is_built_at_another_size(tmp_path, python, device):
    model = detector("1, 3, 64, 64")
    for dimension, extent in zip(model.graph.output[0].type.tensor_type.shape.dim, (1, 4, 8, 8), strict=True):
        dimension.dim_value = extent
    printed = python(EXAMPLES / "resize_and_build.py", save(tmp_path, model), "large.engine")
    assert "images (1, 3, 1152, 1152) DataType.FLOAT\nscores (1, 4, 144, 144) DataType.FLOAT" in printed
    x = random(1, 3, 1152, 1152)
    assert_allclose(stoker.load(tmp_path / "large.engine")(x)["scores"], reference(detector(), images=x)[0], atol=2e-3)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 2e-3), ("int8", 3e-2)])
def test_a_toolkit_exports_and_predicts(tmp_path, python, device, precision, tolerance):
    x = random(2, 3, 64, 64)
    np.save(tmp_path / "x.npy", x)
    printed = python(EXAMPLES / "export_and_predict.py", save(tmp_path, detector()), "out.engine", "x.npy", precision)
    assert_allclose(np.load(tmp_path / "out.npz")["scores"], reference(detector(), images=x)[0], atol=tolerance)
    assert (tmp_path / "out.cache").exists() == ("Sigmoid_3 stays in FP32" in printed) == (precision == "int8")


@pytest.fixture(scope="module")
def host_cudart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cudart")
    source = Path(__file__).with_name("host_cudart.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcudart.so"], check=True)
    return folder


@pytest.fixture
def polygraphy(python, device, monkeypatch, host_cudart):
    if device == "cpu":
        monkeypatch.setenv("LD_LIBRARY_PATH", str(host_cudart), prepend=os.pathsep)
    program = "import sys, polygraphy.tools; sys.exit(polygraphy.tools.main())"
    return lambda *words: python("-m", "stoker.alias", "run", sys.executable, "-c", program, *words)


SHAPES = [f"--trt-{bound}-shapes=images:[{n},3,{32 * n},32]" for n, bound in enumerate(["min", "opt", "max"], 1)]


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        pytest.param(detector("1, 3, 32, 32"), [], id="static"),
        pytest.param(detector(), [*SHAPES, "--input-shapes=images:[3,3,48,32]"], id="dynamic"),
        pytest.param(NON_ZERO, ["--val-range=[-1,1]"], id="non_zero"),
        pytest.param(detector("1, 3, 32, 32"), ["--fp16", "--atol=2e-3"], id="fp16"),
    ],
)
def test_polygraphy_finds_onnx_runtimes_results(tmp_path, polygraphy, model, flags):
    printed = polygraphy("run", save(tmp_path, model), "--trt", "--onnxrt", *flags)
    assert "Pass Rate: 100" in printed
    assert "[E]" not in printed


def test_polygraphy_converts_and_inspects(tmp_path, polygraphy):
    polygraphy("convert", save(tmp_path, detector()), "--convert-to=trt", "-o", "model.engine", *SHAPES)
    printed = polygraphy("inspect", "model", "model.engine", "--show", "layers", "attrs")
    assert "min=(1, 3, 32, 32), opt=(2, 3, 64, 32), max=(3, 3, 96, 32)" in printed
    assert "Conv_2" in printed
    printed = polygraphy("inspect", "model", "model.onnx", "--display-as=trt", "--show", "layers", "attrs")
    assert "stride_nd = (4, 4)" in printed


class TestAlias:
    @pytest.fixture
    def there(self, tmp_path, python, monkeypatch):
        """An empty environment that can see Stoker and NumPy."""
        venv.create(tmp_path / "env", symlinks=True)
        monkeypatch.setenv("PYTHONPATH", f"{Path(stoker.__file__).parents[1]}:{Path(np.__file__).parents[1]}")
        monkeypatch.setenv("PATH", f"{tmp_path / 'env/bin'}:/bin")
        return lambda *words, status=0: python(*words, status=status, interpreter=tmp_path / "env/bin/python")

    VERSION = ("-c", "import tensorrt; print(tensorrt.__version__)")

    def test_it_is_there_only_between_install_and_remove(self, tmp_path, there):
        assert "No module named" in there(*self.VERSION, status=1)
        for _ in range(2):
            there("-m", "stoker.alias", "install")
        assert there(*self.VERSION).startswith("10.")
        command = ["trtexec", f"--onnx={save(tmp_path, detector('1, 3, 16, 16'))}", "--skipInference"]
        assert "&&&& PASSED" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
        there("-m", "stoker.alias", "remove")
        assert "No module named" in there(*self.VERSION, status=1)
        assert not (tmp_path / "env/bin/trtexec").exists()

    def test_a_real_tensorrt_is_hidden_only_when_asked(self, tmp_path, there):
        there("-m", "stoker.alias", "install")
        [site] = tmp_path.glob("env/lib/*/site-packages")
        (site / "tensorrt.py").write_text("__version__ = 'real'")
        assert there(*self.VERSION) == "real\n"
        assert "installed already" in there("-m", "stoker.alias", "install", status=1)
        assert there("-m", "stoker.alias", "run", "python", *self.VERSION).startswith("10.")

    def test_a_real_trtexec_is_left_alone(self, tmp_path, there):
        (tmp_path / "env/bin/trtexec").write_text("real")
        assert "a trtexec already" in there("-m", "stoker.alias", "install", status=1)
        assert there("-m", "stoker.alias", "remove") == ""
        assert (tmp_path / "env/bin/trtexec").read_text() == "real"
