"""Those targets of the benchmarks that need no clock."""

import pytest
import skeleton
from cases import PRECISION_FLAGS, WIDER, ZOO, Case, Size
from measure import measure, peak_live_bytes, run_request, save_inputs


def named(cases, quick):
    return [pytest.param(case, id=case.name, marks=[] if case.name in quick else [pytest.mark.slow]) for case in cases]


def build(stoker, case, *flags):
    """Returns the engine and its inputs."""
    model = skeleton.fill(case.skeleton, stoker.folder)
    inputs = skeleton.example_inputs(skeleton.load(case.skeleton), case.size.batch, case.size.length)
    shapes = ",".join(f"{name}:{'x'.join(map(str, array.shape))}" for name, array in inputs.items())
    engine = stoker.new_file(".engine")
    flags += (f"--shapes={shapes}", *PRECISION_FLAGS[case.precision])
    stoker.call(f"--onnx={model}", f"--saveEngine={engine}", "--skipInference", *flags)
    return engine, inputs


def differing_runs(stoker, program, case, replays):
    engine, inputs = build(stoker, case, f"--device={stoker.device}")
    stem = stoker.folder / "tensors"
    (answer,) = measure(program, [(engine, [run_request(save_inputs(inputs, stem), stem, replays=replays)])])
    return answer["runs"][0]["differing_runs"]


@pytest.fixture
def program(command_path):
    return command_path.with_name("bench_engine")


REPLAYED = [
    *(case for case in ZOO + WIDER if case.size.batch == 1),
    Case("resnet50", Size(32)),
    Case("minilm_l6", Size(8), "tf32"),
    Case("minilm_l6", Size(1), "fp32"),
]


@pytest.mark.parametrize("case", named(REPLAYED, {"efficientnet_b0-fp16-b1", "minilm_l6-fp16-b1"}))
def test_a_thousand_runs_give_the_same_bits_alone_or_beside_another_context(gpu_stoker, program, case):
    assert differing_runs(gpu_stoker, program, case, 1000) == 0


def test_runs_on_the_cpu_give_the_same_bits(cpu_stoker, program):
    assert differing_runs(cpu_stoker, program, Case("minilm_l6", Size(1, 8), "fp32"), 3) == 0


@pytest.mark.parametrize("case", named(ZOO + WIDER, {"efficientnet_b0-fp16-b1", "minilm_l6-fp16-b1"}))
def test_activations_take_little_more_than_their_peak(compiler, program, case):
    engine, _ = build(compiler, case, "--target=sm_90", "--profilingVerbosity=detailed")
    (answer,) = measure(program, [(engine, [])], "sm_90")
    assert 1 <= answer["activation_bytes"] / peak_live_bytes(answer["steps"]) <= 1.2
