"""The public headers and the library's symbols, as another project meets them."""

import os
import re
import subprocess
from pathlib import Path

import pytest

INCLUDE = Path(__file__).parents[2] / "include"
HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wold-style-cast", "-Werror"]


def check_compiles(headers, code="", flags=()):
    source = "".join(f"#include <{header}>\n" for header in headers) + code
    command = [os.environ.get("CXX", "c++"), "-std=c++14", "-fsyntax-only", *WARNINGS, f"-I{INCLUDE}", *flags]
    done = subprocess.run([*command, "-xc++", "-"], input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("header", HEADERS)
def test_each_header_stands_alone_in_cxx14(header):
    check_compiles([header])


@pytest.mark.skipif(not (CUDA / "cuda_runtime.h").exists(), reason="there are no CUDA headers")
@pytest.mark.parametrize("order", [1, -1])
def test_cuda_headers_may_come_before_or_after(order):
    code = "bool f(nvinfer1::IExecutionContext& context) { return context.enqueueV3(cudaStreamPerThread); }"
    check_compiles(["cuda_runtime.h", "NvOnnxParser.h", "stoker.h"][::order], code, [f"-isystem{CUDA}"])


def test_layouts_and_versions_are_those_of_tensorrt_10():
    code = """
        static_assert(sizeof(nvinfer1::Dims) == 72 && offsetof(nvinfer1::Dims, d) == 8, "");
        static_assert(NV_TENSORRT_VERSION == 101600, "");
        static_assert(static_cast<int>(nvinfer1::DataType::kINT64) == 8, "");
        static_assert(static_cast<int>(nvinfer1::BuilderFlag::kBF16) == 17, "");
    """
    check_compiles(["NvInfer.h"], code)


def test_the_library_exports_only_the_public_functions(command_path):
    library = command_path.parents[1] / "lib/libstoker.so"
    listing = subprocess.run(["nm", "-DCj", "--defined-only", library], capture_output=True, text=True, check=True)
    exported = {line.partition("(")[0].rpartition("::")[2] for line in listing.stdout.splitlines()}
    text = "".join((INCLUDE / header).read_text() for header in HEADERS)
    declared = set(re.findall(r"(?<!#define )STOKER_API [^(]* (\w+)\(", text))
    assert exported == declared
