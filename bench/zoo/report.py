"""Makes the tables and the chart of docs/performance.md from what targets.py has measured."""

import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cases import DYNAMIC, PARTS, PRECISIONS, STORED_PEERS, TOLERANCES, WIDER, ZOO, Case, Size
from matplotlib import rc_context
from matplotlib.figure import Figure
from measure import Json
from reference import floor_milliseconds

PAGE = Path(__file__).parents[2] / "docs/performance.md"


@dataclass
class Target:
    what: str
    form: str  # of a figure, such as "{:.2f}x"
    bound: float
    at_least: bool
    measured: float | None
    where: str = ""

    @property
    def holds(self) -> bool:
        return self.measured is not None and (
            self.measured >= self.bound if self.at_least else self.measured <= self.bound
        )

    def row(self) -> list[str]:
        bound = ("≥ " if self.at_least else "≤ ") + re.sub(r":[^}]*", ":g", self.form).format(self.bound)
        measured = "not measured" if self.measured is None else self.form.format(self.measured)
        return [self.what, bound, measured if self.holds else f"**{measured}: missed**", self.where]


def label(case: Case) -> str:
    parts = [case.model, f"batch {case.size.batch}"]
    parts += [f"length {case.size.length}"] * (case.size.length != Size.length)
    parts += [case.precision.upper()] * (case.precision != "fp16")
    return ", ".join(parts + ["dynamic"] * bool(case.profile))


def table(headings: list[str], alignments: str, rows: Iterable[list[str]]) -> str:
    rule = "|" + "".join("--:|" if side == "r" else "---|" for side in alignments) + "\n"
    lines = ["| " + " | ".join(row) + " |\n" for row in (headings, *rows)]
    return "".join([lines[0], rule, *lines[1:]])


