"""Command lines as trtexec's users write them."""

import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from small_models import ONCE, model


def dense(size=64, gain=2):
    graph = model(f"(float[8, {size}] i0) => (float[8, {size}] y) {{ [project] p = MatMul(i0, w) y = Relu(p) }}")
    graph.graph.initializer.append(numpy_helper.from_array(gain * np.eye(size, dtype=np.float32), "w"))
    return graph


@pytest.fixture
def folder(tmp_path, monkeypatch):
    onnx.save(dense(), tmp_path / "m.onnx")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_recipes_of_tensorrt_8(stoker, folder):
    def trtexec(line):
        return stoker.call(f"--device={stoker.device}", *ONCE, *line.split())

    assert "Performance summary" not in trtexec("--onnx=m.onnx --saveEngine=m.engine --buildOnly")
    np.full((8, 64), 3, np.float32).tofile("id.bin")
    trtexec("--onnx=m.onnx --loadInputs='i0':id.bin --workspace=16000 --verbose --exportOutput=y.json")
    assert set(json.loads((folder / "y.json").read_text())[0]["values"]) == {6}

    printed = trtexec(
        "--onnx=m.onnx --saveEngine=m.engine --explicitBatch --fp16 --int8 --dumpProfile --profilingVerbosity=detailed "
        "--noDataTransfers --useCudaGraph --useSpinWait --separateProfileRun --dumpLayerInfo --exportLayerInfo=li.json"
    )
    assert "--explicitBatch changes nothing" in printed
    assert "=== Profile (" in printed
    last = json.loads((folder / "li.json").read_text())["Layers"][-1]
    assert {"Name", "LayerType", "Inputs", "Outputs", "TacticName", "TacticValue", "Origin"} <= set(last)
    assert last["Outputs"][0]["Dimensions"] == [8, 64]


def test_layers_are_bare_names_by_default(cpu_stoker, folder):
    cpu_stoker.build("m.onnx", "--exportLayerInfo=li.json")
    (layer,) = json.loads((folder / "li.json").read_text())["Layers"]
    assert layer.startswith("project")


def test_streams_share_the_timing_and_averages_are_printed(stoker, folder):
    flags = ["--streams=3", "--iterations=4", "--avgRuns=6", "--noSpinWait", "--includeDataTransfers"]
    printed = stoker.call(
        "--onnx=m.onnx", f"--device={stoker.device}", "--warmUp=0", "--duration=0", *flags, "--exportTimes=t.json"
    )
    times = [run["computeMs"] for run in json.loads((folder / "t.json").read_text())]
    averages = [float(mean) for mean in re.findall(r"Average on 6 runs - GPU latency: (\S+) ms", printed)]
    assert averages == pytest.approx(np.reshape(times, (2, 6)).mean(axis=1), rel=1e-4)


def test_inputs_and_outputs_take_the_types_that_are_asked_for(stoker):
    x = np.arange(512, dtype=np.float16).reshape(8, 64)
    got = stoker.run(dense(), {"i0": x}, "--inputIOFormats=fp16:chw", "--outputIOFormats=fp16:chw+hwc8")
    stoker.assert_same(got, {"y": 2 * x}, rtol=0, atol=0)


def test_metadata_comes_back(cpu_stoker):
    engine = cpu_stoker.build(dense(), "--metadata=labels:cat dog,stride:32")
    assert "Metadata labels: cat dog\n" in cpu_stoker.call(f"--loadEngine={engine}", "--skipInference")


def test_help_fits_a_screen_and_leads_to_the_rest(cpu_stoker):
    short = cpu_stoker.call("--help")
    assert len(short.splitlines()) <= 24
    assert "--helpAll" in short
    assert "--tacticSources" in cpu_stoker.call("--helpAll")


def test_a_timing_cache_saves_all_timing(gpu_stoker, folder):
    with pytest.raises(gpu_stoker.Refused, match="timing cache has no answer for MatMul"):
        gpu_stoker.build("m.onnx", "--timingCacheFile=c", "--errorOnTimingCacheMiss")
    first = gpu_stoker.build("m.onnx", "--timingCacheFile=c")
    second = gpu_stoker.build("m.onnx", "--timingCacheFile=c", "--errorOnTimingCacheMiss")
    assert first.read_bytes() == second.read_bytes()


def test_a_timing_cache_carries_the_kernels(compiler, folder, monkeypatch):
    def compiled(name, *flags):
        monkeypatch.setenv("STOKER_CACHE_DIR", str(folder / name))
        compiler.call("--onnx=m.onnx", "--target=sm_86", "--buildOnly", f"--saveEngine={name}.engine", *flags)
        return list((folder / name).rglob("kernels/*"))

    assert compiled("first", "--timingCacheFile=c")
    assert not compiled("second", "--timingCacheFile=c")
    assert (folder / "first.engine").read_bytes() == (folder / "second.engine").read_bytes()
    printed = compiler.call("--onnx=m.onnx", "--device=cpu", "--buildOnly", "--timingCacheFile=c")
    assert "timing cache is ignored: it is for sm_86" in printed
    assert not compiled("third", "--timingCacheFile=c")


def test_a_file_that_is_no_timing_cache_is_set_aside(cpu_stoker, folder):
    (folder / "c").write_text("notes")
    words = ["--onnx=m.onnx", "--device=cpu", "--buildOnly", "--timingCacheFile=c"]
    assert "timing cache is ignored" in cpu_stoker.call(*words)
    assert (folder / "c.old").read_text() == "notes"
    assert "timing cache" not in cpu_stoker.call(*words)


def test_recompiling_at_load_can_be_forbidden(compiler, folder):
    compiler.call("--onnx=m.onnx", "--target=sm_86", "--buildOnly", "--saveEngine=m.engine")
    load = ["--loadEngine=m.engine", "--skipInference", "--noRecompile"]
    compiler.call(*load, "--target=sm_86")
    with pytest.raises(compiler.Refused, match=r"built for another device \(sm_86\).*forbidden"):
        compiler.call(*load, "--target=sm_75")


def test_a_saved_engine_takes_another_models_weights(stoker, folder, command_path):
    onnx.save(dense(gain=3), "other.onnx")
    engine = stoker.build("m.onnx", "--refit", "--builderOptimizationLevel=0")
    stoker.build(engine, "--refitFromOnnx=other.onnx").rename("new.engine")
    x = np.ones((8, 64), np.float32)
    stoker.assert_same(stoker.run("new.engine", {"i0": x}), {"y": 3 * x}, rtol=0, atol=0)

    words = [command_path.with_name("refit"), "m.onnx", "other.onnx"]
    printed = subprocess.check_output(words, text=True, env=os.environ | {"STOKER_DEVICE": stoker.device})
    assert re.findall(r"results are (.*)\.", printed) == ["different", "the first ones"]


def test_a_program_that_uses_the_cuda_runtime(gpu_stoker, command_path):
    program = command_path.with_name("run_engine")
    if not program.exists():
        pytest.skip("no CUDA toolkit was found for the build")
    printed = subprocess.check_output([program, gpu_stoker.build(dense(), "--builderOptimizationLevel=0")], text=True)
    assert "i0: 8 64 0 0, Row major linear FP32 format (kLINEAR)" in printed
    assert "The three runs agree" in printed
