"""Non-maximum suppression at the sizes of real detectors."""

import numpy as np
import onnx.parser
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 21]>'


def scene(images, boxes, classes, spread):
    """Centres and sizes, and scores[image, class, box], no two of them equal. Few scores are high."""
    rng = np.random.default_rng(boxes)
    centred = np.concatenate([rng.uniform(0, spread, (images, boxes, 2)), rng.uniform(20, 120, (images, boxes, 2))], -1)
    ranks = rng.permutation(images * classes * boxes).reshape(images, classes, boxes)
    return centred.astype(np.float32), (((ranks + 1) / ranks.size) ** 3).astype(np.float32)


def standard_model(limits="", inputs=""):
    return onnx.parser.parse_model(f"""{HEADER}
    g (float[i, n, 4] b, float[i, c, n] s {inputs}) => (int64[?, 3] y) {limits} {{
        y = NonMaxSuppression<center_point_box = 1>(b, s, most, overlap, least)
    }}""")


def with_limits(most, overlap, least):
    return standard_model(
        f"<int64[1] most = {{{most}}}, float[1] overlap = {{{overlap}}}, float[1] least = {{{least}}}>"
    )


@pytest.mark.parametrize(
    ("most", "overlap", "least", "spread"),
    [(100, 0.45, 0.25, 640), (300, 0.7, 0.001, 640), (2**63 - 1, 0.3, 0, 200), (5, 0, 0.99, 640), (0, 0.5, 0, 640)],
)
def test_a_detectors_boxes(stoker, most, overlap, least, spread):
    boxes, scores = scene(2, 8400, 5, spread)
    stoker.check(with_limits(most, overlap, least), {"b": boxes, "s": scores})


def test_limits_that_are_inputs_and_sizes_that_vary(stoker):
    model = standard_model(inputs=", int64[1] most, float[1] overlap, float[1] least")
    bounds = "--minShapes=b:1x0x4,s:1x1x0", "--optShapes=b:1x50x4,s:1x2x50", "--maxShapes=b:3x2000x4,s:3x4x2000"
    engine = stoker.build(model, *bounds)
    for sizes, most, least in [((3, 1999, 4), 17, 0.1), ((1, 50, 2), 1000, 0.3), ((2, 1, 1), 1, 2), ((1, 0, 1), 5, 0)]:
        boxes, scores = scene(*sizes, 300)
        limits = {"most": np.array([most]), "overlap": np.float32([0.4]), "least": np.float32([least])}
        stoker.check(model, {"b": boxes, "s": scores} | limits, engine=engine)


def plugin_model(images, boxes, classes, agnostic):
    inputs = f"float[{images}, {boxes}, 4] b, float[{images}, {boxes}, {classes}] s"
    return onnx.parser.parse_model(f"""{HEADER} g ({inputs}) => (count, corners, best, labels) {{
        count, corners, best, labels = EfficientNMS_TRT<score_threshold = 0.25, iou_threshold = 0.45,
            max_output_boxes = 100, box_coding = 1, class_agnostic = {int(agnostic)}>(b, s)
    }}""")


@pytest.mark.parametrize("agnostic", [False, True])
def test_the_plugin_keeps_the_best_of_what_the_standard_operator_keeps(stoker, agnostic):
    boxes, scores = scene(2, 8400, 80, 640)
    got = stoker.run(plugin_model(2, 8400, 80, agnostic), {"b": boxes, "s": scores.transpose(0, 2, 1).copy()})
    rivals = scores.max(1, keepdims=True) if agnostic else scores
    kept = stoker.reference(with_limits(100, 0.45, 0.25), {"b": boxes, "s": rivals})["y"]
    for image in range(2):
        best = sorted(map(tuple, kept[kept[:, 0] == image]), key=lambda place: -rivals[place])[:100]
        _, labels, places = np.transpose(best)
        assert got["count"][image] == len(best) == 100
        np.testing.assert_array_equal(got["best"][image], rivals[image, labels, places])
        np.testing.assert_array_equal(got["labels"][image], scores[image].argmax(0)[places] if agnostic else labels)
        centres, sizes = np.split(boxes[image, places], 2, -1)
        np.testing.assert_allclose(
            got["corners"][image], np.hstack([centres - sizes / 2, centres + sizes / 2]), atol=1e-4
        )


@pytest.mark.parametrize("agnostic", [False, True])
def test_the_plugin_leaves_nothing_to_the_host(compiler, tmp_path, agnostic):
    source = compiler.source(plugin_model(32, 8400, 80, agnostic))
    flags = "--target=sm_90", "--fp16", "--skipInference", "--profilingVerbosity=detailed"
    printed = compiler.call(source, *flags, f"--exportLayerInfo={tmp_path / 'steps'}")
    steps = (tmp_path / "steps").read_text()
    assert steps.count('"NMS"') == 1
    assert "(tensor " not in steps  # the name of what passes between segments
    assert "Dropped a tactic" not in printed
