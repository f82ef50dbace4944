"""Finds objects in photographs. Given the ONNX model, it also saves an engine beside it, which it can be given too.

python detect.py detector.onnx|detector.engine PHOTOGRAPH...
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image, ImageOps

import stoker

Tensors = dict[str, NDArray[Any]]

LARGEST_BATCH = 32
WIDTH, HEIGHT = 640, 480
DIMS = {"batch": (1, 8, LARGEST_BATCH), "height": (32, HEIGHT, 640), "width": (32, WIDTH, 640)}
MULTIPLES = {"height": 32, "width": 32}


def load(path: Path) -> stoker.Model:
    if path.suffix != ".onnx":
        return stoker.load(path)
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    model = stoker.load(path, fp16=True, dims=DIMS, multiples=MULTIPLES, metadata=metadata)
    model.save(path.with_suffix(".engine"))
    return model


def as_inputs(paths: list[Path], width: int = WIDTH, height: int = HEIGHT) -> Tensors:
    photographs = [(ImageOps.exif_transpose(image) or image).convert("RGB") for image in map(Image.open, paths)]
    return {
        "images": np.stack([np.asarray(photograph.resize((width, height))) for photograph in photographs]),
        "sizes": np.array([photograph.size for photograph in photographs], np.int64),
    }


def main(model_path: Path, *paths: Path) -> None:
    model = load(model_path)
    classes = json.loads(model.metadata["classes"])
    for first in range(0, len(paths), LARGEST_BATCH):
        batch = list(paths[first : first + LARGEST_BATCH])
        for image, label, score, box in zip(*model(**as_inputs(batch)).values(), strict=True):
            print(f"{batch[image].name}: {classes[label]} {score:.2f} at {box.round().astype(int).tolist()}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
