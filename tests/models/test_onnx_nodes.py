"""ONNX's own node tests. Each passes, or is refused for its reason in node_cases.REFUSED; none is ever wrong."""

import re
from pathlib import Path

import node_cases
import pytest

MANUAL = Path(__file__).parents[2] / "docs/operators.md"
OPERATORS = set(re.findall(r"\w+", "".join(re.findall(r"^\| [a-z]+ \|(.*)$", MANUAL.read_text(), re.MULTILINE))))
CASES = [c for c in node_cases.CASES if all(node.op_type in OPERATORS | {"Constant"} for node in c.model.graph.node)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(stoker, case):
    if refusal := node_cases.refusal_of(case):
        _, message, reason = refusal
        with pytest.raises(stoker.Refused, match=message):
            node_cases.check(stoker, case)
        pytest.xfail(reason)
    node_cases.check(stoker, case)
