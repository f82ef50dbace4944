#!/usr/bin/env python3
"""Holds pretrained models in low precision against ONNX Runtime in FP32. docs/precision.md has the rules and figures.

    python accuracy.py export FOLDER [NAME ...]            needs torch, transformers, timm and onnxscript
    python accuracy.py check FOLDER STOKER [CHECK ...] [-- FLAG ...]   needs numpy, scikit-image and onnxruntime

Exporting downloads the weights. A check is a name such as t5, resnet50:fp8 or resnet18:qdq; the default is all. The
flags default to --device=cpu. The status is 0 if every check holds.
"""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pretrained
from hub_models import Tensors, export_minilm, run_stoker, save
from numpy.typing import NDArray

LENGTHS = (1, 7, 128, 511)
LEAST_COSINE = 0.999
TEXT = Path(__file__).parents[1] / "LICENSE"

CROPS = 500
CALIBRATION_CROPS = 100
BATCH = 20
CLEAR_MARGIN = 1.0  # between the first two logits: the winner is e times as likely as the runner-up
LEAST_AGREEMENT = 0.95
# Photographs that come inside scikit-image's package. No photograph is in both sets.
FOR_CALIBRATION = ("camera", "coins", "grass", "hubble_deep_field", "immunohistochemistry", "stereo_motorcycle")
FOR_TESTING = ("astronaut", "brick", "chelsea", "clock", "coffee", "gravel", "moon", "rocket")


def save_tokens(path: Path, repository: str) -> None:
    from transformers import AutoTokenizer

    tokenize = AutoTokenizer.from_pretrained(repository)
    rows = {str(n): tokenize(TEXT.read_text(), truncation=True, max_length=max(n, 2)).input_ids[:n] for n in LENGTHS}
    np.savez(path.with_suffix(".npz"), **rows)


def export_sentence_encoder(path: Path) -> None:
    export_minilm(path)
    save_tokens(path, "sentence-transformers/all-MiniLM-L6-v2")


