"""What targets.py builds and runs, part by part."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from skeleton import GRAPHS, WIDER_GRAPHS

PRECISION_FLAGS = {"fp16": ["--fp16"], "bf16": ["--bf16"], "tf32": [], "fp32": ["--noTF32"]}
# The relative L2 error that is allowed against ONNX Runtime's FP32.
TOLERANCES = {"fp16": 1e-2, "bf16": 8e-2, "tf32": 1e-2, "fp32": 1e-4}


@dataclass(frozen=True)
class Size:
    batch: int
    length: int = 128

    def __str__(self) -> str:
        return f"b{self.batch}" + (f"x{self.length}" if self.length != Size.length else "")


@dataclass(frozen=True)
class Case:
    model: str
    size: Size
    precision: str = "fp16"
    profile: tuple[Size, Size, Size] | None = None  # least, optimum and greatest, if the engine is dynamic

    @property
    def engine(self) -> str:
        return "-".join([self.model, self.precision, *map(str, self.profile or [self.size])])

    @property
    def name(self) -> str:
        return f"{self.engine}@{self.size}" if self.profile else self.engine

    @property
    def static(self) -> "Case":
        return replace(self, profile=None)

    @property
    def skeleton(self) -> Path:
        file = f"{self.model}.onnx.gz"
        return GRAPHS / file if (GRAPHS / file).exists() else WIDER_GRAPHS / file


def stored_peers(graphs: Path) -> dict[Case, float]:
    """The best times that earlier, longer searches found, in FP16."""
    rows = json.loads((graphs.parent / "peers.json").read_text())
    return {Case(row["model"], Size(row["batch"])): row["ms"] for row in rows}


STORED_PEERS = stored_peers(GRAPHS) | stored_peers(WIDER_GRAPHS)
ZOO = list(stored_peers(GRAPHS))
WIDER = list(stored_peers(WIDER_GRAPHS))
PRECISIONS = [
    Case(model, Size(batch), precision)
    for precision in ("bf16", "tf32", "fp32")
    for model in ("resnet50", "vit_b16", "bert_base")
    for batch in (1, 64)
]
# The ends of each range, and sizes just past those that the builder tunes for, which are served worst.
LENGTHS = (16, 17, 33, 48, 65, 100, 129, 200, 256, 257, 321, 384, 385, 512)
BATCHES = (1, 2, 3, 5, 7, 9, 13, 17, 24, 25, 33, 48, 49, 64)
DYNAMIC = [
    *(Case("bert_base", Size(1, n), profile=(Size(1, 16), Size(1), Size(1, 512))) for n in LENGTHS),
    *(Case("resnet50", Size(n), profile=(Size(1), Size(8), Size(64))) for n in BATCHES),
]
PARTS = {
    "zoo": ZOO,
    "wider": WIDER,
    "precisions": PRECISIONS,
    "dynamic": DYNAMIC + [case.static for case in DYNAMIC],
}
