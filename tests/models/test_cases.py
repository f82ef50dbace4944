"""Small models with their right outputs, each after a fault that a runtime really had. case.json says which."""

import json
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

CASES = sorted((Path(__file__).parent / "cases").iterdir())


def load(data_set, kind, values):
    return {v.name: numpy_helper.to_array(onnx.load_tensor(data_set / f"{kind}_{k}.pb")) for k, v in enumerate(values)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(stoker, case):
    settings = json.loads((case / "case.json").read_text())
    graph = onnx.load(case / "model.onnx", load_external_data=False).graph
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    for data_set in data_sets:
        got = stoker.run(case / "model.onnx", load(data_set, "input", graph.input), "--noTF32", *settings["flags"])
        stoker.assert_same(got, load(data_set, "output", graph.output), rtol=settings["rtol"], atol=settings["atol"])
