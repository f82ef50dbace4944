"""The wheel, which compiles the whole library again. pip's variables, such as SKBUILD_BUILD_DIR, apply."""

import os
import re
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EVERYWHERE = re.compile(r"ld-linux|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)\.so")
TOOLS = ["onnx", "onnxruntime", "pillow", "pytest", "tokenizers<1", "tritonclient[http]"]
WHAT_USERS_DO = [
    "command/test_inspect.py",
    "command/test_report.py",
    "manual",
    "python/test_python_load.py",
    "python/test_python_serve.py",
]

pytestmark = pytest.mark.slow


def run(folder, *words):
    return subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder outside the checkout, with the wheel in it, and installed in its environment."""
    folder = tmp_path_factory.mktemp("wheel")
    venv.create(folder / "env", with_pip=True)
    run(folder, "env/bin/pip", "wheel", "--no-deps", ROOT)
    run(folder, "env/bin/pip", "install", *folder.glob("*.whl"))
    return folder


@pytest.fixture(autouse=True)
def no_other_stoker(environment, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")


def test_a_wheel_gives_the_module_and_the_command(home):
    [wheel] = home.glob("stoker-*.whl")
    assert wheel.stat().st_size < 50e6
    assert "The digit is 7" in run(home, "env/bin/python", ROOT / "examples/python/three_lines.py")
    model = ROOT / "examples/digits/digits.onnx"
    assert "&&&& PASSED" in run(home, "env/bin/stoker", f"--onnx={model}", "--shapes=image:1x1x8x8", "--duration=0")

    [package] = home.glob("env/lib/*/site-packages/stoker")
    assert (package / "_core.pyi").exists()
    for binary in [*package.glob("_core*.so"), package / "bin/stoker", *package.glob("lib/*stoker*")]:
        for name, path in re.findall(r"(\S+) => (\S+)", run(home, "ldd", binary)):
            assert EVERYWHERE.match(name) or Path(path).resolve().is_relative_to(package), f"{binary} needs {path}"


def test_the_manual_the_jobs_and_the_server_work_from_it(home, command_path, monkeypatch):
    [wheel] = home.glob("stoker-*.whl")
    run(home, "env/bin/pip", "install", f"{wheel}[serve]", *TOOLS)
    monkeypatch.setenv("STOKER", str(home / "env/bin/stoker"))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{command_path.parent}")  # for the examples in C++
    subprocess.run(["env/bin/pytest", *(ROOT / "tests" / path for path in WHAT_USERS_DO)], cwd=home, check=True)
