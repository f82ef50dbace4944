"""The page that --report writes: its figures, and what a browser makes of it."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

DATA = re.compile(r'(?<=type="application/json">).*?(?=</script>)')
HOSTILE = "</script><img src=x onerror='document.body.remove()'><!-- \"{0}\" &amp; é"


def model_of(text, **weights):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> net ' + text)
    for name, shape in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(shape, 0.25, np.float32), name))
    return model


def report(stoker, model, inputs=None, flags=()):
    page = stoker.new_file(".html")
    stoker.run(model, inputs or {}, f"--report={page}", *flags)
    text = page.read_text()
    return text, json.loads(DATA.search(text)[0])


def test_a_kernel_has_its_time_and_its_work(stoker):
    _, run = report(stoker, model_of("(float[8, 64] x) => (float[8, 32] y) { y = MatMul(x, w) }", w=(64, 32)))
    [kernel] = run["kernels"]
    assert (kernel["flops"], kernel["bytes"]) == (2 * 8 * 64 * 32, 4 * (8 * 64 + 64 * 32 + 8 * 32))
    assert kernel["milliseconds"] > 0
    assert ("peaks" in run) == (stoker.device != "cpu")


def test_a_lookup_moves_only_its_rows(cpu_stoker):
    model = model_of("(int64[3] ids) => (float[3, 16] y) { y = Gather(table, ids) }", table=(1000, 16))
    _, run = report(cpu_stoker, model, {"ids": np.array([1, 5, 7])})
    assert [(kernel["flops"], kernel["bytes"]) for kernel in run["kernels"]] == [(0, 3 * 8 + 2 * 3 * 16 * 4)]


def test_a_loop_counts_each_call_and_a_branch_only_if_it_is_taken(cpu_stoker):
    text = """(float[4, 4] x, int64 trips, bool turn) => (float[4, 4] y) {
        z = Loop(trips, , x) <body = step (int64 i, bool go, float[4, 4] a) => (bool on, float[4, 4] b) {
            on = Identity(go) [again] b = MatMul(a, w) }>
        y = If(turn) <then_branch = yes () => (float[4, 4] p) { [taken] p = MatMul(z, z) },
                      else_branch = no () => (float[4, 4] q) { [spurned] q = MatMul(w, z) }> }"""
    inputs = {"x": np.ones((4, 4), np.float32), "trips": np.array(5), "turn": np.array(True)}
    _, run = report(cpu_stoker, model_of(text, w=(4, 4)), inputs)
    products = {k["nodes"][0]["name"].split("/")[-1]: k for k in run["kernels"] if k["kind"] == "MatMul"}
    work = {name: (kernel["calls"], kernel["flops"]) for name, kernel in products.items()}
    assert work == {"again": (5, 5 * 128), "taken": (1, 128), "spurned": (0, 0)}


def test_a_browser_shows_a_thousand_kernels_with_names_as_text(cpu_stoker, tmp_path):
    browser = shutil.which("chromium")
    if browser is None:
        pytest.skip("Chromium is not installed")
    chain = " ".join(f"[layer{k}] t{k + 1} = MatMul(t{k}, w)" for k in range(998))
    model = model_of(f"(float[4, 4] t0) => (float[4, 4] y) {{ {chain} y = MatMul(t998, t0) }}", w=(4, 4))
    model.graph.node[500].name = HOSTILE
    page, run = report(cpu_stoker, model, flags=["--noOptimize"])  # which adds a kernel, to copy the output
    assert not re.search(r"(src|href)=|url\(", DATA.sub("", page))

    # With known times and peaks, what the page works out can be checked. Each kernel's floor is 128 FLOPs, or 2 µs.
    for kernel in run["kernels"]:
        kernel["milliseconds"] = 0.008 if kernel["name"] == HOSTILE else 0.004
    run["peaks"] = {"bytes": 1e9, "flops": {"FP32": 64e6}, "source": "A made-up device"}
    page = DATA.sub(lambda _: json.dumps(run).replace("<", r"\u003c"), page)
    visitor = Path(__file__).with_name("report_visitor.js").read_text()
    (tmp_path / "page.html").write_text(page.replace("</body>", f"<script>{visitor}</script></body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command = [browser, *flags, "--window-size=1400,900", f"--user-data-dir={tmp_path}", tmp_path / "page.html"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<output>(.*)</output>", shown)[1]))

    assert seen["graph"] == {"rows": 1002, "edges": 1002, "bars": 1000, "images": 0, "overflows": False}
    assert seen["first"] == {"cells": ["500", HOSTILE, "MatMul", "FP32", "8.0 µs", "25%compute"], "visible": True}
    assert seen["afterArrow"][:2] == ["501", "layer501"]
    assert seen["afterLink"][:2] == ["502", "layer502"]
    assert seen["slowest"][0][0].endswith("999")
    assert seen["slowest"][0][4:] == ["4.00 ms", "50%compute"]
    assert [cells[1] for cells in seen["filtered"]] == ["layer99"] + [f"layer99{k}" for k in range(8)]
    assert "A made-up device" in seen["method"]
