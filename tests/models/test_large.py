"""Sizes beyond 32 bits. These need gigabytes of memory."""

import re
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from conftest import RUN_ONCE

pytestmark = pytest.mark.slow

ROWS, COLUMNS = 50_000, 45_056
UNTUNED = "--builderOptimizationLevel=0"
assert ROWS * COLUMNS > 2**31


def model(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)


def test_an_input_of_more_than_2_to_the_31_elements(gpu_stoker):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (ROWS, 1), np.uint8) ^ rng.integers(0, 256, COLUMNS, np.uint8)
    places = rng.integers(2**31 - 500, x.size, 1000)
    graph = model(f"""g (uint8[{ROWS}, {COLUMNS}] x, int64[1000] places) => (rows, columns, picked) {{
        zero = Constant<value_ints = [0]>()
        one = Constant<value_ints = [1]>()
        all = Constant<value_ints = [-1]>()
        wide = Cast<to = 6>(x)
        rows = ReduceSum<keepdims = 0>(wide, one)
        columns = ReduceSum<keepdims = 0>(wide, zero)
        flat = Reshape(x, all)
        picked = Gather(flat, places)
    }}""")
    got = gpu_stoker.run(graph, {"x": x, "places": places}, UNTUNED)
    want = {"rows": x.sum(1, np.int32), "columns": x.sum(0, np.int32), "picked": x.ravel()[places]}
    gpu_stoker.assert_same(got, want, rtol=0, atol=0)


def test_products_of_more_than_2_to_the_31_elements(gpu_stoker):
    """The first product writes the large tensor, and the second reads it. Small integers keep both exact."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-1, 2, shape).astype(np.float16) for shape in [(ROWS, 16), (16, COLUMNS)])
    c = (rng.integers(-1, 2, (COLUMNS, 16)) * (rng.random((COLUMNS, 16)) < 0.002)).astype(np.float16)
    graph = model(f"""g (float16[{ROWS}, 16] a, float16[16, {COLUMNS}] b, float16[{COLUMNS}, 16] c, int64[1] last)
        => (y, last_row) {{
        large = MatMul(a, b)
        y = MatMul(large, c)
        last_row = Gather(large, last)
    }}""")
    got = gpu_stoker.run(graph, {"a": a, "b": b, "c": c, "last": np.array([ROWS - 1])}, UNTUNED)
    a, b, c = (each.astype(np.float32) for each in (a, b, c))
    want = {"y": (a @ (b @ c)).astype(np.float16), "last_row": (a[-1:] @ b).astype(np.float16)}
    gpu_stoker.assert_same(got, want, rtol=0, atol=0)


def peak_anonymous_bytes(*words):
    """Of a command that must succeed. Files that are mapped do not count, as the system can drop their pages."""
    peak = 0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))))
            time.sleep(0.002)
    assert process.returncode == 0
    return peak


def save_with_external_data(folder, layers, width, x):
    """A chain of products, each with a weight of its own. Returns the model's path, and what it makes of x."""
    rng = np.random.default_rng(0)
    base = rng.standard_normal((width, width), np.float32) * np.float32(width**-0.5)
    chain = " ".join(f"p{k} = MatMul(x{k}, w{k})  x{k + 1} = Tanh(p{k})" for k in range(layers))
    graph = model(f"g (float[1, {width}] x0) => (x{layers}) {{ {chain} }}")
    with (folder / "weights").open("wb") as data:
        for k in range(layers):
            weight = graph.graph.initializer.add(name=f"w{k}", dims=base.shape, data_type=onnx.TensorProto.FLOAT)
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": data.tell(), "length": base.nbytes}.items():
                weight.external_data.add(key=key, value=str(value))
            values = np.roll(base, k, 0)
            values.tofile(data)
            x = np.tanh(x @ values)
    onnx.save(graph, folder / "model.onnx")
    return folder / "model.onnx", x


def test_a_model_over_2_gb_takes_little_more_memory_than_its_size(stoker, command_path):
    x = np.random.default_rng(1).standard_normal((1, 4096), np.float32)
    path, want = save_with_external_data(stoker.folder, 33, 4096, x)
    size = (stoker.folder / "weights").stat().st_size
    assert size > 2**31
    engine, inputs, outputs = map(stoker.new_file, (".engine", ".npy", ".npz"))
    np.save(inputs, x)
    flags = f"--device={stoker.device}", f"--loadInputs=x0:{inputs}", f"--saveOutputs={outputs}", *RUN_ONCE
    for source in [(f"--onnx={path}", f"--saveEngine={engine}", "--noTF32"), (f"--loadEngine={engine}",)]:
        peak = peak_anonymous_bytes(command_path, *source, *flags)
        print(f"{source[0].split('=')[0]} on device {stoker.device}: {peak / size:.2f} times the model's size")
        assert peak < 1.5 * size
        np.testing.assert_allclose(np.load(outputs)["x33"], want, rtol=1e-3, atol=1e-4)
        outputs.unlink()
