"""Rewrites the end of docs/migrating.md, from what the headers declare and what the package and the command do.

PYTHONPATH=build/python python tests/python/support_table.py
"""

import collections
import configparser
import re
import subprocess
import sys
from pathlib import Path

from toy_models import Build

import stoker

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "python"))
from generator import headers  # noqa: E402

PAGE = ROOT / "docs/migrating.md"
MARK = "<!-- tests/python/support_table.py writes the rest of this page. -->\n"


def listing(names):
    return ", ".join(f"`{name}`" for name in names)


def class_rows(classes, has):
    yield "| class | supported | absent |\n|---|---|---|"
    for owner, names in classes.items():
        absent = [name for name in names.split() if not has(owner, name)]
        yield f"| {owner} | {len(names.split()) - len(absent)} of {len(names.split())} | {listing(absent)} |"


def cpp_rows(classes):
    api = headers.read(ROOT / "include")

    def has(owner, name):
        family = [api.classes[each] for each in (owner, *api.ancestors(owner)) if each in api.classes]
        return any(method.name == name for each in family for method in each.methods)

    return class_rows(classes, has)


def python_rows(classes):
    def has(owner, name):
        found = stoker if owner == "module" else getattr(stoker, owner)
        return hasattr(found, name) or name in getattr(found, "__annotations__", ())

    return class_rows(classes, has)


def builds_with(flag):
    build = Build("(float[1] x) => (float[1] y) { y = Relu(x) }")
    build.config.set_device("cpu")
    build.config.set_flag(flag)
    return build.plan() is not None


def command_rows(flags):
    verdicts = collections.defaultdict(list)
    for flag in flags:
        command = [Path(stoker.__file__).parent / "bin/stoker", "--onnx=absent.onnx", f"--{flag}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        printed = done.stdout + done.stderr
        if ruling := re.search(rf"--{flag} (is not supported|changes nothing): (.*?)\.?$", printed, re.MULTILINE):
            verdicts[f"{'Refused' if 'not s' in ruling[1] else 'Accepted with a note'}: {ruling[2]}."].append(flag)
        elif "unknown option" in printed:
            verdicts["Unknown."].append(flag)
        else:  # It went on to look for the model, or asked for more with the flag.
            assert re.search(r"\[E\].*(absent\.onnx|required|requires|excludes)", printed) or flag == "help", printed
            verdicts["Supported."].append(flag)
    yield "| flags | in Stoker |\n|---|---|"
    for verdict in sorted(verdicts, key=lambda text: ("SARU".index(text[0]), text)):
        yield f"| {listing(verdicts[verdict])} | {verdict} |"


def page():
    names = configparser.ConfigParser()
    names.optionxform = str
    names.read(Path(__file__).with_name("tensorrt_names.ini"))
    accepted = {flag.name: builds_with(flag) for flag in stoker.BuilderFlag}
    sections = {
        "C++": cpp_rows(names["C++"]),
        "Python": python_rows(names["Python"]),
        "Builder flags": [
            "| a build | flags |\n|---|---|",
            f"| accepts | {listing(name for name in accepted if accepted[name])} |",
            f"| refuses | {listing(name for name in accepted if not accepted[name])} |",
        ],
        "trtexec's flags": command_rows(names["trtexec"]["flags"].split()),
    }
    written = "".join(f"\n### {title}\n\n" + "\n".join(rows) + "\n" for title, rows in sections.items())
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + written


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
