"""What the command reads, writes and prints when all goes well."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from small_models import ONCE, copy_of, model

EXAMPLE = Path(__file__).parents[2] / "examples/digits"
DOUBLE = model("(float[n, 2] x) => (float[n, 2] y) { [double] y = Add(x, x) }")


def test_the_example_reads_a_seven(stoker, command_path):
    outputs = stoker.run(EXAMPLE / "digits.onnx", {"image": np.load(EXAMPLE / "seven.npy")})
    assert outputs["digit"].tolist() == [7]
    words = [command_path.with_name("read_digit"), EXAMPLE / "digits.onnx", EXAMPLE / "seven.txt"]
    printed = subprocess.check_output(words, text=True, env=os.environ | {"STOKER_DEVICE": str(stoker.device)})
    assert "This is a 7" in printed


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_each_type_passes_through_npy_and_npz(stoker, dtype):
    x = np.array([[0, 1, 100], [1, 0, 127]]).astype(dtype)
    stoker.assert_same(stoker.run(copy_of(x), {"x": x}), {"y": x}, rtol=0, atol=0)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3)])
def test_scalars_and_empty_tensors_keep_their_shapes(stoker, shape):
    x = np.full(shape, 3, np.float32)
    stoker.assert_same(stoker.run(copy_of(x), {"x": x}), {"y": x}, rtol=0, atol=0)


def test_an_input_that_is_also_an_output(stoker):
    x = np.array([1, -2], np.float32)
    outputs = stoker.run(model("(float[2] x) => (float[2] y, float[2] x) { y = Neg(x) }"), {"x": x})
    stoker.assert_same(outputs, {"y": -x, "x": x}, rtol=0, atol=0)


@pytest.mark.parametrize(
    "save",
    [
        lambda file, x: np.save(file, np.asfortranarray(x)),
        lambda file, x: np.save(file, x.astype(">f4")),
        lambda file, x: np.lib.format.write_array(file, x, version=(2, 0)),
        lambda file, x: file.write(x.tobytes()),
    ],
    ids=["fortran order", "big-endian", "format 2", "raw"],
)
def test_each_form_of_input_file_gives_the_same_values(cpu_stoker, tmp_path, save):
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    path = tmp_path / "an entrée.bin"
    with path.open("wb") as file:
        save(file, x)
    np.testing.assert_array_equal(cpu_stoker.run(copy_of(x), {}, f"--loadInputs=x:{path}")["y"], x)


@pytest.mark.parametrize("spelling", ["a/b:0:3x2", "'a/b:0':3x2", "a*:3x2", "*:1x2,a/b:0:3x2", "a/b:0:3x2, "])
def test_names_may_hold_colons_quotes_and_wildcards(cpu_stoker, spelling):
    graph = model("(float[n, 2] x) => (float[n, 2] y) { y = Neg(x) }")
    graph.graph.input[0].name = graph.graph.node[0].input[0] = "a/b:0"
    assert cpu_stoker.run(graph, {}, f"--shapes={spelling}")["y"].shape == (3, 2)


def test_a_saved_engine_runs_any_shape_of_its_profile(stoker):
    engine = stoker.build(DOUBLE, "--minShapes=x:1x2", "--optShapes=x:2x2", "--maxShapes=x:5x2")
    x = np.arange(10, dtype=np.float32).reshape(5, 2)
    np.testing.assert_array_equal(stoker.run(engine, {"x": x})["y"], 2 * x)
    assert stoker.run(engine, {}, "--shapes=x:1x2")["y"].shape == (1, 2)
    assert stoker.run(engine, {})["y"].shape == (2, 2)


def test_a_dynamic_extent_that_nothing_sets_is_one_with_a_warning(cpu_stoker):
    printed = cpu_stoker.call(cpu_stoker.source(DOUBLE), "--device=cpu", *ONCE)
    assert re.search(r"\[W\] Input 'x' is -1x2 .* built for 1x2", printed)


@pytest.mark.parametrize("size", ["0", "4096", "1.5G", "512MB", "64KiB", "100b"])
def test_a_workspace_size_may_have_a_unit(cpu_stoker, size):
    assert cpu_stoker.build(DOUBLE, f"--memPoolSize=workspace:{size}").exists()


def test_exported_outputs_are_exact_and_valid_json(cpu_stoker, tmp_path):
    graph = model("(float[4] x, int64 i, uint64[1] u) => (float[4] x, int64 i, uint64[1] u) {}")
    reals = np.array([np.nan, np.inf, -np.inf, 0.1], np.float32)
    inputs = {"x": reals, "i": np.array(1 - 2**63), "u": np.array([2**64 - 1], np.uint64)}
    cpu_stoker.run(graph, inputs, f"--exportOutput={tmp_path}/out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        {"name": "x", "dimensions": "4", "values": ["nan", "inf", "-inf", 0.1]},
        {"name": "i", "dimensions": "", "values": [1 - 2**63]},
        {"name": "u", "dimensions": "1", "values": [2**64 - 1]},
    ]


@pytest.mark.parametrize("flags", [[], ["--noDataTransfers", "--useCudaGraph"], ["--noCudaGraph"]])
def test_the_summary_agrees_with_the_exported_times(stoker, tmp_path, flags):
    x = np.ones((4, 2), np.float32)
    np.save(tmp_path / "x.npy", x)
    files = [f"--loadInputs=x:{tmp_path}/x.npy", f"--exportTimes={tmp_path}/t.json", f"--saveOutputs={tmp_path}/y.npz"]
    timing = ["--iterations=7", "--warmUp=1", "--duration=0"]
    printed = stoker.call(stoker.source(DOUBLE), f"--device={stoker.device}", *files, *timing, *flags)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], 2 * x)

    runs = json.loads((tmp_path / "t.json").read_text())
    assert len(runs) == 7
    for run in runs:
        assert run["latencyMs"] == pytest.approx(run["h2dMs"] + run["computeMs"] + run["d2hMs"])
        assert run["endComputeMs"] - run["startComputeMs"] == pytest.approx(run["computeMs"], abs=1e-6)
        assert "--noDataTransfers" not in flags or run["h2dMs"] == run["d2hMs"] == 0

    summary = printed.partition("=== Performance summary ===")[2]
    rows = dict(re.findall(r"^\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[I\] ([\w ]+): (.*)$", summary, re.MULTILINE))
    assert ", ".join(rows) == (
        "Throughput, Latency, Enqueue Time, H2D Latency, GPU Compute Time, D2H Latency, Total Host Walltime, "
        "Total GPU Compute Time"
    )
    times = np.array([run["computeMs"] for run in runs])
    figures = {name: float(value) for name, value in re.findall(r"(\S+) = (\S+) ms", rows["GPU Compute Time"])}
    expected = {"min": times.min(), "max": times.max(), "mean": times.mean(), "median": np.median(times)}
    expected |= {f"percentile({percent}%)": times.max() for percent in (90, 95, 99)}
    assert figures == pytest.approx(expected, rel=1e-4)
    assert "\n&&&& PASSED" in summary


def test_profiles_and_layer_information_use_the_models_names(stoker, tmp_path):
    exports = [f"--exportProfile={tmp_path}/profile.json", f"--exportLayerInfo={tmp_path}/layers.json"]
    words = [stoker.source(DOUBLE), f"--device={stoker.device}", "--dumpProfile", "--dumpLayerInfo", *exports, *ONCE]
    printed = stoker.call(*words, "--profilingVerbosity=detailed")
    assert "Name: double" in printed
    assert re.search(r"100\.0 +double\n", printed)
    count, step = json.loads((tmp_path / "profile.json").read_text())
    assert step["name"] == "double"
    assert step["timeMs"] == pytest.approx(count["count"] * step["averageMs"])
    layers = json.loads((tmp_path / "layers.json").read_text())
    assert [layer["Name"] for layer in layers["Layers"]] == ["double"]
    assert layers["Layers"][0]["Outputs"] == [
        {"Name": "y", "Location": "Device", "Dimensions": [1, 2], "Format/Datatype": "FP32"}
    ]
    assert layers["Bindings"] == ["x", "y"]


def test_only_a_terminal_gets_a_progress_bar(cpu_stoker, command_path):
    words = [cpu_stoker.source(DOUBLE), "--device=cpu", "--shapes=x:1x2", "--skipInference"]
    assert "[===" not in cpu_stoker.call(*words)
    screen, terminal = pty.openpty()
    subprocess.run([command_path, *words], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.write(terminal, b"\n")
    assert b"[" + 30 * b"=" + b"]" in os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)


def test_an_engine_may_be_saved_into_a_pipe(cpu_stoker, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen(["timeout", "60", "cat", pipe], stdout=subprocess.PIPE) as reader:
        cpu_stoker.call(cpu_stoker.source(DOUBLE), "--device=cpu", f"--saveEngine={pipe}", "--skipInference")
        (tmp_path / "piped.engine").write_bytes(reader.stdout.read())
    assert pipe.is_fifo()
    assert cpu_stoker.run(tmp_path / "piped.engine", {})["y"].shape == (1, 2)


def test_a_batch_goes_on_after_a_failure(command_path, tmp_path):
    model = tmp_path / "two words.onnx"
    text = '<opset_import: ["": 21]> g (float[4] x) => (float[4] y) { y = Exp(x) }'
    onnx.save(onnx.parser.parse_model(text), model)
    good = f'"--onnx={model}" --device=cpu --skipInference\r\n'
    for lines, verdicts in [(good, ["PASSED"]), (f"{good}\n--nonsense\n{good}", ["PASSED", "FAILED", "PASSED"])]:
        done = subprocess.run([command_path, "batch"], input=lines, capture_output=True, text=True, check=False)
        assert re.findall("&&&& (PASSED|FAILED)", done.stdout) == verdicts
        assert done.returncode == ("FAILED" in verdicts)
