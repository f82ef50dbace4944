"""Drives the program bench_engine, which measures engines through the C++ API."""

import json
import math
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from skeleton import Tensors

Json = dict[str, Any]

ELEMENT_BYTES = {"FP64": 8, "INT64": 8, "FP32": 4, "INT32": 4, "FP16": 2, "BF16": 2, "BOOL": 1}


def save_inputs(inputs: Tensors, stem: Path) -> Json:
    files = {name: f"{stem}.in{number}" for number, name in enumerate(inputs)}
    for name, array in inputs.items():
        array.tofile(files[name])
    return {name: {"shape": array.shape, "file": files[name]} for name, array in inputs.items()}


def run_request(inputs: Json, stem: Path, *, timed: bool = False, wall_runs: int = 0, replays: int = 0) -> Json:
    """Its answer has `outputs`, and more for each option.

    timed      `ms`, the steady time, and `first_ms`, to create a context and run it once
    wall_runs  `wall_ms`, a wall clock's mean over so many runs, and the host time of `enqueueV3` with the same
               addresses and with ever new ones: `enqueue_us` and `moving_enqueue_us`
    replays    `differing_runs`, of so many by one context alone and by each of two at once
    """
    return {"inputs": inputs, "outputs": f"{stem}.out", "timed": timed, "wall_runs": wall_runs, "replays": replays}


def measure(program: Path, requests: Sequence[tuple[Path, list[Json]]], *target: str) -> list[Json]:
    """Loads each engine and does its runs, in one process.

    An answer has `load_ms`, `activation_bytes`, `steps` and `runs`. With a target, such as sm_90, no GPU is needed and
    nothing can run.
    """
    lines = "".join(json.dumps({"engine": str(engine), "runs": runs}) + "\n" for engine, runs in requests)
    done = subprocess.run([program, *target], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def load_outputs(run: Json, like: Tensors) -> Tensors:
    return {
        name: np.fromfile(saved["file"], like[name].dtype).reshape(saved["shape"])
        for name, saved in run["outputs"].items()
    }


def peak_live_bytes(steps: list[Json]) -> int:
    """The most that the tensors between steps hold at once. Each lives from its first step to its last."""
    spans: dict[str, tuple[int, int, int]] = {}
    for number, step in enumerate(steps):
        for tensor in step["Inputs"] + step["Outputs"]:
            if tensor["Name"].startswith("(temporary"):
                first, _, size = spans.get(tensor["Name"], (number, number, 0))
                size = max(size, math.prod(tensor["Dimensions"]) * ELEMENT_BYTES[tensor["Format/Datatype"]])
                spans[tensor["Name"]] = first, number, size
    return max(sum(size for first, last, size in spans.values() if first <= now <= last) for now in range(len(steps)))
