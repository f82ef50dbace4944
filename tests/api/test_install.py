"""An installed Stoker, moved elsewhere, serves a project that knows nothing of the source tree."""

import os
import shutil
import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(reader CXX)
find_package(stoker 0.1 REQUIRED)
add_executable(reader read_digit.cpp)
target_link_libraries(reader stoker::stoker)
"""


def test_find_package(command_path, tmp_path):
    def run(*words):
        environment = os.environ | {"STOKER_DEVICE": "cpu"}
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    run("cmake", "--install", command_path.parents[1], "--prefix", "first")
    prefix = (tmp_path / "first").rename(tmp_path / "with a space")
    assert not (prefix / "include/NvInfer.h").exists(), "it would hide TensorRT's"
    assert str(prefix) in run("ldd", prefix / "bin/stoker")
    run(prefix / "bin/stoker", f"--onnx={EXAMPLES}/digits/digits.onnx", "--saveEngine=e", "--buildOnly")

    for name in ("read_digit.cpp", "common.h"):
        shutil.copy(EXAMPLES / name, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    assert "This is a 7" in run("out/reader", "e", EXAMPLES / "digits/seven.txt")
