#!/usr/bin/env python3
"""Writes docs/operators.md from the operator table, and from a run of ONNX's node tests on each device.

python tests/models/write_manual.py

On a machine with no GPU, the page keeps the row that it has for one.
"""

import collections
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import onnx
import onnxruntime

sys.path.append(str(Path(__file__).parents[1]))
import node_cases
from batch import Batch
from conftest import COMMAND, Stoker, has_gpu

MANUAL = Path(__file__).parents[2] / "docs/operators.md"


def passes_on_onnx_runtime(case):
    model = node_cases.with_numpy_types(case.model)
    model.ir_version = min(model.ir_version, 10)
    try:
        for given, expected in case.data_sets:
            got = Stoker.reference(model, node_cases.for_numpy(node_cases.named(model.graph.input, given)))
            want = node_cases.for_numpy(node_cases.named(model.graph.output, expected))
            Stoker.assert_same(got, want, **node_cases.tolerance(case))
    except Exception:  # its errors have no other base
        return False
    return True


def newest_opset(case):
    return max(opset.version for opset in case.model.opset_import)


def row_of_gpu(stoker, cases):
    if not has_gpu():
        return "".join(re.findall(r"\| Stoker, NVIDIA .*\n", MANUAL.read_text()))
    for case in cases:
        node_cases.check(stoker, case)
    name = subprocess.check_output(["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"], text=True)
    return f"| Stoker, NVIDIA {name.strip().removeprefix('NVIDIA ')} | {len(cases)} (100.0%) |\n"


def main():
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    cases = node_cases.CASES
    refused = collections.defaultdict(list)
    for case in node_cases.REFUSED:
        refused[node_cases.reason_to_refuse(case)].append(case.name.removeprefix("test_"))
    with tempfile.TemporaryDirectory() as folder:
        operators = Stoker("cpu", Path(folder)).call("operators").split()
        stoker = Stoker("cpu", Path(folder), Batch(COMMAND))
        needed_constants = sum(node_cases.check(stoker, case) for case in cases)  # a failure ends the script
        gpu_row = row_of_gpu(Stoker("0", Path(folder), stoker.batch), cases)
        stoker.batch.close()
    theirs = [case for case in cases if passes_on_onnx_runtime(case)]
    their_opset = max(map(newest_opset, theirs))
    older = sum(newest_opset(case) <= their_opset for case in cases)
    replaced = sum(bool(node_cases.QUIRKS.search(c.name) or node_cases.NOISY.search(c.name)) for c in cases)
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    present = {*operators, "Constant"}

    def names(chosen):
        return ", ".join(sorted(chosen)) + "."

    def share(count):
        return f"{count} ({count / len(cases):.1%})"

    paragraphs = [
        "# Operators",
        "<!-- Written by tests/models/write_manual.py. -->",
        f"Stoker has {len(standard & present)} of the {len(standard)} operators of ONNX {onnx.__version__}. "
        "[ONNX models](onnx.md) gives their limits, and `stoker check model.onnx` says whether a model can be built.",
        names(standard & present),
        "It refuses the rest: " + names(standard - present),
        "## Beyond the standard",
        names(present - standard),
        "## ONNX's node tests",
        f"Of ONNX's {len(node_cases.ALL_CASES)} node tests, {len(cases)} are of the default domain, have only "
        "numeric and bool tensors as inputs and outputs, and are not about random numbers, text or images.",
        "| Runtime | Tests passed |\n|---|---|\n"
        f"| Stoker, CPU device | {share(len(cases))} |\n"
        f"{gpu_row}"
        f"| ONNX Runtime {onnxruntime.__version__}, CPU | {share(len(theirs))} |",
        f"{needed_constants} of Stoker's feed axes or the like as inputs, which the harness binds as constants. In "
        f"{replaced}, a quirk puts the stored answer out of the tolerance's reach, and Stoker is held to ONNX "
        "Runtime's or to ONNX's reference in FP64; `tests/models/node_cases.py` says why. "
        "ONNX Runtime is always held to the stored "
        f"answer, and gets Casts around the types that NumPy lacks. It passes no test beyond opset {their_opset}; "
        f"{older} are within that.",
        f"{len(node_cases.ALL_CASES) - len(cases) - len(node_cases.REFUSED)} more expect NumPy's own random numbers; "
        "the random operators are tested by their distributions instead. Stoker refuses the rest with an error:",
        *(f"**{reason}** ({len(tests)}): " + names(tests) for reason, tests in sorted(refused.items())),
    ]
    wrapped = (text if text.startswith("|") else textwrap.fill(text, 120) for text in paragraphs)
    MANUAL.write_text("\n\n".join(wrapped) + "\n")


if __name__ == "__main__":
    main()
