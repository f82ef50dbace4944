"""Holds Stoker against ONNX Runtime on seeded random graphs, and shrinks each graph on which they disagree."""

import argparse
import contextlib
import functools
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import numpy as np
import operators
import patterns
from graph import Graph
from machines import Build, Failed, Machines
from maker import Maker

MOTIFS = operators.MOTIFS | patterns.MOTIFS
# Unit roundoff, by whether FP16 is allowed. FP32's leaves room for long sums and for approximate functions.
ROUNDING = {False: 2.0**-20, True: 2.0**-11}
DISTURBED_RUNS = 12

UNOPTIMISED = Build("command", "cpu", optimise=False)
# The builds that a graph gets in each suite. Where a suite has several lists, seeds take turns.
SUITES = {
    "cpu": [[Build("interpreted", "cpu"), Build("interpreted", "cpu", optimise=False)]],
    "planned": [
        [Build("interpreted", "sm_90"), Build("interpreted", "sm_75", fp16=True)],
        [Build("interpreted", "sm_75"), Build("interpreted", "sm_90", fp16=True)],
    ],
    "emulated": [[Build("emulated", target, fp16)] for target in ("sm_90", "sm_75") for fp16 in (True, False)],
    "command": [[Build("command", "cpu", tuned=True), UNOPTIMISED]],
    "gpu": [
        [Build("command", "gpu", fp16=True), UNOPTIMISED],
        [Build("command", "gpu"), UNOPTIMISED],
        [Build("command", "gpu", fp16=True), UNOPTIMISED],
        [Build("command", "gpu"), UNOPTIMISED],
        [Build("command", "gpu", fp16=True), Build("command", "gpu", optimise=False)],
    ],
    "tuned": [
        [Build("command", "gpu", fp16=True, tuned=True)],
        [Build("command", "gpu", tuned=True)],
        [Build("command", "sm_75", fp16=True, tuned=True)],
    ],
}


def random_graph(seed):
    """Each graph draws on only a few kinds of motif, so that those meet often."""
    maker = Maker(seed)
    kinds = maker.choices(list(MOTIFS), MOTIFS.values(), k=maker.randint(3, 8))
    for _ in range(maker.randint(3, 14)):
        maker.grow(maker.choice(kinds))
    graph = maker.finish()
    return graph if graph.outputs else random_graph(seed + 2**32)


def distance(a, b):
    with np.errstate(invalid="ignore"):
        gaps = np.where(a == b, 0, np.abs(a.astype(np.float64) - b))
    return np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0)


def disagreement(graph, results, fp16):
    """An output may be off by a few roundings, or by as much as rounding each operand is seen to move it."""
    rounding = ROUNDING[fp16]
    rng = np.random.default_rng(0)
    for run, outputs in enumerate(results):
        disturbed = []
        for port, (y, got) in enumerate(zip(graph.outputs, outputs, strict=True)):
            want = y.values[run]
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                return f"run {run}: {y.name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
            error = distance(got, want)
            allowed = 4 * rounding * np.abs(want).max(initial=0) if want.dtype.kind == "f" else 0
            if error <= allowed:
                continue
            disturbed = disturbed or [graph.disturbed(run, 4 * rounding, rng) for _ in range(DISTURBED_RUNS)]
            allowed += 2 * max(distance(each[port], want) for each in disturbed)
            if error > allowed:
                return f"run {run}: {y.name} is off by {error:.3g}, where {allowed:.3g} is allowed"
    return None


def fault_of(machines, graph, build, seed, show=False):
    try:
        return disagreement(graph, machines.run(graph, build, seed, show), build.fp16)
    except Failed as failure:
        return str(failure)


def smaller_graphs(graph):
    for node in graph.nodes:
        yield Graph(graph.nodes, node.outputs[:1])
    for y in graph.outputs:
        yield Graph(graph.nodes, [other for other in graph.outputs if other is not y])
    for node in reversed(graph.nodes):
        if node.outputs[0].dtype == np.float32 and not set(node.outputs) & set(graph.outputs):
            yield Graph([other for other in graph.nodes if other is not node], graph.outputs)


def shrink(graph, fails):
    """Drops outputs, and turns nodes into inputs, for as long as the graph still fails."""

    def is_progress(other):
        is_smaller = (len(other.nodes), len(other.outputs)) < (len(graph.nodes), len(graph.outputs))
        return other.outputs and is_smaller and all(np.isfinite(y.magnitude) for y in other.outputs) and fails(other)

    while smaller := next(filter(is_progress, smaller_graphs(graph)), None):
        graph = smaller
    return graph


def reports_on(seeds, suite, shrinks=True, show=False):
    """Yields each seed and its report, which is None if the graph passes."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Machines(folder)) as machines:
        for seed in seeds:
            graph, report = random_graph(seed), None
            for build in SUITES[suite][seed % len(SUITES[suite])]:
                fault = functools.partial(fault_of, machines, build=build, seed=seed)
                if found := fault(graph):
                    small = shrink(graph, fault) if shrinks else graph
                    report = f"seed {seed}, {build}: {fault(small) if shrinks else found}\n{small}\n"
                    if show:
                        fault(small, show=True)
                    break
            yield seed, report


def check(seeds, suite):
    """Returns a report for each graph that fails."""
    return [report for _, report in reports_on(seeds, suite) if report]


def work(options, next_seed, failures):
    """One job. All draw seeds in order and finish what they draw, so a later run can go on from `next_seed`."""
    deadline = time.monotonic() + options.seconds

    def draw():
        with next_seed.get_lock():
            if next_seed.value == options.first + options.count or time.monotonic() > deadline:
                return None
            next_seed.value += 1
            return next_seed.value - 1

    for seed, report in reports_on(iter(draw, None), options.suite, not options.no_shrink, options.show):
        if report:
            print(report, flush=True)
            with failures.get_lock():
                failures.value += 1
        elif options.verbose:
            print(f"seed {seed} passed", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="of graphs")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop early, after about this long")
    parser.add_argument("--jobs", type=int, default=1, help="how many graphs run at once")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--show", action="store_true", help="print a failing graph's programs")
    parser.add_argument("--verbose", action="store_true", help="name each seed that passes")
    options = parser.parse_args()

    next_seed, failures = multiprocessing.Value("q", options.first), multiprocessing.Value("q", 0)
    jobs = [multiprocessing.Process(target=work, args=(options, next_seed, failures)) for _ in range(options.jobs)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    failed = failures.value + sum(job.exitcode != 0 for job in jobs)
    print(f"{next_seed.value - options.first} graphs, {failed} failed; the next seed is {next_seed.value}")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
