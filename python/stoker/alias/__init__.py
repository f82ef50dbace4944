"""Makes `import tensorrt` and `trtexec` mean Stoker, for programs that cannot be edited."""

import importlib.machinery
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

MODULES = Path(__file__).parent / "modules"
MARK = "# Written by python -m stoker.alias"


class ConflictError(Exception):
    """A real TensorRT is in the way."""


def _path_file() -> Path:
    return Path(sysconfig.get_path("purelib"), "stoker_as_tensorrt.pth")


def _command_file() -> Path:
    return Path(sysconfig.get_path("scripts"), "trtexec")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK.encode() in file.read(200)


def _write_command(path: Path) -> None:
    path.write_text(f'#!/bin/sh\n{MARK}\nexec {shlex.quote(sys.executable)} -m stoker "$@"\n', encoding="utf-8")
    path.chmod(0o755)


def install() -> list[Path]:
    """Gives this Python environment both names, and returns the files that do so.

    The module's folder comes after site-packages, so a TensorRT that is installed later takes its name back.
    """
    module = importlib.machinery.PathFinder.find_spec("tensorrt", [each for each in sys.path if Path(each) != MODULES])
    if module and module.origin:
        raise ConflictError(f"the module tensorrt is installed already, at {module.origin}")
    for command in map(Path, filter(None, [shutil.which("trtexec"), _command_file()])):
        if os.path.lexists(command) and not (command.is_file() and _is_ours(command)):
            raise ConflictError(f"there is a trtexec already, at {command}")
    _path_file().write_text(f"{MARK}\n{MODULES}\n", encoding="utf-8")
    _write_command(_command_file())
    return [_path_file(), _command_file()]


def remove() -> list[Path]:
    """Removes what `install` wrote, and returns those files."""
    ours = [path for path in (_path_file(), _command_file()) if path.is_file() and _is_ours(path)]
    for path in ours:
        path.unlink()
    return ours


def run(command: Sequence[str]) -> int:
    """Runs one command with both names, ahead of any real TensorRT, and returns its status."""
    with tempfile.TemporaryDirectory() as programs:
        _write_command(Path(programs, "trtexec"))
        first = {"PYTHONPATH": str(MODULES), "PATH": programs}
        paths = {name: os.pathsep.join(filter(None, [folder, os.environ.get(name)])) for name, folder in first.items()}
        status = subprocess.run(command, env=os.environ | paths, check=False).returncode
    return status if status >= 0 else 128 - status
