"""Reads a handwritten digit. Usage: three_lines.py"""

from pathlib import Path

import numpy as np

import stoker

DIGITS = Path(__file__).parents[1] / "digits"

model = stoker.load(DIGITS / "digits.onnx", fp16=True, dims={"batch": (1, 8, 32)})
outputs = model(image=np.load(DIGITS / "seven.npy"))
print("The digit is", outputs["digit"].item())
