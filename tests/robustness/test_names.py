"""Names in a model and paths on the command line are text, whatever they hold."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

MARK = "zqzq"
AWKWARD = [f'{MARK}"\\\n#error */ <b>{{}} %s', f"../../{MARK}", f"/{MARK}/a:0,b", f"{MARK} é模"]
X = np.arange(8, dtype=np.float32).reshape(2, 4)
ONCE = ("--iterations=1", "--warmUp=0", "--duration=0")


def named(name):
    """y = 2 x, where the name is in the input, a dimension, the weights, the node, the output and the graph."""
    x, y = (helper.make_tensor_value_info(name + end, TensorProto.FLOAT, [name, 4]) for end in ("", "y"))
    weights = numpy_helper.from_array(2 * np.eye(4, dtype=np.float32), name + "w")
    node = helper.make_node("MatMul", [x.name, weights.name], [y.name], name=name)
    graph = helper.make_graph([node], name, [x], [y], [weights])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_comes_back_from_every_file(cpu_stoker, tmp_path, name):
    files = {flag: tmp_path / f"{flag}.json" for flag in ("exportOutput", "exportLayerInfo", "exportProfile")}
    flags = [f"--{flag}={path}" for flag, path in files.items()]
    outputs = cpu_stoker.run(named(name), {name: X}, "--profilingVerbosity=detailed", *flags)
    assert list(outputs) == [name + "y"]
    np.testing.assert_array_equal(outputs[name + "y"], 2 * X)
    read = {flag: json.loads(path.read_bytes()) for flag, path in files.items()}
    assert read["exportOutput"][0]["name"] == name + "y"
    assert read["exportLayerInfo"]["Layers"][0]["Name"] == name
    assert read["exportProfile"][-1]["name"] == name


def test_a_name_that_is_not_utf_8_leaves_json_valid(cpu_stoker, tmp_path):
    (tmp_path / "m.onnx").write_bytes(named(MARK).SerializeToString().replace(MARK.encode(), b"zq\xff\xfe"))
    cpu_stoker.run(tmp_path / "m.onnx", {}, f"--exportOutput={tmp_path}/y.json")
    assert json.loads((tmp_path / "y.json").read_bytes())[0]["name"] == "zq\ufffd\ufffdy"


def test_no_name_reaches_a_kernel_or_a_path(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_DUMP_KERNELS", str(tmp_path / "sources"))
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    compiler.call(compiler.source(named(AWKWARD[0])), "--target=sm_90", "--shapes=*:2x4", "--skipInference")
    sources = list((tmp_path / "sources").iterdir())
    assert sources
    assert not any(MARK in source.read_text() for source in sources)
    assert not list(tmp_path.rglob(f"*{MARK}*"))


@pytest.mark.parametrize("folder_name", ["mes modèles (copie)", "模型", "run 12:30", "a, b"])
def test_a_path_as_people_name_them(cpu_stoker, tmp_path, folder_name):
    folder = tmp_path / folder_name
    folder.mkdir()
    onnx.save(named("x"), folder / "m.onnx", save_as_external_data=True, location="poids é.bin", size_threshold=0)
    np.save(folder / "x.npy", X)
    engine = f"--saveEngine={folder}/m.engine"
    cpu_stoker.call(f"--onnx={folder}/m.onnx", "--device=cpu", "--shapes=x:2x4", engine, "--skipInference")
    inputs = f"--loadInputs='x':'{folder}/x.npy'"
    cpu_stoker.call(f"--loadEngine={folder}/m.engine", inputs, f"--saveOutputs={folder}/y.npz", *ONCE)
    np.testing.assert_array_equal(np.load(folder / "y.npz")["xy"], 2 * X)
