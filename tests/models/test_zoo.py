"""The benchmark's graphs, with seeded weights."""

import json
import shutil

import compare
import pytest
import skeleton

QUICK = ("efficientnet_b0", "minilm_l6")
NAMES = [path.name.removesuffix(".onnx.gz") for path in sorted(skeleton.GRAPHS.glob("*.gz"))]
TARGETS = ["sm_75", "sm_86", "sm_89", "sm_90", "sm_120"]
MOST_KERNELS = {
    "bert_base": 86,
    "efficientnet_b0": 116,
    "minilm_l6": 44,
    "resnet50": 57,
    "rtdetrv2_r18": 145,
    "segformer_b0": 101,
    "vit_b16": 88,
    "yolo_s": 69,
}
PRECISIONS = {"fp32": ["--noTF32"], "tf32": [], "fp16": ["--fp16"], "bf16": ["--bf16"]}


def slow_unless(quick, *values):
    return pytest.param(*values, marks=[] if quick else [pytest.mark.slow])


class Zoo:
    def __init__(self, folder):
        self.folder = folder

    def path(self, name):
        path = self.folder / f"{name}.onnx"
        return path if path.exists() else skeleton.fill(skeleton.GRAPHS / f"{name}.onnx.gz", self.folder)

    @staticmethod
    def inputs(name, batch=1, length=128):
        return skeleton.example_inputs(skeleton.load(skeleton.GRAPHS / f"{name}.onnx.gz"), batch, length, seed=1)

    def shapes(self, name, *size):
        inputs = self.inputs(name, *size)
        return ",".join(f"{key}:{'x'.join(map(str, array.shape))}" for key, array in inputs.items())

    def dropped_tactics(self, stoker, name, target, *flags):
        """A kernel that does not compile only costs a line of the log, as the builder goes on to the next."""
        model = f"--onnx={self.path(name)}", f"--shapes={self.shapes(name)}"
        printed = stoker.call(*model, f"--target={target}", "--skipInference", *flags)
        return [line for line in printed.splitlines() if "Dropped a tactic" in line]


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    yield Zoo(folder)
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", [slow_unless(name in QUICK, name) for name in NAMES])
def test_answers_are_right(stoker, zoo, name):
    inputs = zoo.inputs(name)
    got = stoker.run(zoo.path(name), inputs, "--noTF32")
    assert compare.error(got, stoker.reference(zoo.path(name), inputs)) <= 1e-4


@pytest.mark.parametrize("name", [slow_unless(name in QUICK, name) for name in NAMES])
def test_the_oldest_gpus_code_is_right_and_is_what_loads(gpu_stoker, zoo, name):
    inputs = zoo.inputs(name)
    engine = gpu_stoker.build(zoo.path(name), f"--shapes={zoo.shapes(name)}", "--fp16", "--target=sm_75")
    printed = gpu_stoker.call(f"--loadEngine={engine}", "--duration=0", "--dumpLayerInfo")
    assert "running compute_75 PTX" in printed or "(sm_75," in printed
    assert "hopper" not in printed
    assert compare.error(gpu_stoker.run(engine, inputs), gpu_stoker.reference(zoo.path(name), inputs)) <= 1e-2


@pytest.mark.parametrize(
    "name", [slow_unless(name in QUICK, name) for name in ("minilm_l6", "bert_base", "bert_base.dynamo")]
)
def test_one_engine_serves_every_batch_and_length(stoker, zoo, name):
    profile = {"min": (1, 1), "opt": (4, 128), "max": (8, 512)}
    flags = [f"--{which}Shapes={zoo.shapes(name, *size)}" for which, size in profile.items()]
    engine = stoker.build(zoo.path(name), "--noTF32", *flags)
    for size in [*profile.values(), (8, 1), (1, 512), (3, 77), (2, 129)]:
        inputs = zoo.inputs(name, *size)
        inputs["attention_mask"][:, 0] = 1  # a sentence has at least one token
        assert compare.error(stoker.run(engine, inputs), stoker.reference(zoo.path(name), inputs)) <= 1e-4, size


@pytest.mark.parametrize(
    ("name", "target"),
    [
        slow_unless(name == "minilm_l6" and target in ("sm_75", "sm_90"), name, target)
        for name in NAMES
        for target in TARGETS
    ],
)
def test_compiles_for_absent_gpus(compiler, zoo, name, target):
    assert not zoo.dropped_tactics(compiler, name, target, "--fp16")


@pytest.mark.slow
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_large_segmenter_builds_in_every_precision(compiler, zoo, precision):
    assert not zoo.dropped_tactics(compiler, "segformer_b0", "sm_90", *PRECISIONS[precision])


@pytest.mark.parametrize("name", [slow_unless(name in QUICK, name) for name in NAMES])
def test_fusion_leaves_few_kernels(compiler, zoo, name, tmp_path):
    layers = tmp_path / "layers.json"
    assert not zoo.dropped_tactics(compiler, name, "sm_90", "--fp16", f"--exportLayerInfo={layers}")
    assert len(json.loads(layers.read_text())["Layers"]) <= MOST_KERNELS[name.split(".")[0]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50", "bert_base"])
def test_an_fp16_engine_is_little_over_half_its_model(stoker, zoo, name):
    engine = stoker.build(zoo.path(name), f"--shapes={zoo.shapes(name)}", "--fp16", "--builderOptimizationLevel=0")
    assert engine.stat().st_size <= 0.6 * zoo.path(name).stat().st_size
