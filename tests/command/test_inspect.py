"""stoker inspect and stoker doctor."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest


@pytest.fixture
def model(tmp_path):
    parsed = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21], producer_name: "maker", producer_version: "2",'
        ' metadata_props: ["names": "cat,dog"]> '
        "net (float[batch, 64] x) => (float[batch, 32] y) { [mix] m = MatMul(x, w) [clip] y = Relu(m) }"
    )
    parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((64, 32), np.float32), "w"))
    onnx.save(parsed, tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


PROFILE = ("--minShapes=x:1x64", "--optShapes=x:4x64", "--maxShapes=x:8x64")


def words_of(printed):
    return [line.split() for line in printed.splitlines()]


def test_a_model_is_described(cpu_stoker, model):
    found = json.loads(cpu_stoker.call("inspect", model, "--json"))
    assert found["inputs"] == [{"name": "x", "type": "FP32", "shape": ["batch", 64]}]
    assert found["outputs"] == [{"name": "y", "type": "FP32", "shape": [None, 32]}]
    assert found["weights"] == {"bytes": 64 * 32 * 4, "elements": {"FP32": 64 * 32}}
    assert (found["producer"], found["opsets"]) == ("maker 2", {"ai.onnx": 21})
    assert found["operators"] == {"MatMul": 1, "Relu": 1}
    assert ["names", "cat,dog"] in words_of(cpu_stoker.call("inspect", model))


def test_an_engine_is_described(cpu_stoker, model):
    engine = cpu_stoker.build(model, *PROFILE, "--metadata=title:a\x1b[2Jb", "--builderOptimizationLevel=1")
    found = json.loads(cpu_stoker.call("inspect", engine, "--json"))
    assert found["outputs"] == [{"name": "y", "type": "FP32", "shape": ["batch", 32]}]
    assert found["profiles"][0]["shapes"] == {"x": [[1, 64], [4, 64], [8, 64]]}
    assert (found["target"], found["options"]["optimization_level"]) == ("cpu", 1)
    [kernel] = found["kernels"]
    assert kernel["nodes"] == [{"name": "mix", "op": "MatMul"}, {"name": "clip", "op": "Relu"}]
    assert (kernel["reads"], kernel["writes"]) == (["x"], ["y"])
    lines = words_of(cpu_stoker.call("inspect", engine))
    assert ["x", "1x64", "4x64", "8x64"] in lines
    assert ["title", r"a\x1b[2Jb"] in lines


def test_multiples_are_shown(cpu_stoker, model):
    engine = cpu_stoker.build(model, "--minShapes=x:2x64", "--maxShapes=x:8x64", "--multipleOf=batch:2")
    lines = words_of(cpu_stoker.call("inspect", engine))
    assert ["multiples", "batch:", "2"] in lines
    assert ["y", "FP32", "[batch,", "32]"] in lines


SWALLOWED = """net (float[1, 32, 64] x, float[1, 32, 32] mask) => (float[1, 32, 64] y) <float scale = {0.125}> {
    [q] q = MatMul(x, wq)  [q_gate] qg = Sigmoid(q)  [q_silu] qs = Mul(q, qg)
    [k] k = MatMul(x, wk)  [k_gate] kg = Sigmoid(k)  [k_silu] ks = Mul(k, kg)
    kt = Transpose<perm = [0, 2, 1]>(ks)
    [dots] d = MatMul(qs, kt)  [scaled] s = Mul(d, scale)  [masked] m = Add(s, mask)
    [odds] p = Softmax(m)  [mix] y = MatMul(p, x) }"""


def test_a_kernel_lists_the_nodes_that_its_patterns_swallowed(cpu_stoker):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> ' + SWALLOWED)
    for seed, name in enumerate(("wq", "wk")):
        weights = np.random.default_rng(seed).random((64, 64), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    kernels = json.loads(cpu_stoker.call("inspect", cpu_stoker.build(model), "--json"))["kernels"]
    names = [[node["name"] for node in kernel["nodes"]] for kernel in kernels]
    assert ["q", "q_gate", "q_silu", "k", "k_gate", "k_silu"] in names
    assert ["dots", "scaled", "masked", "odds", "mix"] in names


def test_long_metadata_is_abridged_but_for_json(cpu_stoker, model):
    engine = cpu_stoker.build(model, *PROFILE, "--metadata=words:" + "é" * 5000)
    assert ["words", "é" * 100 + "...", "(10000", "bytes)"] in words_of(cpu_stoker.call("inspect", engine))
    assert json.loads(cpu_stoker.call("inspect", engine, "--json"))["metadata"] == {"words": "é" * 5000}


def test_a_gpus_engine_is_described_without_one(compiler, model, monkeypatch):
    engine = compiler.new_file(".engine")
    flags = ("--target=sm_86", "--fp16", "--shapes=x:4x64", "--skipInference", "--dumpLayerInfo")
    built = compiler.call(f"--onnx={model}", f"--saveEngine={engine}", *flags)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    found = json.loads(compiler.call("inspect", engine, "--json"))
    assert found["target"] == "sm_86"
    assert found["weights"]["bytes"] == 64 * 32 * 2
    assert found["kernels"][-1]["precision"] == "FP16"
    assert f"TacticName: {found['kernels'][-1]['tactic']}," in built


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.engine", b"", "empty"),
        ("a.engine", b"ftrt" + bytes(99), "TensorRT engine"),
        ("a.engine", b"\x89STOKER\n", "truncated"),
        ("a.onnx", b"<html>", "not an ONNX model"),
        ("a.bin", b"\x08\x07\x3a\x7f", "truncated"),
    ],
)
def test_what_cannot_be_described_is_named(cpu_stoker, tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(cpu_stoker.Refused, match=complaint):
        cpu_stoker.call("inspect", tmp_path / name)


@pytest.mark.parametrize("words", [["inspect"], ["inspect", "a", "b"], ["inspect", "a", "--jsn"], ["doctor", "a"]])
def test_wrong_words_get_the_usage(cpu_stoker, words):
    with pytest.raises(cpu_stoker.Refused, match=f"usage: stoker {words[0]}"):
        cpu_stoker.call(*words)


def doctor(command, **environment):
    done = subprocess.run([command, "doctor", "--json"], env=os.environ | environment, capture_output=True, check=False)
    return done.returncode, {finding["name"]: finding for finding in json.loads(done.stdout)["findings"]}


def test_the_doctor_tries_the_default_device(command_path, machine_has_gpu):
    status, findings = doctor(command_path, STOKER_DEVICE="")
    assert status == 0
    assert findings["Driver"]["works"] == machine_has_gpu
    assert ("runs on GPU" if machine_has_gpu else "runs on CPU") in findings["Trial"]["detail"]
    assert all(finding["remedy"] for finding in findings.values() if not finding["works"])


def test_the_doctor_fails_where_no_engine_runs(command_path):
    status, findings = doctor(command_path, STOKER_DEVICE="99")
    assert status == 1
    assert "cannot use" in findings["Trial"]["detail"]


def test_the_doctor_finds_a_cache_that_cannot_be_written(compiler, command_path, model):
    _, findings = doctor(command_path, STOKER_CACHE_DIR=str(model))
    assert findings["NVRTC"]["works"]
    assert not findings["Kernel cache"]["works"]
    assert "STOKER_CACHE_DIR" in findings["Kernel cache"]["remedy"]
