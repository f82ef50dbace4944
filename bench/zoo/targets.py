#!/usr/bin/env python3
"""Measures Stoker against its targets for speed, and rewrites the tables and the chart of docs/performance.md.

    python bench/zoo/targets.py [--parts PART ...] [--steps STEP ...] [--only MODEL ...] [--work FOLDER]

It needs a build with STOKER_TESTS, an idle GPU, and the packages that compare.py and models.py need. Each figure
replaces its like in the results file, so parts and steps can be run apart, given one --work folder.

prepare   weights, inputs, and ONNX Runtime's answers
peers     torch.compile at the same precision
build     the engines that are not there yet; the zoo's and the dynamic ones from a cold kernel cache
rebuild   the zoo's again from a cold kernel cache: at level 0, and with the first build's timing cache
time      loading, running and enqueueing; it checks the answers too
report    the tables and the chart; exits with 1 if a target is missed
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import reference
import report
import skeleton
from cases import PARTS, PRECISION_FLAGS, STORED_PEERS, WIDER, ZOO, Case, Size
from compare import error
from measure import Json, load_outputs, measure, peak_live_bytes, run_request, save_inputs

HERE = Path(__file__).parent
STEPS = ("prepare", "peers", "build", "rebuild", "time", "report")


def stem_of(work: Path, model: str, size: Size) -> Path:
    return work / f"{model}-{size}"


def prepare_model(work: Path, cases: list[Case]) -> dict[str, Json]:
    """Leaves the inputs and the answers of one model's cases in files, and returns the work of each."""
    path, model = skeleton.fill(cases[0].skeleton, work), skeleton.load(cases[0].skeleton)
    session = onnxruntime.InferenceSession(path)
    for size in {size for case in cases for size in (case.size, *(case.profile or ()))}:
        stem, feed = (
            stem_of(work, cases[0].model, size),
            skeleton.example_inputs(model, size.batch, size.length, seed=1),
        )
        stem.with_suffix(".json").write_text(json.dumps(save_inputs(feed, stem)))
        answers: dict[str, Any] = reference.answers_of(session, feed, reference.sampled_rows(size.batch))
        np.savez(stem, **answers)
    flops, traffic = reference.work_of_one_sample(path, model)
    return {
        case.name: {
            "flops": case.size.batch * flops,
            "bytes": reference.weight_bytes(model) + case.size.batch * traffic,
        }
        for case in cases
        if case in STORED_PEERS
    }