class Report:
    def __init__(self, results: dict[str, Json]) -> None:
        self.results = results

    def get(self, case: Case, figure: str) -> float:
        """Raises KeyError if it has not been measured."""
        return float(self.results[case.name][figure])

    def cell(self, case: Case, figure: str, form: str) -> str:
        return format(self.get(case, figure), form) if figure in self.results[case.name] else ""

    def speedup(self, case: Case) -> float:
        """Over the faster of the peer's two times, where it has two."""
        peers = [self.results[case.name].get("peer_ms"), STORED_PEERS.get(case)]
        return float(min(filter(None, peers))) / self.get(case, "ms")

    def slowdown(self, case: Case) -> float:
        return self.get(case, "ms") / self.get(case.static, "ms")

    def mean(self, what: str, bound: float, cases: list[Case]) -> Target:
        return Target(what, "{:.2f}x", bound, True, statistics.geometric_mean(map(self.speedup, cases)))

    def worst(
        self, what: str, form: str, bound: float, cases: list[Case], figure: str | Callable[[Case], float]
    ) -> Target:
        """A named figure need not have been measured for every case; the row says for how many it was."""
        if callable(figure):
            values = {case: figure(case) for case in cases}
        else:
            values = {case: self.get(case, figure) for case in cases if figure in self.results[case.name]}
        at_least = figure == self.speedup
        if not values:
            return Target(what, form, bound, at_least, None)
        case = (min if at_least else max)(values, key=values.__getitem__)
        return Target(
            what, form, bound, at_least, values[case], f"{label(case)} (of {len(values)})" if len(cases) > 1 else ""
        )

    def targets(self) -> Iterator[Target]:
        get, single = self.get, [case for case in ZOO if case.size.batch == 1]
        yield self.mean("the zoo at batch 1, geometric mean over the peer", 2, single)
        yield self.mean("the zoo at large batches, likewise", 1.6, [case for case in ZOO if case not in single])
        yield self.worst("each case of the zoo", "{:.2f}x", 1.2, ZOO, self.speedup)
        yield self.worst("rtdetrv2_r18 at batch 1", "{:.3f} ms", 0.5, [Case("rtdetrv2_r18", Size(1))], "ms")
        yield self.mean("the other architectures, geometric mean", 1.5, WIDER)
        yield self.worst("each of their cases", "{:.2f}x", 1, WIDER, self.speedup)
        yield self.worst("each case in BF16, TF32 and FP32", "{:.2f}x", 1, PRECISIONS, self.speedup)
        yield self.worst("a dynamic engine's time over a static one's", "{:.2f}x", 1.25, DYNAMIC, self.slowdown)
        yield self.worst("building from cold caches", "{:.1f} s", 20, ZOO + DYNAMIC, "build_s")
        yield self.worst("the same at level 0", "{:.1f} s", 3, ZOO, "level0_s")
        yield self.worst("the same with a timing cache", "{:.1f} s", 3, ZOO, "cached_s")
        yield self.worst("loading, once CUDA is up", "{:.0f} ms", 500, ZOO + DYNAMIC, "load_ms")
        yield self.worst(
            "creating a context and running once, less a run",
            "{:.1f} ms",
            5,
            ZOO,
            lambda case: get(case, "first_ms") - get(case, "ms"),
        )
        yield self.worst("host time of `enqueueV3`", "{:.1f} µs", 10, ZOO + WIDER, "enqueue_us")
        yield self.worst("the same with new addresses at each call", "{:.1f} µs", 50, ZOO + WIDER, "moving_enqueue_us")
        yield self.worst(
            "activation memory over the peak of live tensors",
            "{:.2f}x",
            1.2,
            ZOO + WIDER,
            lambda case: get(case, "activation_bytes") / get(case, "live_bytes"),
        )
        everything = list({case: None for part in PARTS.values() for case in part})
        yield self.worst(
            "an answer's error over its tolerance",
            "{:.2f}",
            1,
            everything,
            lambda case: get(case, "error") / TOLERANCES[case.precision],
        )

    def fp16_table(self, cases: list[Case]) -> str:
        def row(case: Case) -> list[str]:
            flops, size = self.get(case, "flops"), self.get(case, "bytes")
            times = [self.cell(case, "ms", ".3f"), self.cell(case, "wall_ms", ".3f"), self.cell(case, "peer_ms", ".3f")]
            floor = [f"{flops / 1e9:.1f}", f"{size / 1e6:.0f}", f"{floor_milliseconds(flops, size):.3f}"]
            return [
                case.model,
                str(case.size.batch),
                *times,
                f"{STORED_PEERS[case]:.3f}",
                f"**{self.speedup(case):.2f}**",
                *floor,
            ]

        headings = [
            "model",
            "batch",
            "ms",
            "by wall clock",
            "peer, rerun",
            "peer, stored",
            "ratio",
            "GFLOP",
            "MB",
            "floor, ms",
        ]
        rows = [headings, *map(row, sorted(cases, key=lambda case: case.size.batch > 1))]
        filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
        headings, *rows = map(list, zip(*filled, strict=True))
        return table(headings, "l" + "r" * (len(headings) - 1), rows)

    def precisions_table(self) -> str:
        names = list(dict.fromkeys(case.precision for case in PRECISIONS))
        rows: dict[tuple[str, str], list[str]] = {}
        for case in PRECISIONS:
            cells = [self.cell(case, "ms", ".3f"), self.cell(case, "peer_ms", ".3f"), f"**{self.speedup(case):.2f}**"]
            rows.setdefault((case.model, str(case.size.batch)), []).extend(cells)
        headings = [heading for name in names for heading in (f"{name.upper()}, ms", "peer", "ratio")]
        return table(
            ["model", "batch", *headings], "lr" + "r" * len(headings), ([*key, *row] for key, row in rows.items())
        )

    def dynamic_table(self) -> str:
        """A group of columns for each model."""
        columns: dict[str, list[list[str]]] = {}
        for case in DYNAMIC:
            varies_in_batch = len({size.batch for size in case.profile or ()}) > 1
            heading = f"{case.model}, {'batch' if varies_in_batch else 'length'}"
            size = case.size.batch if varies_in_batch else case.size.length
            times = [self.cell(timed, "ms", ".3f") for timed in (case, case.static)]
            columns.setdefault(heading, []).append([str(size), *times, f"**{self.slowdown(case):.2f}**"])
        headings = [heading for first in columns for heading in (first, "dynamic, ms", "static, ms", "ratio")]
        rows = ([cell for cells in groups for cell in cells] for groups in zip(*columns.values(), strict=True))
        return table(headings, "r" * len(headings), rows)

    def tables(self) -> dict[str, str]:
        return {
            "targets": table(["what", "target", "measured", "worst case"], "lrrl", map(Target.row, self.targets())),
            "zoo": self.fp16_table(ZOO),
            "wider": self.fp16_table(WIDER),
            "precisions": self.precisions_table(),
            "dynamic": self.dynamic_table(),
        }

    def chart(self) -> Figure:
        figure = Figure(figsize=(10, 4.2), layout="constrained")
        panels = {"The zoo, FP16": ZOO, "Other architectures, FP16": WIDER, "Other precisions": PRECISIONS}
        for axes, (title, cases) in zip(figure.subplots(1, 3, sharex=True), panels.items(), strict=True):
            for shift, name, colour in ((-0.2, "batch 1", "#c8501e"), (0.2, "large batch", "#3a6ea5")):
                chosen = [case for case in cases if (case.size.batch == 1) == (shift < 0)]
                places = [place + shift for place in range(len(chosen))]
                bars = axes.barh(places, [self.speedup(case) for case in chosen], 0.4, color=colour, label=name)
                axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
            axes.set_yticks(range(len(chosen)), [re.sub(r", batch \d+", "", label(case)) for case in chosen])
            axes.axvline(1, color="black", linewidth=0.8)
            axes.set(title=title, xlabel="times as fast as the peer")
            axes.margins(x=0.15, y=0.02)
            axes.invert_yaxis()
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
        return figure


def write(results: dict[str, Json]) -> bool:
    """Returns whether every target holds. A table replaces the one under the comment that names it."""
    report, page = Report(results), PAGE.read_text(encoding="utf-8")
    for name, text in report.tables().items():
        page = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", rf"\g<1>{text}", page)
    PAGE.write_text(page, encoding="utf-8")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "stoker", "font.size": 9}):
        report.chart().savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
    print(report.tables()["targets"])
    return all(target.holds for target in report.targets())
