"""Runs clang-tidy on every source of a build, a target at a time.

Most of a file's cost is in the standard headers, so the sources of a target are joined and pay for them once. Private
names may then clash, so whichever sources get a complaint are checked again alone, and only that verdict counts.
"""

import argparse
import bisect
import itertools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_JOINED = 24
COMPLAINT = re.compile(r"^(.+):(\d+):\d+: (?:fatal )?error: ", re.MULTILINE)
Flags = tuple[str, ...]


def sources_by_flags(build: Path) -> dict[Flags, list[Path]]:
    sources: dict[Flags, list[Path]] = defaultdict(list)
    seen = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(build) or source in seen:
            continue
        seen.add(source)
        command = re.sub(r" -(o|c) \S+", "", entry["command"])
        sources[tuple(shlex.split(command)[1:])].append(source)
    return sources


def complaints(source: Path, flags: Flags) -> str:
    words = ["clang-tidy-16", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(source), "--", *flags]
    done = subprocess.run([*words, "-ferror-limit=0"], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr if done.returncode else ""


def suspects(sources: list[Path], flags: Flags) -> list[Path]:
    texts = [source.read_text() for source in sources]
    last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write("".join(texts))
        joined.flush()
        printed = complaints(Path(joined.name), (*flags, *(f"-iquote{source.parent}" for source in sources)))
    places = COMPLAINT.findall(printed)
    if (printed and not places) or "fatal error" in printed or any(file != joined.name for file, _ in places):
        return sources
    return sorted({sources[bisect.bisect_left(last_lines, int(line))] for _, line in places})


def check(sources: list[Path], flags: Flags) -> str:
    alone = suspects(sources, flags) if len(sources) > 1 else sources
    return "".join(complaints(source, flags) for source in alone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="checks only the paths that match")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    with ThreadPoolExecutor(options.jobs) as pool:
        checks = []
        for flags, every in sources_by_flags(options.build.resolve()).items():
            sources = [source for source in every if re.search(options.pattern, str(source))]
            parts = -(-len(sources) // MOST_JOINED)
            checks += [pool.submit(check, sources[part::parts], flags) for part in range(parts)]
        sys.exit("".join(done.result() for done in checks) or 0)


if __name__ == "__main__":
    main()