@dataclass
class Bench:
    cases: list[Case]
    programs: Path
    work: Path
    results: Path

    def note(self, name: str, figures: Json) -> None:
        """Saves them at once, so that a run which is cut short loses nothing."""
        print(name, json.dumps(figures), flush=True)
        results = json.loads(self.results.read_text()) if self.results.exists() else {}
        results.setdefault(name, {}).update(figures)
        rows = (f"  {json.dumps(name)}: {json.dumps(row, sort_keys=True)}" for name, row in sorted(results.items()))
        self.results.write_text("{\n" + ",\n".join(rows) + "\n}\n")

    def prepare(self) -> None:
        by_model = [
            [case for case in self.cases if case.model == model] for model in {case.model for case in self.cases}
        ]
        with ProcessPoolExecutor() as pool:
            for works in pool.map(prepare_model, [self.work] * len(by_model), by_model):
                for name, work in works.items():
                    self.note(name, work)

    def peers(self) -> None:
        """Each part's side by side: all at once would not fit in the GPU's memory."""
        for part in ("zoo", "wider", "precisions"):
            if cases := [case for case in PARTS[part] if case in self.cases]:
                models, precisions = {case.model for case in cases}, {case.precision for case in cases}
                command = [sys.executable, f"{HERE}/peers.py", "default", *models, "--precisions", *precisions]
                with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                    for row in (json.loads(line) for line in process.stdout or () if line.startswith("{")):
                        self.note(Case(row["model"], Size(row["batch"]), row["precision"]).name, {"peer_ms": row["ms"]})

    def inputs_of(self, model: str, size: Size) -> Json:
        inputs: Json = json.loads(stem_of(self.work, model, size).with_suffix(".json").read_text())
        return inputs

    def engine_of(self, case: Case) -> Path:
        return self.work / f"{case.engine}.engine"

    def build_seconds(self, case: Case, engine: Path, *flags: str) -> float:
        """Of the whole command. Its verbose log is left beside the engine."""
        words = [f"--onnx={self.work / case.model}.onnx", f"--saveEngine={engine}", *PRECISION_FLAGS[case.precision]]
        for which, size in zip(("min", "opt", "max"), case.profile or [case.size] * 3, strict=True):
            inputs = self.inputs_of(case.model, size).items()
            words += [f"--{which}Shapes=" + ",".join(f"{name}:{'x'.join(map(str, x['shape']))}" for name, x in inputs)]
        words += ["--skipInference", "--verbose", "--profilingVerbosity=detailed", *flags]
        with tempfile.TemporaryDirectory() as cold, engine.with_suffix(".log").open("w") as log:
            environment = {**os.environ, "STOKER_CACHE_DIR": cold} if case in ZOO or case.profile else None
            start = time.perf_counter()
            subprocess.run([self.programs / "stoker", *words], env=environment, stdout=log, check=True)
            return round(time.perf_counter() - start, 2)

    def timing_cache_of(self, case: Case) -> str:
        return f"--timingCacheFile={self.work / case.engine}.cache"

    def build(self) -> None:
        for case in self.cases:
            if not self.engine_of(case).exists():
                flags = [self.timing_cache_of(case)] if case in ZOO else []
                self.note(case.name, {"build_s": self.build_seconds(case, self.engine_of(case), *flags)})

    def rebuild(self) -> None:
        for case in (case for case in self.cases if case in ZOO):
            for figure, flag in (
                ("level0_s", "--builderOptimizationLevel=0"),
                ("cached_s", self.timing_cache_of(case)),
            ):
                engine = self.work / f"{case.engine}-{figure}.engine"
                self.note(case.name, {figure: self.build_seconds(case, engine, flag)})
                engine.unlink()

    def time(self) -> None:
        """An engine of the zoo gets a process of its own, so that its load pays for each library that it needs."""
        by_engine: dict[str, list[Case]] = {}
        for case in self.cases:
            by_engine.setdefault(case.engine, []).append(case)
        alone = [[cases] for cases in by_engine.values() if cases[0] in ZOO]
        for batch in filter(None, [*alone, [cases for cases in by_engine.values() if cases[0] not in ZOO]]):
            requests = [(self.engine_of(cases[0]), [self.request(case) for case in cases]) for cases in batch]
            for cases, engine in zip(batch, measure(self.programs / "bench_engine", requests), strict=True):
                for case, run in zip(cases, engine["runs"], strict=True):
                    self.note(case.name, self.figures(case, engine, run))

    def request(self, case: Case) -> Json:
        wall_runs = 1000 if case in ZOO + WIDER and case.size.batch == 1 else 0
        return run_request(
            self.inputs_of(case.model, case.size), self.work / case.name, timed=True, wall_runs=wall_runs
        )

    def figures(self, case: Case, engine: Json, run: Json) -> Json:
        want = dict(np.load(stem_of(self.work, case.model, case.size).with_suffix(".npz")))
        got = {name: array[reference.sampled_rows(case.size.batch)] for name, array in load_outputs(run, want).items()}
        reals = {name: value for name, value in run.items() if name != "outputs"}
        reals |= {"error": error(got, want), "load_ms": engine["load_ms"]}
        counts = {"activation_bytes": engine["activation_bytes"], "live_bytes": peak_live_bytes(engine["steps"])}
        return {name: float(f"{value:.4g}") for name, value in reals.items()} | counts | {"steps": len(engine["steps"])}

    def report(self) -> None:
        sys.exit(0 if report.write(json.loads(self.results.read_text())) else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="models, or cases such as resnet50-fp16-b64")
    parser.add_argument("--programs", type=Path, default=HERE.parents[1] / "build/bin")
    parser.add_argument("--work", type=Path, help="where models and engines are kept; 20 GB for all parts")
    parser.add_argument("--results", type=Path, default=HERE / "results.json")
    args = parser.parse_args()
    cases = dict.fromkeys(case for part in args.parts for case in PARTS[part])
    chosen = [case for case in cases if not args.only or {case.model, case.name} & set(args.only)]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(chosen, args.programs, args.work or Path(scratch), args.results)
        bench.work.mkdir(parents=True, exist_ok=True)
        for step in args.steps:
            getattr(bench, step)()


if __name__ == "__main__":
    main()
