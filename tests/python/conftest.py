"""The package is the one that was built beside the command. Tests that take `device` run on each."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGES = Path(os.environ.get("STOKER", Path(__file__).parents[2] / "build/bin/stoker")).parents[1] / "python"
sys.path.insert(0, str(PACKAGES))


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES), prepend=os.pathsep)
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("STOKER_DEVICE", "cpu")


@pytest.fixture
def gpu(environment, monkeypatch, machine_has_gpu):
    if not machine_has_gpu:
        pytest.skip("there is no GPU")
    monkeypatch.setenv("STOKER_DEVICE", "0")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def python(tmp_path):
    """Runs another interpreter, and returns what it printed."""

    def run(*words, status=0, interpreter=sys.executable):
        command = [interpreter, *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
