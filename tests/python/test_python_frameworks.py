"""Stoker in one process with PyTorch, CuPy, onnx and ONNX Runtime. What needs a framework is skipped without it."""

import importlib.util
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from toy_models import NON_ZERO, SCALE, W, detector, random, save, scale_build

import stoker

BATCH = {"batch": (1, 2, 4)}

# Each does some work at once, so that the libraries that it opens late are loaded in this order too.
USES = {
    "stoker": "import stoker; ours = stoker.load('model.onnx', tf32=False, optimization_level=4)(x)['scores']",
    "onnxruntime": "import onnx, onnxruntime; onnx.checker.check_model('model.onnx');"
    "[theirs] = onnxruntime.InferenceSession('model.onnx').run(None, {'images': x})",
    "torch": "import torch; t = torch.ones(1, 8, 8, 8, device='cuda' if torch.cuda.is_available() else 'cpu');"
    "assert (torch.nn.functional.conv2d(t, t).item(), (t @ t).max().item()) == (512, 8)",
}


@pytest.mark.parametrize("order", list(itertools.permutations(filter(importlib.util.find_spec, USES))), ids="-".join)
def test_any_order_of_imports(tmp_path, python, device, order):
    save(tmp_path, detector("1, 3, 32, 32"))
    first = "import numpy as np; x = np.linspace(-1, 1, 3072, dtype='f4').reshape(1, 3, 32, 32)"
    python("-c", "\n".join([first, *map(USES.get, order), "np.testing.assert_allclose(ours, theirs, atol=1e-5)"]))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")


def test_tensors_on_the_host_give_tensors_on_the_host(tmp_path, device, torch):
    model = stoker.load(save(tmp_path, SCALE), dims=BATCH)
    for x in (torch.randn(2, 3), torch.randn(3, 4).T, torch.nn.Parameter(torch.randn(1, 3))):
        assert torch.equal(model(x)["y"], x * torch.from_numpy(W))
    with pytest.raises(TypeError, match=r"must be float32, but it is torch\.float16"):
        model(torch.zeros(1, 3).half())
    x = torch.randn(2, 3)
    assert torch.equal(stoker.load(save(tmp_path, NON_ZERO))(x)["y"], (x > 0).nonzero().T)


def test_tensors_on_the_gpu(tmp_path, gpu, torch):
    model, w = stoker.load(save(tmp_path, SCALE), dims=BATCH), torch.from_numpy(W).cuda()
    rows = torch.randn(4, 3, device="cuda")
    for x in (rows, rows[1:], rows[:3].T):
        assert torch.equal(model(x)["y"], x * w)
    model(rows)
    assert model._idle[0]._context.get_tensor_address("x") == rows.data_ptr()
    assert torch.equal(stoker.load(save(tmp_path, NON_ZERO))(rows[:2])["y"], (rows[:2] > 0).nonzero().T)
    with pytest.raises(ValueError, match="'x' is on GPU 0, but the model is on"):
        stoker.load(save(tmp_path, SCALE), dims=BATCH, device="cpu")(rows)


def test_host_values_may_go_with_gpu_tensors(tmp_path, gpu, torch):
    graph = "(float[1] x, float k, int64[1] size) => (float[n] y) { s = Mul(x, k) y = Expand(s, size) }"
    model = stoker.load(save(tmp_path, graph), values={"size": ([1], [2], [4])})
    for size in ([3], torch.tensor([3], device="cuda")):
        assert torch.equal(model(torch.ones(1).cuda(), 2, size)["y"], torch.full([3], 2.0).cuda())


def test_a_run_follows_the_current_stream(tmp_path, gpu, torch):
    """A run on any other stream would read the input before it is filled."""
    model = stoker.load(save(tmp_path, SCALE), dims=BATCH)
    context = scale_build().engine().create_execution_context()
    context.set_input_shape("x", (2, 3))
    x, y = torch.zeros(2, 3, device="cuda"), torch.zeros(2, 3, device="cuda")
    torch.cuda.synchronize()
    for value, stream in enumerate([torch.cuda.Stream(), torch.cuda.Stream()] * 2, 1):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(50_000_000)
            x.fill_(value)
            ours = model(x)["y"]
            assert context.execute_async_v2([x.data_ptr(), y.data_ptr()], stream.cuda_stream)
            assert ours.tolist() == y.tolist() == [(W * value).tolist()] * 2


def test_a_run_inside_pytorchs_graph(tmp_path, gpu, torch):
    model, x = stoker.load(save(tmp_path, SCALE), dims=BATCH), torch.zeros(2, 3, device="cuda")
    model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)["y"]
    x.fill_(1)
    graph.replay()
    assert y.tolist() == [W.tolist()] * 2


def test_cupy_arrays_on_their_stream(tmp_path, cupy):
    model, host = stoker.load(save(tmp_path, SCALE), dims=BATCH), random(4, 3)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for part in (np.s_[:], np.s_[1:], np.s_[::2]):
            y = model(cupy.asarray(host)[part])["y"]
            assert_array_equal(y.get(), host[part] * W)
        assert model._idle[0]._busy_handle == stream.ptr
        found = stoker.load(save(tmp_path, NON_ZERO))(cupy.asarray(host[:2]))["y"]
        assert_array_equal(found.get(), np.nonzero(host[:2] > 0))
