"""No kill, full disk or other writer leaves a part of a file, or costs the old one."""

import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from growth import WIDTH, model_of

MODEL = model_of("deep layers", 6)
ONCE = ("--device=cpu", "--iterations=1", "--warmUp=0", "--duration=0")
FLAGS = ["saveEngine", "timingCacheFile", "saveOutputs", "exportOutput", "exportTimes", "exportLayerInfo", "calib"]


@pytest.fixture
def words(command_path, tmp_path):
    onnx.save(MODEL, tmp_path / "m.onnx")
    (tmp_path / "out").mkdir()
    return [command_path, f"--onnx={tmp_path}/m.onnx"]


def run_with_no_room(words, is_killed):
    """A write past the limit on a file's size fails as on a full disk, or kills the process if its signal is on."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

    return subprocess.run(words, preexec_fn=limit, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "kill"])
@pytest.mark.parametrize("flag", FLAGS)
def test_an_interrupted_write_leaves_what_was_there(words, tmp_path, flag, is_killed):
    path = tmp_path / "out/file"
    words += [*ONCE, f"--{flag}={path}"]
    if flag == "calib":  # which is written only where there is none
        np.savez(tmp_path / "sample.npz", x0=np.random.default_rng(0).normal(size=(4, WIDTH)))
        words += ["--int8", f"--calibData={tmp_path}/sample.npz"]
    else:
        subprocess.run(words, capture_output=True, check=True)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}

    done = run_with_no_room(words, is_killed)
    assert (path.read_bytes() if path.exists() else None) == before.get(path)
    if is_killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert done.returncode == (0 if flag == "timingCacheFile" else 1)  # which only saves time
        assert f"cannot write '{path}'" in done.stdout + done.stderr
        assert list(path.parent.iterdir()) == list(before)


def test_a_replaced_file_keeps_its_link_and_permissions(words, tmp_path):
    real, link = tmp_path / "out/v2.engine", tmp_path / "latest.engine"
    real.write_bytes(b"old")
    real.chmod(0o600)
    link.symlink_to(real)
    subprocess.run([*words, *ONCE, f"--saveEngine={link}"], capture_output=True, check=True)
    assert link.is_symlink()
    assert real.read_bytes().startswith(b"\x89STOKER")
    assert real.stat().st_mode & 0o777 == 0o600


@pytest.mark.usefixtures("compiler")
def test_builds_share_their_files_even_when_those_are_damaged(words, tmp_path, monkeypatch):
    out = tmp_path / "out"
    monkeypatch.setenv("STOKER_CACHE_DIR", str(out))
    words += ["--target=sm_80", "--skipInference", f"--saveEngine={out}/engine", f"--timingCacheFile={out}/timings"]

    def build_at_once(count):
        builds = [subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(count)]
        for build in builds:
            printed = build.communicate()[0]
            assert build.returncode == 0, printed
        return {file: file.read_bytes() for file in [out / "engine", out / "timings", *(out / "kernels").iterdir()]}

    alone = build_at_once(1)
    for file, content in alone.items():
        file.write_bytes(content[: len(content) // 2])
    assert build_at_once(4) == alone


def test_a_home_that_cannot_be_written(compiler, tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # even root cannot make a folder in a file
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("STOKER_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert "[W]" not in compiler.call(compiler.source(MODEL), "--target=sm_80", "--skipInference")
