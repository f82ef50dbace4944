#!/usr/bin/env python3
"""Holds a Stoker build against ONNX Runtime's answers and the peers' times. Needs numpy, onnx and onnxruntime.

    python compare.py STOKER [--only NAME ...] [--small] [--tolerance T] [-- STOKER FLAGS]

The flags default to --fp16. With --device=cpu among them the peer is ONNX Runtime, timed now; otherwise it is
peers.json, which holds for an H100 only. A bare --calibData among them gets a folder of other inputs. Exits 0 if every
answer is right.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from reference import answers_of, sampled_rows
from skeleton import Tensors, example_inputs, fill


@dataclass
class Run:
    outputs: Tensors
    milliseconds: float
    build_seconds: float


@dataclass
class Result:
    graph: str
    batch: int
    error: float = np.inf
    speedup: float | None = None


def run_stoker(stoker: str, model: Path, flags: list[str], feed: Tensors, iterations: int) -> Run:
    """Builds and saves an engine, then runs it in a new process."""
    folder = model.parent
    shapes = ",".join(f"{name}:{'x'.join(map(str, array.shape))}" for name, array in feed.items())

    def call(*words: str) -> None:
        subprocess.run([stoker, f"--shapes={shapes}", *words], check=True, capture_output=True, text=True)

    start = time.perf_counter()
    call(f"--onnx={model}", f"--saveEngine={folder}/engine", "--skipInference", *flags)
    build_seconds = time.perf_counter() - start
    for name, array in feed.items():
        np.save(folder / f"{name}.npy", array)
    call(
        f"--loadEngine={folder}/engine",
        "--loadInputs=" + ",".join(f"{name}:{folder / name}.npy" for name in feed),
        "--noDataTransfers",
        "--useCudaGraph",
        "--duration=0",
        f"--iterations={iterations}",
        f"--saveOutputs={folder}/out.npz",
        f"--exportTimes={folder}/times.json",
        *(flag for flag in flags if flag.startswith("--device")),
    )
    times = [run["computeMs"] for run in json.loads((folder / "times.json").read_text())]
    return Run(dict(np.load(folder / "out.npz")), statistics.median(times), build_seconds)


def relative(got: NDArray[Any], want: NDArray[Any]) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def error(got: Tensors, want: Tensors) -> float:
    """The worst relative L2 error over the outputs, with a detector's boxes and scores judged apart."""
    for name, wanted in want.items():
        if got[name].shape != wanted.shape or got[name].dtype != wanted.dtype or not np.isfinite(got[name]).all():
            return np.inf
    if "detections" in want:
        parts = (slice(4), slice(4, None))
        return max(relative(got["detections"][:, rows], want["detections"][:, rows]) for rows in parts)
    if "labels" in want:
        # Near ties reorder the rows, so each box meets its nearest of the same label. Four in five must lie within
        # tolerance * 100 pixels.
        pixels = np.abs(got["boxes"][:, None] - want["boxes"][:, :, None]).max(-1)
        nearest = np.where(got["labels"][:, None] == want["labels"][:, :, None], pixels, 1e9).min(-1)
        return max(float(np.quantile(nearest, 0.8)) / 100, relative(got["scores"], want["scores"]))
    return max(relative(got[name], wanted) for name, wanted in want.items())


def error_of_sampled_rows(session: onnxruntime.InferenceSession, feed: Tensors, got: Tensors, batch: int) -> float:
    rows = sampled_rows(batch)
    return error({name: array[rows] for name, array in got.items()}, answers_of(session, feed, rows))


def milliseconds(session: onnxruntime.InferenceSession, feed: Tensors) -> float:
    start = time.perf_counter()
    session.run(None, feed)
    return 1e3 * (time.perf_counter() - start)


def compare(stoker: str, flags: list[str], path: Path, cases: list[dict[str, Any]]) -> Iterator[Result]:
    """Runs one graph at each case's batch size, and prints a line for each."""
    model, session = onnx.load(path), onnxruntime.InferenceSession(path)
    on_cpu = "--device=cpu" in flags
    for case in cases:
        batch, sequence = case["batch"], case.get("sequence", 128)
        label = f"{path.stem:18} b{batch:<3}"
        feed = example_inputs(model, batch, sequence, seed=1)
        samples = Path(tempfile.mkdtemp(dir=path.parent))
        if "--calibData" in flags:
            other_inputs: dict[str, Any] = example_inputs(model, batch, sequence, seed=2)
            np.savez(samples / "0.npz", **other_inputs)
        build_flags = [f"{flag}={samples}" if flag == "--calibData" else flag for flag in flags]
        try:
            run = run_stoker(stoker, path, build_flags, feed, 5 if on_cpu else 200)
        except subprocess.CalledProcessError as failure:
            print(label, "FAILED:", (failure.stdout + failure.stderr)[-400:], flush=True)
            yield Result(path.stem, batch)
            continue
        worst = error_of_sampled_rows(session, feed, run.outputs, batch)
        peer = statistics.median(milliseconds(session, feed) for _ in range(5)) if on_cpu else case["ms"]
        speedup = peer / run.milliseconds
        print(
            f"{label} {run.milliseconds:9.3f} ms  peer {peer:9.3f} ms  {speedup:5.2f}x  error {worst:.1e}"
            f"  build {run.build_seconds:.0f} s",
            flush=True,
        )
        yield Result(path.stem, batch, worst, speedup)


def mean_speedups(results: list[Result]) -> Iterator[str]:
    """A model's second export, such as bert_base.dynamo, is checked but not counted twice."""
    for title, single in (("batch 1", True), ("large batch", False)):
        counted = [result for result in results if "." not in result.graph and (result.batch == 1) == single]
        if speedups := [result.speedup for result in counted if result.speedup]:
            yield f"{title} {statistics.geometric_mean(speedups):.2f}x (worst {min(speedups):.2f}x)"


def main(words: list[str]) -> int:
    if "--" not in words:
        words = [*words, "--", "--fp16"]
    cut = words.index("--")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stoker")
    parser.add_argument("--zoo", type=Path, default=Path(__file__).parent)
    parser.add_argument("--only", nargs="+", help="graphs to run, such as resnet50 or bert_base.dynamo")
    parser.add_argument("--small", action="store_true", help="batch 1 only")
    parser.add_argument("--tolerance", type=float, default=1e-2)
    args, flags = parser.parse_args(words[:cut]), words[cut + 1 :]
    peers = [case for case in json.loads((args.zoo / "peers.json").read_text()) if case["batch"] == 1 or not args.small]

    results: list[Result] = []
    for skeleton in sorted((args.zoo / "graphs").glob("*.gz")):
        graph = skeleton.name.removesuffix(".onnx.gz")
        if args.only and graph not in args.only:
            continue
        cases = [case for case in peers if case["model"] == graph.split(".")[0]]
        with tempfile.TemporaryDirectory() as scratch:
            results += compare(args.stoker, flags, fill(skeleton, Path(scratch)), cases)

    right = sum(result.error <= args.tolerance for result in results)
    print(f"{right} of {len(results)} right;", "; ".join(mean_speedups(results)))
    return 0 if results and right == len(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
