"""The detector and the embedder of examples/, with tiny seeded networks in place of the pretrained ones."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

EXAMPLES = Path(__file__).parents[2] / "examples"

DETECTOR = """net (float[batch, 3, height, width] pixels) => (float[b, q, 4] logits, float[b, q, 4] candidates)
<int64[3] flat = {0, 8, -1}, int64[2] parts = {4, 4}> {
    cells = Conv<strides = [32, 32]>(pixels, filters)
    listed = Reshape(cells, flat)
    queries = Transpose<perm = [0, 2, 1]>(listed)
    logits, raw = Split<axis = 2>(queries, parts)
    candidates = Sigmoid(raw) }"""

ENCODER = """net (int64[batch_size, sequence_length] input_ids, int64[batch_size, sequence_length] attention_mask,
     int64[batch_size, sequence_length] token_type_ids) => (float[batch_size, sequence_length, 16] last_hidden_state)
<int64[1] middle = {1}, float one = {1}, float lowest = {-3.4e38}> {
    word = Gather(words, input_ids)
    kind = Gather(words, token_type_ids)
    x = Add(word, kind)
    q = MatMul(x, mixer)
    k = Transpose<perm = [0, 2, 1]>(x)
    raw = MatMul(q, k)
    real = Cast<to = 1>(attention_mask)
    padding = Sub(one, real)
    penalty = Mul(padding, lowest)
    mask = Unsqueeze(penalty, middle)
    masked = Add(raw, mask)
    odds = Softmax(masked)
    mixed = MatMul(odds, x)
    summed = Add(mixed, x)
    last_hidden_state = LayerNormalization(summed, gain) }"""


def seeded(text, spread, **shapes):
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> ' + text)
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(0, spread, shape).astype("f"), name))
    return model


@pytest.fixture
def script(stoker, command_path, tmp_path):
    environment = os.environ | {
        "PYTHONPATH": str(command_path.parents[1] / "python"),
        "STOKER_CACHE_DIR": str(tmp_path / "cache"),
        "STOKER_DEVICE": stoker.device,
    }

    def run(name, *words):
        command = [sys.executable, EXAMPLES / name, *words]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_detector(script, tmp_path):
    as_detector = runpy.run_path(EXAMPLES / "detector/export_detector.py")["as_detector"]
    network = seeded(DETECTOR, 0.02, filters=(8, 3, 32, 32))
    onnx.save(as_detector(network, ["ant", "bee", "cat"]), tmp_path / "detector.onnx")
    Image.fromarray(np.random.default_rng(1).integers(0, 256, (96, 128, 3), np.uint8)).save(tmp_path / "noise.png")
    Image.new("RGB", (50, 70), (124, 116, 104)).save(tmp_path / "blank.png")

    check = ("detector/check_detector.py", "detector.onnx", "--size", "128", "96", "--frames=100")
    assert "FP32's 0 detections" not in script(*check, "noise.png", "blank.png")
    assert "FP32's 0 detections" in script(*check, "blank.png")
    assert "noise.png: bee 0." in script("detector/detect.py", "detector.engine", "noise.png")


def test_the_embedder(script, tmp_path):
    as_embedder = runpy.run_path(EXAMPLES / "embedding/export_embedder.py")["as_embedder"]
    words = ["?", "the", "of", "or", "and", "to", "any", "work", "License"]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    encoder = seeded(ENCODER, 0.5, words=(len(words), 16), mixer=(16, 16), gain=16)
    onnx.save(as_embedder(encoder, tokenizer.to_str()), tmp_path / "embedder.onnx")

    assert script("embedding/check_embedder.py", "embedder.onnx", "--requests=20").count("pass length") == 4
    ranked = script("embedding/embed.py", "embedder.onnx", "the work", "any of", "work the", "to and or")
    assert ranked.startswith(" 1.000  work the\n")
