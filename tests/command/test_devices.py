"""Which device is used, and that no GPU's work ever falls back to the CPU unasked."""

import json

import numpy as np
import pytest
from onnx import numpy_helper
from small_models import ONCE, model

NEGATE = model("(float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }")
ABSENT_GPU = 999


@pytest.fixture
def source(cpu_stoker, monkeypatch):
    monkeypatch.delenv("STOKER_DEVICE", raising=False)
    return cpu_stoker.source(NEGATE)


@pytest.fixture
def gpu_engine(compiler, source):
    engine = compiler.new_file(".engine")
    compiler.call(source, "--target=sm_86", f"--saveEngine={engine}", "--skipInference")
    return engine


def runs_on_cpu(printed):
    return "Device: CPU" in printed


def test_the_default_is_the_gpu_or_else_the_cpu_with_one_warning(cpu_stoker, source, machine_has_gpu):
    printed = cpu_stoker.call(source, *ONCE)
    assert runs_on_cpu(printed) != machine_has_gpu
    assert printed.count("no NVIDIA GPU") == (0 if machine_has_gpu else 1)


def test_the_environment_chooses_and_the_flag_overrides_it(cpu_stoker, source, monkeypatch):
    monkeypatch.setenv("STOKER_DEVICE", "cpu")
    printed = cpu_stoker.call(source, *ONCE)
    assert runs_on_cpu(printed)
    assert "[W]" not in printed

    monkeypatch.setenv("STOKER_DEVICE", str(ABSENT_GPU))
    with pytest.raises(cpu_stoker.Refused, match=r"\[E\].*GPU"):
        cpu_stoker.call(source, *ONCE)
    assert runs_on_cpu(cpu_stoker.call(source, "--device=cpu", *ONCE))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([f"--device={ABSENT_GPU}"], "GPU.*STOKER_DEVICE=cpu"),
        (["--device=gpu0"], "'gpu0'"),
        (["--target=sm_12"], "sm_12.*sm_90"),
        (["--target=sm_90", "--device=cpu"], "CPU.*sm_90"),
    ],
)
def test_a_device_that_cannot_be_had_is_an_error(cpu_stoker, source, flags, cause):
    with pytest.raises(cpu_stoker.Refused, match=rf"\[E\].*{cause}"):
        cpu_stoker.call(source, *flags, *ONCE)


def test_a_gpu_engine_runs_on_the_cpu_only_when_asked(cpu_stoker, gpu_engine, machine_has_gpu):
    assert runs_on_cpu(cpu_stoker.call(f"--loadEngine={gpu_engine}", "--device=cpu", *ONCE))
    if machine_has_gpu:
        assert not runs_on_cpu(cpu_stoker.call(f"--loadEngine={gpu_engine}", *ONCE))
    else:
        with pytest.raises(cpu_stoker.Refused, match="built for a GPU"):
            cpu_stoker.call(f"--loadEngine={gpu_engine}", *ONCE)


@pytest.mark.parametrize(("flags", "uses_hopper"), [([], True), (["--tacticSources=-HOPPER,+cudnn"], False)])
def test_a_target_is_planned_with_no_gpu_and_hopper_tactics_can_be_removed(compiler, tmp_path, flags, uses_hopper):
    graph = model("(float16[256, 256] a) => (float16[256, 256] c) { c = MatMul(a, b) }")
    graph.graph.initializer.append(numpy_helper.from_array(np.eye(256, dtype=np.float16), "b"))
    export = f"--exportLayerInfo={tmp_path}/layers.json"
    compiler.call(
        compiler.source(graph), "--target=sm_90", "--skipInference", "--profilingVerbosity=detailed", export, *flags
    )
    tactics = [layer["TacticName"] for layer in json.loads((tmp_path / "layers.json").read_text())["Layers"]]
    assert any("hopper" in tactic for tactic in tactics) == uses_hopper


@pytest.mark.parametrize(("target", "notes"), [("sm_75", 1), ("sm_86", 0)])
def test_a_gpu_that_lacks_the_models_type_says_what_it_uses(compiler, target, notes):
    graph = model("(bfloat16[64, 64] a) => (bfloat16[64, 64] c) { c = MatMul(a, a) }")
    printed = compiler.call(compiler.source(graph), f"--target={target}", "--skipInference")
    assert printed.count("BF16 products are computed in FP32") == notes
