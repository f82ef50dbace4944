"""The wheel, which compiles the whole library again. pip's variables, such as SKBUILD_BUILD_DIR, apply."""

import re
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EVERYWHERE = re.compile(r"ld-linux|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)\.so")


@pytest.mark.slow
def test_a_wheel_gives_the_module_and_the_command(tmp_path, monkeypatch):
    def run(*words):
        return subprocess.run(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout

    monkeypatch.delenv("PYTHONPATH")
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env/bin"
    run(programs / "pip", "wheel", "--no-deps", ROOT)
    [wheel] = tmp_path.glob("stoker-*.whl")
    assert wheel.stat().st_size < 50e6
    run(programs / "pip", "install", wheel)

    assert "The digit is 7" in run(programs / "python", ROOT / "examples/python/three_lines.py")
    model = ROOT / "examples/digits/digits.onnx"
    assert "&&&& PASSED" in run(programs / "stoker", f"--onnx={model}", "--shapes=image:1x1x8x8", "--duration=0")

    [package] = tmp_path.glob("env/lib/*/site-packages/stoker")
    assert (package / "_core.pyi").exists()
    for binary in [*package.glob("_core*.so"), package / "bin/stoker", *package.glob("lib/*stoker*")]:
        for name, path in re.findall(r"(\S+) => (\S+)", run("ldd", binary)):
            assert EVERYWHERE.match(name) or Path(path).resolve().is_relative_to(package), f"{binary} needs {path}"
