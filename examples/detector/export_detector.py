"""Writes a pretrained DETR as a detector that takes bytes and returns boxes. It needs torch, timm and transformers.

python export_detector.py detector.onnx
"""

import io
import json
import sys

import onnx
from onnx.compose import merge_graphs

REPOSITORY = "facebook/detr-resnet-50"
OPSET = 17
LEAST_SCORE = 0.5

PREPARE = """
prepare (uint8[batch, height, width, 3] images) => (float[batch, 3, height, width] pixels)
<float[3] mean = {123.675, 116.28, 103.53}, float[3] deviation = {58.395, 57.12, 57.375}>
{
    reals = Cast<to = 1>(images)
    centred = Sub(reals, mean)
    scaled = Div(centred, deviation)
    pixels = Transpose<perm = [0, 3, 1, 2]>(scaled)
}"""

# The last class means "nothing". A candidate is a centre and a size, as shares of the image. `sizes` are the widths and
# heights that the boxes are wanted for.
DECODE = f"""
decode (float[batch, queries, classes] logits, float[batch, queries, 4] candidates, int64[batch, 2] sizes)
    => (int64[found] image, int64[found] labels, float[found] scores, float[found, 4] boxes)
<int64 zero = {{0}}, int64 one = {{1}}, int64[1] start = {{0}}, int64[1] stop = {{-1}}, int64[1] class_axis = {{2}},
 int64[2] image_and_query = {{0, 2}}, int64[2] halves = {{2, 2}}, float half = {{0.5}},
 int64 most = {{100}}, float most_overlap = {{0.7}}, float least_score = {{{LEAST_SCORE}}}>
{{
    odds = Softmax(logits)
    objects = Slice(odds, start, stop, class_axis)
    by_class = Transpose<perm = [0, 2, 1]>(objects)
    kept = NonMaxSuppression<center_point_box = 1>(candidates, by_class, most, most_overlap, least_score)
    image = Gather<axis = 1>(kept, zero)
    labels = Gather<axis = 1>(kept, one)
    scores = GatherND(by_class, kept)

    places = Gather<axis = 1>(kept, image_and_query)
    chosen = GatherND(candidates, places)
    centre, size = Split<axis = 1>(chosen, halves)
    reach = Mul(size, half)
    low = Sub(centre, reach)
    high = Add(centre, reach)
    corners = Concat<axis = 1>(low, high)
    own_size = Gather(sizes, image)
    extent = Cast<to = 1>(own_size)
    extents = Concat<axis = 1>(extent, extent)
    boxes = Mul(corners, extents)
}}"""


def as_detector(network: onnx.ModelProto, classes: list[str]) -> onnx.ModelProto:
    """The network goes from `pixels` to `logits` and `candidates`."""
    graph = merge_graphs(onnx.parser.parse_graph(PREPARE), network.graph, [("pixels", "pixels")])
    joints = [("logits", "logits"), ("candidates", "candidates")]
    graph = merge_graphs(graph, onnx.parser.parse_graph(DECODE), joints, name="detector")
    detector = onnx.helper.make_model(graph, opset_imports=network.opset_import, ir_version=network.ir_version)
    onnx.helper.set_model_props(detector, {"classes": json.dumps(classes)})
    return detector


def export(path: str) -> None:
    import torch
    import transformers

    model = transformers.AutoModelForObjectDetection.from_pretrained(REPOSITORY, attn_implementation="eager")

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.detr = model

        def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            result = self.detr(pixels)
            return result.logits, result.pred_boxes

    exported = io.BytesIO()
    torch.onnx.export(
        Network().eval(),
        (torch.zeros(2, 3, 64, 96),),
        exported,
        input_names=["pixels"],
        output_names=["logits", "candidates"],
        dynamic_axes={"pixels": {0: "batch", 2: "height", 3: "width"}},
        opset_version=OPSET,
        dynamo=False,
    )
    classes = [name for _, name in sorted(model.config.id2label.items())]
    onnx.save(as_detector(onnx.load_from_string(exported.getvalue()), classes), path)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    export(sys.argv[1])
