"""The manual's examples. A word after a fenced block's language says how the block is checked:

run         sh or python. A page's blocks run in order, in one folder, which holds the files that they name.
printed     Its lines are among those that the block before it printed.
compile     C++ statements, which may use what prelude.h declares.
from=PATH   It quotes that file. A line of ... stands for any text.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+) (\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = {page.name: BLOCK.findall(page.read_text()) for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

MODEL = """net (float[batch, 3, 64, 64] images) => (float[batch, 4, 8, 8] scores) {
    ["/stem/Conv"] features = Conv<strides = [8, 8]>(images, stem)
    ["/block3/Add"] doubled = Add(features, features)
    ["/head/Conv"] scores = Conv(doubled, head) }"""
TEXT_MODEL = "bert (int64[batch, length] ids) => (float[batch, length] y) { y = Cast<to = 1>(ids) }"


def blocks(*ways):
    return [(page, *block) for page, found in PAGES.items() for block in found if block[1].partition("=")[0] in ways]


def plain(text):
    return " ".join(text.split())


@pytest.fixture
def folder(tmp_path):
    random = np.random.default_rng(0)
    weights = {"stem": (4, 3, 8, 8), "head": (4, 4, 1, 1)}
    for name, text, shapes in ("model", MODEL, weights), ("retrained", MODEL, weights), ("bert", TEXT_MODEL, {}):
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> ' + text)
        for key, shape in shapes.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(random.random(shape, np.float32) / 9, key))
        onnx.save(model, tmp_path / f"{name}.onnx")
    (tmp_path / "samples").mkdir()
    for name in "cat", "samples/0", "samples/1":
        np.save(tmp_path / name, random.random((1, 3, 64, 64), np.float32))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    return tmp_path


def test_each_mark_is_known():
    assert len(blocks("run", "printed", "compile", "from")) == sum(map(len, PAGES.values()))


@pytest.mark.parametrize("page", sorted({page for page, *_ in blocks("run")}))
def test_a_page_runs(page, folder, command_path):
    environment = os.environ | {
        "PATH": f"{command_path.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(command_path.parents[1] / "python"),
        "STOKER_CACHE_DIR": str(folder / "cache"),
    }
    # Timing for the default three seconds would show nothing more.
    hurry = 'stoker() { [[ $1 == --* && $* != *--duration* ]] && set -- "$@" --duration=0; command stoker "$@"; }\n'
    printed = ""
    for language, way, text in PAGES[page]:
        if way == "run":
            command = {"sh": ["bash", "-ec", hurry + text], "python": [sys.executable, "-c", text]}[language]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
            printed = done.stdout
            assert done.returncode == 0, text + printed + done.stderr
        elif way == "printed":
            assert set(map(plain, text.splitlines())) <= set(map(plain, printed.splitlines())), printed


def test_the_statements_compile():
    source = Path(__file__).with_name("prelude.h").read_text()
    for number, (page, _, _, text) in enumerate(blocks("compile")):
        source += f'#line 1 "{page}"\nvoid example_{number}() {{\n{text}}}\n'
    command = ["c++", "-std=c++14", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_quotations_are_current():
    for page, _, way, text in blocks("from"):
        pattern = ".*".join(re.escape(plain(piece)) for piece in re.split(r"(?m)^ *\.\.\.$", text))
        assert re.search(pattern, plain((ROOT / way.removeprefix("from=")).read_text())), f"{page} misquotes:\n{text}"


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"`[^`]*`", "", page.read_text())
        for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
