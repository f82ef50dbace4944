"""The ways to run a graph. Each returns, for each run, the outputs in order."""

import contextlib
import functools
import json
import multiprocessing
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from batch import Batch
from graph import RUNS

COMMAND = Path(os.environ.get("STOKER", Path(__file__).parents[2] / "build/bin/stoker"))
TYPES = {"f": "float", "i": "int", "u": "uint"}
# Graphs are small, and run side by side.
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1"}
# Processes share a GPU by slices of time, so many at once are slower than a few.
TURNS_AT_THE_GPU = multiprocessing.Semaphore(3)


class Failed(Exception):
    """There was an error or a crash."""


@dataclass(frozen=True)
class Build:
    """`where` is "interpreted" or "emulated" for fuzz_runner, or "command" for the stoker command."""

    where: str
    target: str
    fp16: bool = False
    optimise: bool = True
    tuned: bool = False

    def __str__(self):
        traits = " fp16" * self.fp16 + " unoptimised" * (not self.optimise) + " tuned" * self.tuned
        return f"{self.where} {self.target}{traits}"


class Machines:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.model = self.folder / "model.onnx"
        self.runner = None
        self.batch = Batch(COMMAND, ENVIRONMENT)

    def run(self, graph, build, seed, show=False):
        onnx.save(graph.model(), self.model)
        if build.where == "command":
            return self.run_command(graph, build)
        return self.run_runner(graph, build, seed, show)

    def close(self):
        self.batch.close()
        if self.runner:
            self.runner.communicate()
            self.runner = None

    def run_runner(self, graph, build, seed, show):
        runs = []
        for run in range(RUNS if has_symbols(graph) else 1):
            stem = self.folder / f"run{run}"
            runs.append({"stem": str(stem), "shapes": [x.values[run].shape for x in graph.inputs]})
            for port, x in enumerate(graph.inputs):
                x.values[run].tofile(f"{stem}.{port}")
        request = {"model": str(self.model), "profile": graph.profile(), "runs": runs, "seed": seed, "show": show}
        reply = self.ask(request | vars(build) | {"emulated": build.where == "emulated"})
        return [[read_raw(**output) for output in outputs] for outputs in reply["runs"]]

    def ask(self, request):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.runner = self.runner or subprocess.Popen([COMMAND.with_name("fuzz_runner")], env=ENVIRONMENT, **pipes)
        print(json.dumps(request), file=self.runner.stdin, flush=True)
        line = self.runner.stdout.readline()
        if not line:
            status = self.runner.wait()
            self.close()
            raise Failed(f"crashed with status {status}")
        reply = json.loads(line)
        if "error" in reply:
            raise Failed(reply["error"])
        return reply

    def run_command(self, graph, build):
        engine = self.folder / "model.engine"
        device = "--device=cpu" if build.target == "cpu" else "--device=0"
        flags = ["--noTF32", *["--fp16"] * build.fp16, *["--noOptimize"] * (not build.optimise)]
        flags += ["--builderOptimizationLevel=0"] * (not build.tuned)
        flags += [f"--target={build.target}"] * build.target.startswith("sm_")
        # An untuned engine can be built without the GPU, which the other jobs are waiting for.
        flags += [f"--target={own_target()}" if build.target == "gpu" and not build.tuned else device]
        for bound in ("min", "opt", "max"):
            shapes = [
                f"{name}:{'x'.join(map(str, each[bound]))}" for name, each in graph.profile().items() if each[bound]
            ]
            flags += [f"--{bound}Shapes={','.join(shapes)}"] * bool(shapes)
        self.call(f"--onnx={self.model}", f"--saveEngine={engine}", "--skipInference", *flags)
        results = []
        for run in range(RUNS if has_symbols(graph) else 1):
            for x in graph.inputs:
                np.save(self.folder / x.name, x.values[run])
            inputs = ",".join(f"{x.name}:{self.folder / x.name}.npy" for x in graph.inputs)
            outputs = self.folder / "outputs.npz"
            once = ["--iterations=1", "--warmUp=0", "--duration=0", f"--saveOutputs={outputs}"]
            with contextlib.nullcontext() if build.target == "cpu" else TURNS_AT_THE_GPU:
                self.call(f"--loadEngine={engine}", device, *once, *[f"--loadInputs={inputs}"] * bool(inputs))
            with np.load(outputs) as saved:
                results.append(list(saved.values()))
        return results

    def call(self, *words):
        status, printed = self.batch.call(*words)
        if status != 0 or "Dropped a tactic" in printed:
            raise Failed(f"status {status}: {printed[-1000:]}")


@functools.cache
def own_target():
    query = ["nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"]
    return "sm_" + subprocess.check_output(query, text=True).strip().replace(".", "")


def has_symbols(graph):
    return any(each["min"] != each["max"] for each in graph.profile().values())


def read_raw(file, type, shape):
    return np.fromfile(file, bool if type == "boolean" else TYPES[type[0]] + type[1:]).reshape(shape)
