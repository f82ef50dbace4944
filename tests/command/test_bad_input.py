"""Each mistake gives one clear message and a non-zero exit."""

import io

import numpy as np
import pytest
from small_models import model

NEGATE = model("(float[1, 2] pixels) => (float[1, 2] y) { y = Neg(pixels) }")
DYNAMIC = model("(float[n, 2] pixels) => (float[n, 2] y) { y = Neg(pixels) }")


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def refuses(cpu_stoker):
    def check(words, *texts):
        with pytest.raises(cpu_stoker.Refused) as refusal:
            cpu_stoker.call("--device=cpu", *words)
        lines = str(refusal.value).splitlines()
        (error,) = [line for line in lines if "[E]" in line]
        for text in texts:
            assert text in error
        assert any(line.startswith("&&&& FAILED") for line in lines)

    return check


@pytest.mark.parametrize("flag", ["--onnx", "--loadEngine"])
def test_a_missing_file_or_a_folder(refuses, tmp_path, flag):
    refuses([f"{flag}={tmp_path}/absent"], "absent", "No such file")
    refuses([f"{flag}={tmp_path}"], str(tmp_path))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (NEGATE.SerializeToString()[:40], "truncated"), (b"<html>Not found</html>\n", "ONNX")],
    ids=["empty", "truncated", "html"],
)
def test_a_file_that_is_no_model(refuses, tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    refuses([f"--onnx={tmp_path}/m.onnx"], "m.onnx'", cause)


def test_a_file_that_is_no_engine(refuses, cpu_stoker):
    engine = cpu_stoker.build(NEGATE)
    whole = engine.read_bytes()
    for content, cause in [(b"", "empty"), (whole[:-9], "truncated"), (NEGATE.SerializeToString(), "not a Stoker")]:
        engine.write_bytes(content)
        refuses([f"--loadEngine={engine}"], cause)


def test_an_unknown_operator(refuses, cpu_stoker):
    graph = model("(float[2] x) => (float[2] y) { [trick] y = Levitate(x) }")
    refuses([cpu_stoker.source(graph)], "Levitate", "'trick'")
    graph = model("(float[2] x) => (float[2] y) { [trick] a = Levitate(x) b = Levitate(a) y = Levitate(b) }")
    refuses([cpu_stoker.source(graph)], "'trick'", "3 Levitate nodes")


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--fp61", "unknown option '--fp61'; did you mean --fp"),
        ("--savengine=e", "did you mean --saveEngine?"),
        ("-verbose", "did you mean --verbose?"),
        ("inspct", "did you mean 'stoker inspect'?"),
        ("--doctor", "did you mean 'stoker doctor'?"),
        ("m.onnx", "did you mean --onnx=m.onnx?"),
        ("--multipleOf=rows:2", "'rows' is to be a multiple of 2, but"),
        ("--levitate", "--help lists"),
        ("--useDLACore=0", "--useDLACore=0 is not supported: Stoker uses no DLA"),
        ("--safe", "no safety runtime"),
        ("--sparsity=force", "never prunes"),
        ("--inputIOFormats=fp16:hwc8", "'hwc8' is not supported"),
        ("--inputIOFormats=half:chw", "found 'half:chw'"),
        ("--inputIOFormats=int8:chw", "'pixels' cannot be int8"),
        ("--outputIOFormats=fp16:chw,fp16:chw", "each of 1 tensors, found 2"),
        ("--profilingVerbosity=lots", "found 'lots'"),
        ("--infStreams=0", "--infStreams"),
        ("stray", "unknown option 'stray'"),
        ("--saveEngine=", "--saveEngine= has no value"),
        ("--loadEngine=e", "excludes"),
        ("--device=cpu", "--device is given twice"),
        ("--iterations=many", "--iterations"),
        ("--duration=-1", "--duration"),
        ("--duration=nan", "--duration"),
        ("--percentile=101", "--percentile"),
        ("--builderOptimizationLevel=6", "--builderOptimizationLevel"),
        ("--shapes=1x2", "--shapes: expected name:value"),
        ("--shapes=pixels:1,2", "--shapes: expected name:value"),
        ("--shapes=pixels:-1x2", "found '-1'"),
        ("--shapes=pixels:1x2,pixels:1x2", "given twice"),
        ("--shapes=pixels:3x2", "pixels"),
        ("--shapes=pixels:1x1x1x1x1x1x1x1x1", "more than 8 axes"),
        ("--minShapes=image:1x2", "no input 'image'; the inputs are: pixels"),
        ("--memPoolSize=workspace:lots", "found 'lots'"),
        ("--memPoolSize=dlaSRAM:1", "'dlaSRAM'"),
        ("--tacticSources=CUDNN", "+SOURCE or -SOURCE"),
        ("--tacticSources=-MAGIC", "'MAGIC'"),
        ("--saveEngine=no/such/folder/e", "there is no folder"),
        ("--loadInputs=pixels:absent.npy", "absent.npy"),
    ],
)
def test_a_bad_flag(refuses, cpu_stoker, flag, cause):
    refuses([cpu_stoker.source(NEGATE), flag], cause)


