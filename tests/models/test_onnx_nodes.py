"""ONNX's own node tests. Each passes, or is refused for a stated reason; none is ever wrong."""

import re
from pathlib import Path

import node_cases
import pytest

MANUAL = Path(__file__).parents[2] / "docs/operators.md"


def test_the_manual_names_every_operator(cpu_stoker):
    lists = MANUAL.read_text().partition("## ONNX's node tests")[0]
    present = re.sub(r"It refuses the rest:[^.]*", "", lists)
    assert set(cpu_stoker.call("operators").split()) <= set(re.findall(r"[\w.]*\w", present))


@pytest.mark.parametrize("case", node_cases.CASES, ids=lambda case: case.name)
def test_node(batched_stoker, case):
    node_cases.check(batched_stoker, case)


@pytest.mark.parametrize("case", node_cases.REFUSED, ids=lambda case: case.name)
def test_refusal(cpu_stoker, case):
    with pytest.raises(cpu_stoker.Refused, match=r"not supported|only tensors are supported"):
        cpu_stoker.build(case.model)
