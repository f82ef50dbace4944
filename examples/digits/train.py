#!/usr/bin/env python3
"""Trains digits.onnx, a small CNN, and writes a sample that it never saw. Needs numpy, onnx and scikit-learn.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (UCI Machine Learning Repository,
https://doi.org/10.24432/C50P49, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import numpy_helper, parser
from sklearn.datasets import load_digits

Floats = NDArray[np.float64]

HERE = Path(__file__).parent
FILTERS, HELD_OUT, STEPS, BATCH, RATE = 12, 300, 4000, 64, 0.3
SHADES = ".:-=+*#%@"
MODEL = """
<ir_version: 8, opset_import: ["": 17]>
digits (float[batch, 1, 8, 8] image) => (int64[batch] digit, float[batch, 10] probabilities) {
    [convolve] convolved = Conv(image, kernels, offsets)
    [rectify] active = Relu(convolved)
    [pool] pooled = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(active)
    [flatten] features = Flatten(pooled)
    [score] scores = Gemm(features, weights, biases)
    [normalise] probabilities = Softmax(scores)
    [choose] digit = ArgMax<axis = 1, keepdims = 0>(scores)
}
"""


class Network:
    def __init__(self, random: np.random.Generator) -> None:
        self.kernels = random.normal(0, 0.4, (FILTERS, 3, 3))
        self.offsets = np.zeros(FILTERS)
        self.weights = random.normal(0, 0.1, (FILTERS * 9, 10))
        self.biases = np.zeros(10)

    def forward(self, images: Floats) -> Floats:
        self.patches = sliding_window_view(images, (3, 3), axis=(1, 2))
        self.active = np.maximum(
            np.einsum("nyxij,fij->nfyx", self.patches, self.kernels) + self.offsets[:, None, None], 0
        )
        self.features = self.active.reshape(-1, FILTERS, 3, 2, 3, 2).mean((3, 5)).reshape(len(images), -1)
        scores = self.features @ self.weights + self.biases
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))

    def learn(self, images: Floats, labels: NDArray[np.int64]) -> None:
        """Takes one step down the gradient of the cross entropy."""
        at_scores = RATE * (self.forward(images) - np.eye(10)[labels]) / len(images)
        at_pooled = (at_scores @ self.weights.T).reshape(-1, FILTERS, 3, 3)
        at_convolved = at_pooled.repeat(2, 2).repeat(2, 3) / 4 * (self.active > 0)
        self.kernels -= np.einsum("nfyx,nyxij->fij", at_convolved, self.patches)
        self.offsets -= at_convolved.sum((0, 2, 3))
        self.weights -= self.features.T @ at_scores
        self.biases -= at_scores.sum(0)

    def to_onnx(self) -> onnx.ModelProto:
        model = parser.parse_model(MODEL)
        values = {
            "kernels": self.kernels[:, None],
            "offsets": self.offsets,
            "weights": self.weights,
            "biases": self.biases,
        }
        model.graph.initializer.extend(
            numpy_helper.from_array(v.astype(np.float32), name) for name, v in values.items()
        )
        onnx.checker.check_model(model, full_check=True)
        return model


def main() -> None:
    data = load_digits()
    images, labels = data.images / 16, data.target
    random = np.random.default_rng(0)
    network = Network(random)
    for _ in range(STEPS):
        batch = random.integers(HELD_OUT, len(images), BATCH)
        network.learn(images[batch], labels[batch])
    right = network.forward(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]
    print(f"{right.sum()} of {HELD_OUT} held-out digits are read right")
    onnx.save(network.to_onnx(), HERE / "digits.onnx")

    seven = np.rint(8 * images[np.flatnonzero(labels == 7)[0]]).astype(int)
    (HERE / "seven.txt").write_text("".join("".join(2 * SHADES[shade] for shade in row) + "\n" for row in seven))
    np.save(HERE / "seven.npy", (seven / 8).astype(np.float32)[None, None])


if __name__ == "__main__":
    main()
