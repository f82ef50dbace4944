"""An engine that is loaded where it was built needs none of NVIDIA's libraries but the driver."""

import re

import onnx.parser

MODEL = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
    g (float[n, 64] x, float[64, 64] w) => (float[n, 64] y) { p = MatMul(x, w) y = Softmax(p) }""")
FLAGS = ("--fp16", "--minShapes=x:1x64", "--shapes=x:8x64", "--maxShapes=x:99x64", "--tacticSources=-CUBLAS_LT,-CUDNN")


def libraries_opened(stoker, monkeypatch, *words):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(stoker.new_file(".cache")))
    monkeypatch.setenv("LD_DEBUG", "files")
    return set(re.findall(r"file=\S*lib(nvrtc|cublasLt|cudnn)\.so", stoker.call(*words)))


def test_a_reload_for_a_target_opens_no_library(compiler, monkeypatch):
    engine, target = compiler.new_file(".engine"), ("--target=sm_86", "--skipInference")
    build = [compiler.source(MODEL), *FLAGS, "--builderOptimizationLevel=0", f"--saveEngine={engine}"]
    assert libraries_opened(compiler, monkeypatch, *build, *target) == {"nvrtc"}
    assert libraries_opened(compiler, monkeypatch, compiler.source(engine), *target) == set()


def test_a_reload_runs_on_the_driver_alone(gpu_stoker, monkeypatch):
    engine = gpu_stoker.build(MODEL, *FLAGS)
    run = ("--shapes=x:37x64", "--iterations=3", "--warmUp=0", "--duration=0")
    assert libraries_opened(gpu_stoker, monkeypatch, gpu_stoker.source(engine), *run) == set()
