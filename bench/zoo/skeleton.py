"""ONNX files without their large weights, so that a whole model takes under a megabyte or so.

python skeleton.py fill DIR [SKELETON ...]   writes DIR/NAME.onnx with seeded weights (needs numpy and onnx)
python skeleton.py export [MODEL ...]        remakes graphs/ from models.py (needs torch and onnxruntime too)
"""

import argparse
import gzip
import json
import tempfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

if TYPE_CHECKING:
    from models import Model

Tensors = dict[str, NDArray[Any]]

GRAPHS = Path(__file__).parent / "graphs"
WIDER_GRAPHS = Path(__file__).parent / "wider" / "graphs"


def example_image(rng: np.random.Generator, shape: list[int]) -> NDArray[Any]:
    """It has coarse structure: white noise would average out, and every image would get the same answer."""
    coarse = rng.standard_normal(shape[:2] + [4] * len(shape[2:]), np.float32)
    for axis in range(2, len(shape)):
        coarse = coarse.take(np.arange(shape[axis]) * 4 // shape[axis], axis)
    return 0.8 * coarse + 0.6 * rng.standard_normal(shape, np.float32)


def example_inputs(model: onnx.ModelProto, batch: int, sequence: int = 128, seed: int = 0) -> Tensors:
    rng = np.random.default_rng(seed)
    feed: Tensors = {}
    for value in model.graph.input:
        dimensions = value.type.tensor_type.shape.dim
        shape = [dimension.dim_value or (sequence if axis else batch) for axis, dimension in enumerate(dimensions)]
        if value.name == "input_ids":
            feed[value.name] = rng.integers(5, 30000, shape)
        elif value.name == "attention_mask":
            lengths = rng.integers(shape[1] * 3 // 4, shape[1], (batch, 1))
            feed[value.name] = (np.arange(shape[1]) < lengths).astype(np.int64)
        elif value.name == "orig_target_sizes":
            feed[value.name] = rng.integers(400, 700, shape)
        else:
            feed[value.name] = example_image(rng, shape)
    return feed


def noise(tensor: onnx.TensorProto) -> NDArray[np.float32]:
    return np.random.default_rng(zlib.crc32(tensor.name.encode())).standard_normal(tuple(tensor.dims), np.float32)


def load(skeleton: Path) -> onnx.ModelProto:
    return onnx.load_from_string(gzip.decompress(skeleton.read_bytes()))


def fill(skeleton: Path, folder: Path) -> Path:
    """Writes the whole model into the folder, and returns its path."""
    model = load(skeleton)
    for tensor in model.graph.initializer:
        if tensor.doc_string:
            tensor.raw_data = (noise(tensor) * np.float32(json.loads(tensor.doc_string))).tobytes()
            tensor.ClearField("doc_string")
    onnx.save(model, folder / skeleton.stem)
    return folder / skeleton.stem


def conv_spreads(model: onnx.ModelProto, tensors: dict[str, onnx.TensorProto]) -> dict[str, float]:
    """Scales each convolution's noise until its output has spread 2. Otherwise deep nets overflow or fade."""
    import onnxruntime

    convs = [node for node in model.graph.node if node.op_type == "Conv" and node.input[1] in tensors]
    convs = [conv for conv in convs if tensors[conv.input[1]].dims[0] > 1]
    for bias in (tensors[name] for conv in convs for name in conv.input[2:] if name in tensors):
        bias.raw_data = (0.2 * noise(bias)).tobytes()
    spreads = {conv.input[1]: float(np.prod(tensors[conv.input[1]].dims[1:])) ** -0.5 for conv in convs}
    weights = {name: noise(tensors[name]) * np.float32(spread) for name, spread in spreads.items()}

    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    for name, weight in weights.items():
        probe.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, weight.shape))
    probe.graph.output.extend(onnx.ValueInfoProto(name=conv.output[0]) for conv in convs)
    session = onnxruntime.InferenceSession(probe.SerializeToString())
    feed = example_inputs(model, 2)
    for conv in convs:
        gain = 2 / float(session.run(conv.output, feed | weights)[0].std())
        spreads[conv.input[1]] *= gain
        weights[conv.input[1]] *= np.float32(gain)
    return spreads


def strip(model: onnx.ModelProto, rescale: bool) -> None:
    """Replaces each large weight by its spread. Tables of positions or anchors are no weights, and stay."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    products = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm", "MatMul")]
    weights = {name for node in products for name in node.input[1:2]}
    spreads = {
        name: float(numpy_helper.to_array(tensor).std())
        for name, tensor in tensors.items()
        if name in weights or name.endswith(("weight", "pos_embed"))
        if len(tensor.dims) > 1 and np.prod(tensor.dims) > 2048
    }
    if rescale:
        spreads |= conv_spreads(model, tensors)
    for name, spread in spreads.items():
        tensors[name].doc_string = json.dumps(spread)
        tensors[name].ClearField("raw_data")
    for node in model.graph.node:
        node.ClearField("doc_string")
        node.ClearField("metadata_props")


def narrow_doubles(model: onnx.ModelProto) -> None:
    """ONNX Runtime, the reference, has no double-precision Cos, which RT-DETR's position table uses."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == onnx.TensorProto.DOUBLE:
                attribute.i = onnx.TensorProto.FLOAT
            elif attribute.t.data_type == onnx.TensorProto.DOUBLE:
                attribute.t.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(attribute.t).astype(np.float32)))


def export(model: "Model", target: Path, dynamo: bool) -> None:
    import torch

    net, inputs = model.instance(), model.inputs(2)
    axes = {name: {0: "batch"} | model.dynamic.get(name, {}) for name in inputs}
    options: dict[str, Any] = {"input_names": list(inputs), "output_names": model.outputs, "dynamo": dynamo}
    if dynamo:
        shapes = tuple(axes.values())
        options |= {"opset_version": 23, "dynamic_shapes": (shapes,) if hasattr(net, "call") else shapes}
    else:
        options |= {"opset_version": 17, "dynamic_axes": axes | {name: {0: "batch"} for name in model.outputs}}
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        torch.onnx.export(net, tuple(inputs.values()), f"{folder}/m.onnx", **options)
        proto = onnx.load(f"{folder}/m.onnx")
    narrow_doubles(proto)
    strip(proto, rescale=sum(isinstance(layer, torch.nn.BatchNorm2d) for layer in net.modules()) > 1)
    target.write_bytes(gzip.compress(proto.SerializeToString(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    filling = steps.add_parser("fill")
    filling.add_argument("folder", type=Path)
    filling.add_argument("skeletons", type=Path, nargs="*")
    steps.add_parser("export").add_argument("models", nargs="*")
    args = parser.parse_args()

    if args.step == "fill":
        chosen = args.skeletons or sorted(GRAPHS.glob("*.gz"))
        args.folder.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor() as pool:
            list(pool.map(fill, chosen, [args.folder] * len(chosen)))
    else:
        from models import MODELS
        from wider_models import WIDER_MODELS

        for name in args.models or [*MODELS, "bert_base.dynamo", "vit_b16.dynamo", *WIDER_MODELS]:
            folder = WIDER_GRAPHS if name in WIDER_MODELS else GRAPHS
            folder.mkdir(parents=True, exist_ok=True)
            export((MODELS | WIDER_MODELS)[name.split(".")[0]], folder / f"{name}.onnx.gz", name.endswith(".dynamo"))


if __name__ == "__main__":
    main()