@pytest.mark.parametrize("flag", ["--saveEngine", "--saveOutputs", "--exportLayerInfo", "--timingCacheFile"])
@pytest.mark.parametrize("victim", ["m.onnx", "x.bin"])
def test_a_file_that_is_read_is_never_replaced(refuses, tmp_path, flag, victim):
    files = {"m.onnx": NEGATE.SerializeToString(), "x.bin": bytes(8)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    words = [f"--onnx={tmp_path}/m.onnx", f"--loadInputs=pixels:{tmp_path}/x.bin", f"{flag}={tmp_path}/./{victim}"]
    refuses(words, "would replace", victim)
    assert (tmp_path / victim).read_bytes() == files[victim]


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.bin"])
def test_a_pointer_in_place_of_an_input(refuses, cpu_stoker, tmp_path, name):
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 8\n")
    refuses([cpu_stoker.source(NEGATE), f"--loadInputs=pixels:{tmp_path / name}"], name, "git lfs pull")


def test_an_archive_gives_the_array_of_the_inputs_name(refuses, cpu_stoker, tmp_path):
    flag, ones = f"--loadInputs=pixels:{tmp_path}/x.npz", np.ones((1, 2), np.float32)
    np.savez(tmp_path / "x.npz", other=2 * ones, pixels=ones, path="cat.jpg", notes={"kind": "cat"})
    assert cpu_stoker.run(NEGATE, {}, flag)["y"].tolist() == [[-1, -1]]
    np.savez(tmp_path / "x.npz", a=ones, b=ones)
    refuses([cpu_stoker.source(NEGATE), flag], "x.npz", "named 'pixels'")


def test_nothing_to_do(refuses):
    refuses([], "--onnx", "--loadEngine")


@pytest.mark.parametrize(
    ("name", "content", "causes"),
    [
        ("x.bin", bytes(4), ["'pixels'", "8 bytes", "4 bytes"]),
        ("x.bin", bytes(16), ["'pixels'", "8 bytes", "16 bytes"]),
        ("x.npy", npy(np.zeros((1, 2))), ["'pixels'", "FP32", "FP64"]),
        ("x.npy", npy(np.zeros((1, 3), np.float32)), ["'pixels'", "1x2", "1x3"]),
        ("x.npy", npy(np.zeros((1, 2), np.float32))[:-1], ["x.npy", "expected 8 bytes", "found 7"]),
        ("x.npy", npy(np.zeros((1, 2), np.float32))[:30], ["x.npy", "cut short"]),
        ("x.npy", npy(np.array([["a", "b"]])), ["x.npy", "'U1'"]),
        ("x.npy", npy(np.zeros(2, "f4,f4")), ["x.npy", "descr"]),
        ("x.npy", bytes(8), ["x.npy", "not a .npy file"]),
    ],
    ids=["short", "long", "type", "shape", "cut data", "cut header", "text", "records", "not npy"],
)
def test_an_input_that_does_not_fit(refuses, cpu_stoker, tmp_path, name, content, causes):
    (tmp_path / name).write_bytes(content)
    load, engine = f"--loadInputs=pixels:{tmp_path / name}", tmp_path / "e.engine"
    refuses([cpu_stoker.source(NEGATE), load, f"--saveEngine={engine}"], *causes)
    assert not engine.exists(), "the mistake should be found before the build"
    refuses([cpu_stoker.source(cpu_stoker.build(NEGATE)), load], causes[0], causes[-1])


def test_a_shape_outside_the_engines_profile(refuses, cpu_stoker):
    engine = cpu_stoker.build(DYNAMIC, "--minShapes=pixels:1x2", "--maxShapes=pixels:4x2")
    refuses([f"--loadEngine={engine}", "--shapes=pixels:5x2"], "'pixels'", "5", "4")