def export_t5_encoder(repository: str, path: Path) -> None:
    import torch
    from transformers import T5EncoderModel

    model = T5EncoderModel.from_pretrained(repository)
    inputs = {name: torch.ones(2, 9, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    save(path, model, lambda *tensors: model(*tensors).last_hidden_state, inputs, [[0, 1]] * 2)
    save_tokens(path, repository)


EXPORTS: dict[str, Callable[[Path], None]] = {
    "minilm": export_sentence_encoder,
    "t5": partial(export_t5_encoder, "google-t5/t5-small"),
    "flan_t5": partial(export_t5_encoder, "google/flan-t5-small"),
    "resnet18": partial(pretrained.export, model="resnet18.a1_in1k"),
    "resnet50": partial(pretrained.export, model="resnet50.a1_in1k"),
}


def session_of(path: Path) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(path)


def build(path: Path, command: list[str], engine: Path) -> list[str]:
    """Returns the command that runs the engine."""
    building = [*command, f"--onnx={path}", f"--saveEngine={engine}", "--skipInference"]
    subprocess.run(building, check=True, stdout=subprocess.DEVNULL)  # its warnings say what stayed wide
    return [command[0], f"--loadEngine={engine}", *(flag for flag in command if flag.startswith("--device"))]


def check_encoder(path: Path, command: list[str], scratch: Path) -> bool:
    """Each length runs beside a shorter row that is padded to it. Every real token must agree."""
    session = session_of(path)
    names = [port.name for port in session.get_inputs()]
    bounds = {"min": 1, "opt": 128, "max": max(LENGTHS)}
    shapes = [f"--{bound}Shapes=" + ",".join(f"{name}:2x{n}" for name in names) for bound, n in bounds.items()]
    engine = build(path, [*command, "--fp16", *shapes], scratch / "engine")
    rows = np.load(path.with_suffix(".npz"))
    holds = True
    for shorter, length in itertools.pairwise((1, *LENGTHS)):
        mask = np.arange(length) < [[length], [shorter]]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate([rows[str(length)], rows[str(shorter)]])
        given = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * ids}
        inputs: Tensors = {name: given[name] for name in names}
        every = run_stoker(engine, inputs)[0]
        got, wanted = every[mask].astype(float), session.run(None, inputs)[0][mask].astype(float)
        least = np.min((got * wanted).sum(1) / np.linalg.norm(got, axis=1) / np.linalg.norm(wanted, axis=1))
        finite = bool(np.isfinite(every).all())
        print(f"{path.stem} FP16, {length} tokens: {'finite' if finite else 'NOT FINITE'}, least cosine {least:.6f}")
        holds &= finite and least >= LEAST_COSINE
    return holds


def crops(names: tuple[str, ...]) -> Iterator[NDArray[np.float32]]:
    """Batches of squares from each photograph in turn, of 40% to all of its shorter side, half of them mirrored."""
    from skimage import data

    loaded = (getattr(data, name)() for name in names)
    photographs = itertools.cycle([image[0] if isinstance(image, tuple) else image for image in loaded])
    random = np.random.default_rng(0)

    def crop(image: NDArray[Any]) -> NDArray[np.float32]:
        side = round(min(image.shape[:2]) * random.uniform(0.4, 1))
        top, left = (random.integers(extent - side + 1) for extent in image.shape[:2])
        return pretrained.as_input(image[top : top + side, left : left + side][:, :: random.choice([-1, 1])], order=1)

    while True:
        yield np.stack([crop(next(photographs)) for _ in range(BATCH)])


def clear_cases(path: Path) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The first crops on which FP32 has a clear margin, and its logits. They are kept beside the model."""
    kept = path.with_suffix(".clear.npz")
    if not kept.exists():
        session, source = session_of(path), crops(FOR_TESTING)
        cases: list[tuple[NDArray[np.float32], NDArray[np.float32]]] = []
        drawn = 0
        while len(cases) < CROPS:
            images = next(source)
            logits = session.run(None, {"images": images})[0]
            clear = np.diff(np.sort(logits)[:, -2:])[:, 0] >= CLEAR_MARGIN
            cases += zip(images[clear], logits[clear], strict=True)
            drawn += BATCH
        images, logits = map(np.stack, zip(*cases[:CROPS], strict=True))
        print(f"{path.stem}: {len(cases)} of {drawn} crops are clear, in {len(set(logits.argmax(1)))} classes")
        np.savez(kept, images=images, logits=logits)
    with np.load(kept) as saved:
        return saved["images"], saved["logits"]


def calibration_batches() -> Iterator[Tensors]:
    return ({"images": images} for images in itertools.islice(crops(FOR_CALIBRATION), CALIBRATION_CROPS // BATCH))


def classify(path: Path, command: list[str], scratch: Path, images: NDArray[np.float32]) -> NDArray[Any]:
    engine = build(path, [*command, f"--shapes=images:{BATCH}x3x224x224"], scratch / "engine")
    return np.concatenate([run_stoker(engine, {"images": part})[0] for part in np.split(images, len(images) // BATCH)])


def agree(label: str, got: NDArray[Any], wanted: NDArray[Any]) -> bool:
    same = int((got.argmax(1) == wanted.argmax(1)).sum())
    error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted - wanted.mean(1, keepdims=True))
    print(f"{label}: the same top-1 on {same} of {len(got)}; the logits' error is {error:.1%} of their spread")
    return same >= LEAST_AGREEMENT * len(got)


def check_calibrated(kind: str, path: Path, command: list[str], scratch: Path) -> bool:
    images, wanted = clear_cases(path)
    for number, batch in enumerate(calibration_batches()):
        np.savez(scratch / f"{number}.npz", images=batch["images"])
    got = classify(path, [*command, "--fp16", f"--{kind}", f"--calibData={scratch}"], scratch, images)
    return agree(f"{path.stem} {kind.upper()}", got, wanted)


def check_quantiser(path: Path, command: list[str], scratch: Path) -> bool:
    """The reference is ONNX Runtime on the model that its own quantiser wrote. Every convolution must run in INT8."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = calibration_batches()

        def get_next(self) -> Tensors | None:
            return next(self.batches, None)

    quantised = scratch / "quantised.onnx"
    quantization.quantize_static(path, quantised, Reader(), per_channel=True)
    images = clear_cases(path)[0][: 5 * BATCH]
    got = classify(quantised, command, scratch, images)
    listing = [command[0], f"--loadEngine={scratch / 'engine'}", "--skipInference", "--dumpLayerInfo"]
    steps = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.splitlines()
    narrow = [bool(re.search("Precision: U?INT8", step)) for step in steps if "LayerType: Convolution" in step]
    print(f"{path.stem} Q/DQ: {sum(narrow)} of {len(narrow)} convolutions run in INT8")
    wanted = session_of(quantised).run(None, {"images": images})[0]
    return agree(f"{path.stem} Q/DQ", got, wanted) and any(narrow) and all(narrow)


CHECKS: dict[str, Callable[[Path, list[str], Path], bool]] = {
    **dict.fromkeys(("minilm", "t5", "flan_t5"), check_encoder),
    **{f"resnet{depth}:{kind}": partial(check_calibrated, kind) for depth in (18, 50) for kind in ("int8", "fp8")},
    "resnet18:qdq": check_quantiser,
}


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    exporting, checking = steps.add_parser("export"), steps.add_parser("check")
    for step in (exporting, checking):
        step.add_argument("folder", type=Path)
    checking.add_argument("stoker")
    for step, names in ((exporting, EXPORTS), (checking, CHECKS)):
        step.add_argument("names", nargs="*", default=list(names), help=", ".join(names))
    args = parser.parse_args(sys.argv[1:split])

    args.folder.mkdir(parents=True, exist_ok=True)
    holds = True
    for name in args.names:
        path = args.folder / f"{name.partition(':')[0]}.onnx"
        if args.step == "export":
            EXPORTS[name](path)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            holds &= CHECKS[name](path, [args.stoker, *(sys.argv[split + 1 :] or ["--device=cpu"])], Path(scratch))
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
