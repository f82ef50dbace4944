"""Operators that ONNX Runtime cannot vouch for, against NumPy, ONNX's reference, or the laws that they must follow."""

import numpy as np
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

NARROW = [code for code in TensorProto.DataType.values() if code > TensorProto.BFLOAT16]


def model(graph, **weights):
    parsed = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 29]> small {graph}')
    parsed.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return parsed


def every_value(code):
    dtype = helper.tensor_dtype_to_np_dtype(code)
    bits = next(int(letter) for letter in dtype.name if letter.isdigit())
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


@pytest.mark.parametrize("code", NARROW, ids=TensorProto.DataType.Name)
def test_narrow_weights_survive_an_engine_file(stoker, code):
    values = np.resize(every_value(code), 259)  # packed, it ends inside a byte
    graph = "(int64[259] i) => (float[259] y) { picked = Gather(w, i)  y = Cast<to = 1>(picked) }"
    got = stoker.run(stoker.build(model(graph, w=values)), {"i": np.arange(259)})
    np.testing.assert_array_equal(got["y"], values.astype(np.float32))


@pytest.mark.parametrize(
    "code", [c for c in NARROW if "FLOAT" in TensorProto.DataType.Name(c)], ids=TensorProto.DataType.Name
)
def test_narrow_reals_round_to_nearest(stoker, code):
    levels = np.unique(every_value(code).astype(np.float64))
    levels = levels[np.isfinite(levels)]
    ties = np.float32((levels[1:] + levels[:-1]) / 2)
    x = np.concatenate([np.float32(levels), ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    graph = f"""(float[n] x) => (float[n] y) {{
        narrow = Cast<to = {code}, saturate = 0, round_mode = "nearest">(x)
        y = Cast<to = 1>(narrow)
    }}"""
    (want,) = ReferenceEvaluator(model(graph)).run(None, {"x": x})
    np.testing.assert_array_equal(stoker.run(model(graph), {"x": x})["y"], want)


def test_halves_keep_their_bits(stoker):
    x = np.arange(2**16, dtype=np.uint16)
    x = x[~np.isnan(x.view(np.float16))]
    graph = "(uint16[n] x) => (float16[n] y, int16[n] z) { y = BitCast<to = 10>(x)  z = BitCast<to = 5>(y) }"
    stoker.assert_same(
        stoker.run(model(graph), {"x": x}), {"y": x.view(np.float16), "z": x.view(np.int16)}, rtol=0, atol=0
    )


GGUF_BYTES = {
    "q4_0": 144,
    "q4_1": 160,
    "q5_0": 176,
    "q5_1": 192,
    "q8_0": 272,
    "q8_1": 288,
    "iq4_nl": 144,
    "mxfp4": 136,
    "q2_k": 84,
    "q4_k": 144,
    "q5_k": 176,
    "q6_k": 210,
}


@pytest.mark.parametrize(("name", "size"), GGUF_BYTES.items())
def test_gguf_formats(stoker, name, size):
    graph = f'(uint8[n] x) => (float[2, 256] y) {{ y = DequantizePacked<format = "gguf:{name}", shape = [2, 256]>(x) }}'
    x = np.random.default_rng(0).integers(0, 256, 2 * size, np.uint8) & 0xFB  # no scale is infinite
    with np.errstate(over="ignore"):
        (want,) = ReferenceEvaluator(model(graph)).run(None, {"x": x})
    np.testing.assert_allclose(stoker.run(model(graph), {"x": x})["y"], want, rtol=1e-6)


@pytest.mark.parametrize("length", [1, 37, 400, 17 * 19, 4096])
def test_fourier_transform(stoker, length):
    x = np.random.default_rng(0).normal(size=(2, length, 2)).astype(np.float32)
    graph = "(float[2, n, 2] x) => (float[2, n, 2] y, float[2, n, 2] z) { y = DFT(x)  z = DFT<inverse = 1>(y) }"
    got = stoker.run(model(graph), {"x": x})
    want = np.fft.fft(x.astype(np.float64) @ [1, 1j])
    np.testing.assert_allclose(got["y"] @ [1, 1j], want, atol=1e-5 * np.sqrt(length))
    np.testing.assert_allclose(got["z"], x, atol=1e-5)


def test_deformable_attention_plugin(stoker):
    rng = np.random.default_rng(0)
    inputs = {
        "values": rng.normal(size=(2, 26, 3, 4)).astype(np.float32),
        "sizes": np.array([[4, 5], [2, 3]], np.int32),
        "starts": np.array([0, 20], np.int32),
        "places": rng.uniform(-0.3, 1.3, (2, 7, 3, 2, 5, 2)).astype(np.float32),
        "weights": rng.uniform(size=(2, 7, 3, 2, 5)).astype(np.float32),
    }
    graph = """(float[2, 26, 3, 4] values, int32[2, 2] sizes, int32[2] starts, float[2, 7, 3, 2, 5, 2] places,
                float[2, 7, 3, 2, 5] weights) => (float[2, 7, 3, 4] y) {
        y = MultiscaleDeformableAttnPlugin_TRT(values, sizes, starts, places, weights)
    }"""
    want = 0
    for level, ((height, width), start) in enumerate(zip(inputs["sizes"], inputs["starts"], strict=True)):
        # Every pixel, weighted by a tent around the place.
        rows, columns = np.divmod(np.arange(height * width), width)
        x, y = np.moveaxis(inputs["places"][:, :, :, level, :, :, None], -2, 0)
        tents = np.maximum(1 - abs(x * width - 0.5 - columns), 0) * np.maximum(1 - abs(y * height - 0.5 - rows), 0)
        pixels = inputs["values"][:, start : start + height * width]
        want += np.einsum("bqhp,bqhps,bshc->bqhc", inputs["weights"][:, :, :, level], tents, pixels)
    np.testing.assert_allclose(stoker.run(model(graph), inputs)["y"], want, atol=1e-5)


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


@pytest.mark.parametrize(("agnostic", "centred", "least"), [(0, 0, 0.5), (1, 1, 0.5), (0, 1, 0.97), (0, 0, 2.0)])
def test_efficient_nms_plugin(stoker, agnostic, centred, least):
    rng = np.random.default_rng(0)
    centres, sizes = rng.uniform(0, 3, (2, 30, 2)), rng.uniform(1, 3, (2, 30, 2))
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)
    scores = rng.uniform(size=(2, 30, 4)).astype(np.float32)
    graph = f"""(float[2, 30, 4] boxes, float[2, 30, 4] scores) => (int32[] n, float[] b, float[] s, int32[] c) {{
        n, b, s, c = EfficientNMS_TRT<score_threshold = {least}, iou_threshold = 0.3, max_output_boxes = 12,
            background_class = 1, class_agnostic = {agnostic}, box_coding = {centred}>(boxes, scores)
    }}"""
    want = {
        "n": np.zeros((2, 1), np.int32),
        "b": np.zeros((2, 12, 4), np.float32),
        "s": np.zeros((2, 12), np.float32),
        "c": np.zeros((2, 12), np.int32),
    }
    for image in range(2):
        kept = []
        for box, label in sorted(np.ndindex(30, 4), key=lambda pair: -scores[image][pair]):
            rivals = (corners[image, other] for other, its_label in kept if agnostic or its_label == label)
            if (
                label != 1
                and scores[image, box, label] >= least
                and all(overlap(corners[image, box], rival) < 0.3 for rival in rivals)
            ):
                kept.append((box, label))
        for rank, (box, label) in enumerate(kept[:12]):
            want["n"][image] += 1
            want["b"][image, rank], want["s"][image, rank], want["c"][image, rank] = (
                corners[image, box],
                scores[image, box, label],
                label,
            )
    boxes = np.float32(np.concatenate([centres, sizes], -1) if centred else corners)
    stoker.assert_same(stoker.run(model(graph), {"boxes": boxes, "scores": scores}), want, rtol=0, atol=1e-5)


DRAWS = 40000
NOISE = 5 / np.sqrt(DRAWS)  # five standard errors, for a deviation of 1


def test_distributions(stoker):
    graph = f"""(float[{DRAWS}] chance, float[1, 3] logits, bool training) => (
        float[] uniform, double[] normal, float[] coins, int32[] classes, float[] dropped) {{
        uniform = RandomUniform<shape = [{DRAWS}], low = 1.0, high = 3.0, seed = 1.0>()
        normal = RandomNormalLike<dtype = 11, mean = 2.0, scale = 0.5, seed = 2.0>(chance)
        coins = Bernoulli<seed = 3.0>(chance)
        classes = Multinomial<sample_size = {DRAWS}, seed = 4.0>(logits)
        dropped = Dropout<seed = 5>(chance, , training)
    }}"""
    shares = np.float32([[0.2, 0.7, 0.1]])
    inputs = {"chance": np.full(DRAWS, 0.25, np.float32), "logits": np.log(shares) + 3, "training": np.array(True)}
    got = stoker.run(model(graph), inputs)
    quantiles = [0, 0.1, 0.5, 0.9, 1]
    np.testing.assert_allclose(np.quantile(got["uniform"], quantiles), 1 + 2 * np.array(quantiles), atol=NOISE)
    np.testing.assert_allclose(np.quantile(got["normal"], [0.1587, 0.5, 0.8413]), [1.5, 2, 2.5], atol=NOISE)
    np.testing.assert_allclose(np.bincount(got["classes"][0]) / DRAWS, shares[0], atol=NOISE / 2)
    assert abs(got["coins"].mean() - 0.25) < NOISE / 2
    assert set(got["dropped"]) == {0, 0.5}
    assert abs(got["dropped"].mean() - 0.25) < NOISE / 4
    assert abs(np.corrcoef(got["uniform"][1:], got["uniform"][:-1])[0, 1]) < NOISE


def test_only_a_seed_makes_runs_repeat(stoker):
    graph = """() => (float[99] seeded, float[99] fresh, float[99] negated, float[99] other) {
        seeded = RandomUniform<shape = [99], seed = 1.0>()
        fresh = RandomUniform<shape = [99]>()
        negated = Neg(fresh)
        other = RandomUniform<shape = [99]>()
    }"""
    engine = stoker.build(model(graph))
    first, second = stoker.run(engine, {}), stoker.run(engine, {})
    np.testing.assert_array_equal(first["seeded"], second["seeded"])
    np.testing.assert_array_equal(first["negated"], -first["fresh"])
    assert (first["fresh"] != second["fresh"]).any()
    assert (first["fresh"] != first["other"]).any()
