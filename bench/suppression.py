#!/usr/bin/env python3
"""Times non-maximum suppression on a detector's 8,400 boxes and 80 classes.

    python suppression.py STOKER [FLAG ...]   needs numpy and onnx

Each image has 30 objects, and 20 boxes lie near each and score high in its class. All other scores are low.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
from numpy.typing import NDArray

BOXES, CLASSES, OBJECTS, BOXES_PER_OBJECT = 8400, 80, 30, 20
# The least score, the most overlap and the most detections: as exporters set them, and as evaluations do.
SETTINGS = [(0.25, 0.45, 100), (0.001, 0.7, 300)]


def scene(images: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Centres and sizes, and scores[image, box, class]."""
    rng = np.random.default_rng(0)
    boxes = rng.uniform([0, 0, 20, 20], [640, 640, 200, 200], (images, BOXES, 4)).astype(np.float32)
    scores = np.exp(2 * rng.standard_normal((images, BOXES, CLASSES), np.float32) - 11)
    for image in range(images):
        for near in rng.permutation(BOXES)[: OBJECTS * BOXES_PER_OBJECT].reshape(OBJECTS, -1):
            boxes[image, near] = boxes[image, near[0]] + rng.normal(0, 3, (len(near), 4))
            scores[image, near, rng.integers(CLASSES)] = rng.uniform(0.1, 0.95, len(near))
    return boxes, scores


def graphs(images: int, least: float, overlap: float, most: int) -> dict[str, str]:
    inputs = f"g (float[{images}, {BOXES}, 4] boxes, float[{images}, {BOXES}, {CLASSES}] scores)"
    return {
        "EfficientNMS_TRT": f"""{inputs} => (count, corners, best, labels) {{
            count, corners, best, labels = EfficientNMS_TRT<score_threshold = {least}, iou_threshold = {overlap},
                max_output_boxes = {most}, box_coding = 1>(boxes, scores) }}""",
        "NonMaxSuppression": f"""{inputs} => (kept)
            <int64 most = {{{most}}}, float overlap = {{{overlap}}}, float least = {{{least}}}> {{
            by_class = Transpose<perm = [0, 2, 1]>(scores)
            kept = NonMaxSuppression<center_point_box = 1>(boxes, by_class, most, overlap, least) }}""",
    }


def main() -> None:
    stoker, *flags = sys.argv[1:]
    flags += ["--noDataTransfers", "--warmUp=20", "--duration=0.1"]
    names: list[str] = []
    lines = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for images in (1, 32):
            files = {name: folder / f"{name}{images}.npy" for name in ("boxes", "scores")}
            for path, array in zip(files.values(), scene(images), strict=True):
                np.save(path, array)
            inputs = ",".join(f"{name}:{path}" for name, path in files.items())
            for least, overlap, most in SETTINGS:
                for operator, graph in graphs(images, least, overlap, most).items():
                    model = folder / f"{len(names)}.onnx"
                    onnx.save(onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph), model)
                    names.append(f"{operator:18} batch {images:2}, scores above {least:<5}, at most {most}")
                    lines.append(" ".join([f'"--onnx={model}" "--loadInputs={inputs}"', *flags]))
        printed = subprocess.check_output([stoker, "batch"], input="\n".join(lines), text=True)
    for name, time in zip(names, re.findall(r"GPU Compute Time: min .*median = (\S+) ms", printed), strict=True):
        print(f"{name}: {float(time):.3f} ms")


if __name__ == "__main__":
    main()
