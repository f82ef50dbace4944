"""The folder where built engines are kept. They hold GPU code, so it is private; and it is capped in size."""

import contextlib
import os
import stat
from pathlib import Path

from stoker._errors import log

ENTRIES = "[0-9a-f]" * 32 + ".engine"


def open_folder(cache: bool | str | os.PathLike[str]) -> Path | None:
    """None if no cache is wanted, or if the folder will not do."""
    if cache is False:
        return None
    try:
        folder = _default_folder() if cache is True else Path(cache)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError) as cause:
        log.warning("The engine is not cached: %s", cause)
        return None
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        log.warning("The engine is not cached, as other users can write to %s", folder)
        return None
    return folder


def _default_folder() -> Path:
    if root := os.environ.get("STOKER_CACHE_DIR"):
        return Path(root, "engines")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stoker/engines")


def mark_used(entry: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(entry)


def trim(folder: Path) -> None:
    """Deletes the engines that were used longest ago. The latest stays, however large."""
    room = int(os.environ.get("STOKER_ENGINE_CACHE_MIB") or 8192) << 20
    with contextlib.suppress(OSError):  # another process is trimming too
        entries = sorted(folder.glob(ENTRIES), key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
        for entry in entries:
            room -= entry.stat().st_size
            if room < 0 and entry != entries[0]:
                entry.unlink()
