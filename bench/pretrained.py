#!/usr/bin/env python3
"""Checks that Stoker ranks real photographs as ONNX Runtime does, with a pretrained ResNet-18.

    python pretrained.py export FILE.onnx                    needs torch, timm and onnx, and downloads the weights
    python pretrained.py check FILE.onnx STOKER [FLAG ...]   needs numpy, scikit-image and onnxruntime

The flags default to --fp16. The check exits 0 if every photograph gets the same five classes in the same order.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MODEL = "resnet18.a1_in1k"
SIDE = 224
CROPPED_SHARE = 0.95
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
# Those that come inside scikit-image's package. It downloads its others.
PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "clock", "coffee", "coins", "grass", "moon", "rocket")


def export(path: Path, model: str = MODEL) -> None:
    import timm
    import torch

    torch.onnx.export(
        timm.create_model(model, pretrained=True).eval(),
        (torch.zeros(2, 3, SIDE, SIDE),),
        path,
        input_names=["images"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
    )


def as_input(image: NDArray[np.uint8], order: int = 3) -> NDArray[np.float32]:
    from skimage import color, transform

    square = transform.resize(color.gray2rgb(image) if image.ndim == 2 else image, (SIDE, SIDE), order=order)
    return np.ascontiguousarray(((square - MEAN) / DEVIATION).transpose(2, 0, 1), np.float32)


def photograph(name: str) -> NDArray[np.float32]:
    """The central square, as the model was trained to see it."""
    from skimage import data

    image = getattr(data, name)()
    height, width = image.shape[:2]
    side = round(min(height, width) * CROPPED_SHARE)
    top, left = (height - side) // 2, (width - side) // 2
    return as_input(image[top : top + side, left : left + side])


def stoker_logits(command: list[str], images: NDArray[np.float32]) -> NDArray[np.float32]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/images.npy", images)
        files = [f"--loadInputs=images:{folder}/images.npy", f"--saveOutputs={folder}/outputs.npz"]
        once = ["--iterations=1", "--warmUp=0", "--duration=0"]
        subprocess.run([*command, *files, *once], check=True, stdout=subprocess.DEVNULL)
        return np.asarray(np.load(f"{folder}/outputs.npz")["logits"])


def check(path: Path, stoker: str, flags: list[str]) -> bool:
    import onnxruntime

    images = np.stack([photograph(name) for name in PHOTOGRAPHS])
    all_wanted = onnxruntime.InferenceSession(path).run(None, {"images": images})[0]
    all_got = stoker_logits([stoker, f"--onnx={path}", *flags], images)
    same = 0
    for name, got, wanted in zip(PHOTOGRAPHS, all_got, all_wanted, strict=True):
        ours, theirs = np.argsort(-got)[:5].tolist(), np.argsort(-wanted)[:5].tolist()
        same += ours == theirs
        verdict = "the same" if ours == theirs else f"ONNX Runtime has {theirs}"
        print(f"{name:10} {ours!s:26} {verdict}; the logits differ by at most {np.abs(got - wanted).max():.1e}")
    print(f"{same} of {len(PHOTOGRAPHS)} have ONNX Runtime's top five")
    return same == len(PHOTOGRAPHS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("export").add_argument("model", type=Path)
    checking = steps.add_parser("check")
    checking.add_argument("model", type=Path)
    checking.add_argument("stoker")
    checking.add_argument("flags", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if args.step == "export":
        export(args.model)
        return 0
    return 0 if check(args.model, args.stoker, args.flags or ["--fp16"]) else 1


if __name__ == "__main__":
    sys.exit(main())
