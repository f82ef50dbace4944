"""Engines of each format version, which every release must open and run. fixtures/make.py says what they hold."""

import json
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parent / "fixtures"
NAMES = sorted(path.name.removesuffix(".outputs.npz") for path in FOLDER.glob("*.outputs.npz"))
TOLERANCES = {"narrow": 0.02, "calibrated": 0.1}


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_its_outputs(stoker, name):
    inputs, outputs = (dict(np.load(FOLDER / f"{name}.{part}.npz")) for part in ("inputs", "outputs"))
    got = stoker.run(FOLDER / f"{name}.engine", inputs)
    stoker.assert_same(got, outputs, rtol=1e-5, atol=TOLERANCES.get(name.rpartition("_")[2], 1e-5))


def test_metadata_and_profiles_last(cpu_stoker):
    facts = json.loads(cpu_stoker.call("inspect", "--json", FOLDER / "format_1_narrow.engine"))
    assert facts["metadata"] == {"labels": "cat, café"}
    assert [profile["shapes"]["x"] for profile in facts["profiles"]] == [
        [[1, 32], [2, 32], [4, 32]],
        [[5, 32], [6, 32], [9, 32]],
    ]


def test_a_promise_about_a_dimension_lasts(cpu_stoker):
    with pytest.raises(cpu_stoker.Refused, match="multiple of 2"):
        cpu_stoker.run(FOLDER / "format_1_multiples.engine", {"x": np.ones((3, 3), np.float32)})


def test_another_gpu_compiles_it_again_unless_that_is_forbidden(compiler):
    load = [f"--loadEngine={FOLDER}/format_1_gpu.engine", "--target=sm_86", "--skipInference"]
    [warning] = [line for line in compiler.call(*load).splitlines() if "[W]" in line]
    assert "built for another device (sm_75)" in warning
    with pytest.raises(compiler.Refused, match="forbidden"):
        compiler.call(*load, "--noRecompile")
