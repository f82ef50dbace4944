#!/usr/bin/env python3
"""Times a few rows through the linear layers of a language model, with weights of 16, 8 and 4 bits.

    python packed_weights.py STOKER [FLAG ...]   needs numpy and onnx

The layers have the widths of a model of 7 billion weights, and are together too large for any GPU's cache.
"""

import itertools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTHS = (4096, 4096, 11008, 4096, 4096, 11008, 4096)
ROWS = (1, 16)
BLOCK = 32


def chain(bits: int) -> onnx.ModelProto:
    rng, nodes, weights = np.random.default_rng(0), [], []
    for n, (depth, width) in enumerate(itertools.pairwise(WIDTHS)):
        levels = rng.integers(0, 256, (width, depth // BLOCK, BLOCK * min(bits, 8) // 8), np.uint8)
        if bits == 16:
            reals = np.linspace(-(depth**-0.5), depth**-0.5, 256, dtype=np.float16)
            weights.append(numpy_helper.from_array(reals[levels].reshape(depth, width), f"w{n}"))
            nodes.append(helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"y{n}"]))
        else:
            scales = (rng.uniform(1, 3, levels.shape[:2]) * depth**-0.5 / 2**bits).astype(np.float16)
            weights += [numpy_helper.from_array(levels, f"w{n}"), numpy_helper.from_array(scales, f"s{n}")]
            node = helper.make_node("MatMulNBits", [f"x{n}", f"w{n}", f"s{n}"], [f"y{n}"], domain="com.microsoft")
            sizes = {"K": depth, "N": width, "bits": bits, "block_size": BLOCK}
            node.attribute.extend(helper.make_attribute(name, size) for name, size in sizes.items())
            nodes.append(node)
        nodes.append(helper.make_node("Tanh", [f"y{n}"], [f"x{n + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{n}", onnx.TensorProto.FLOAT16, ["rows", WIDTHS[n]])
        for n in (0, len(WIDTHS) - 1)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(helper.make_graph(nodes, "chain", [first], [last], weights), opset_imports=opsets)


def main() -> None:
    stoker, *flags = sys.argv[1:]
    count = sum(depth * width for depth, width in itertools.pairwise(WIDTHS))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.onnx")
        for bits in (16, 8, 4):
            onnx.save(chain(bits), path)
            size = count * bits / 8 + (count / BLOCK * 4 if bits < 16 else 0)  # on the GPU, a block has a 4-byte key
            for rows in ROWS:
                words = [f"--onnx={path}", f"--shapes=x0:{rows}x{WIDTHS[0]}", "--noDataTransfers", "--duration=0.2"]
                printed = subprocess.check_output([stoker, *words, *flags], text=True)
                ms = float(re.findall(r"GPU Compute Time:.*?median = (\S+)", printed)[0])
                print(f"{bits:2} bits, {rows:2} rows: {1e3 * ms:6.1f} us, {size / ms / 1e9:.2f} TB/s", flush=True)


if __name__ == "__main__":
    main()
