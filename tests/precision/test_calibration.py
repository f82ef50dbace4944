"""--calibData and --calib. The scales are read back from the cache that a build writes."""

import struct

import numpy as np
import pytest
from layered import dense, error, layers, model, normal, one_frail_tensor, product_of, samples, three_layers


def build(stoker, network, *flags):
    return stoker.call(stoker.source(network), f"--device={stoker.device}", "--skipInference", *flags)


def ranges(stoker, network, *flags):
    cache = stoker.new_file(".cache")
    build(stoker, network, "--int8", f"--calib={cache}", "--calibTolerance=inf", *flags)
    header, *lines = cache.read_text().splitlines()
    assert header.startswith("TRT-")
    pairs = (line.rsplit(": ", 1) for line in lines)
    return {name: 127 * struct.unpack(">f", bytes.fromhex(bits))[0] for name, bits in pairs}


def test_min_max_covers_several_inputs_and_shapes(stoker):
    a = dense(32, 32)
    network = model(
        """(float[n, s, 32] x, int64[n, s] ids) => (float[n, s, 32] y) {
            rows = Gather(a, ids)  both = Add(x, rows)  up = MatMul(both, a)  act = Relu(up)  y = MatMul(act, a) }""",
        a=a,
    )
    feeds = [{"x": normal(n, s, 32), "ids": np.full((n, s), s), "label": np.zeros(1)} for n, s in [(1, 3), (5, 9)]]
    found = ranges(stoker, network, samples(stoker, *feeds), "--calibMethod=minmax", "--shapes=x:2x4x32,ids:2x4")
    both = np.concatenate([(feed["x"] + a[feed["ids"]]).reshape(-1, 32) for feed in feeds])
    assert found == pytest.approx({"both": np.abs(both).max(), "act": (both @ a).max()}, rel=2e-3)


def test_samples_need_not_be_the_multiples_that_the_engine_takes(cpu_stoker):
    network = model("(float[n, 32] x) => (float[n, 32] y) { y = MatMul(x, a) }", a=dense(32, 32))
    flags = ["--int8", "--minShapes=x:4x32", "--maxShapes=x:8x32", "--multipleOf=n:4"]
    engine = cpu_stoker.build(network, *flags, samples(cpu_stoker, {"x": normal(3, 32)}))
    with pytest.raises(cpu_stoker.Refused, match="multiple of 4"):
        cpu_stoker.run(engine, {"x": normal(5, 32)})


def test_a_stack_of_doubles_is_cut_into_batches(cpu_stoker):
    x = normal(12, 32).astype(np.float64)
    x[-1, -1] = 9
    found = ranges(cpu_stoker, three_layers(), samples(cpu_stoker, {"arr_0": x}), "--calibMethod=minmax")
    assert found["x"] == pytest.approx(9)


@pytest.mark.parametrize(
    ("flags", "least", "most"),
    [
        (["--calibMethod=minmax"], 39.9, 40.1),
        (["--calibMethod=percentile", "--calibPercentile=99"], 2.5, 2.65),
        (["--calibMethod=entropy"], 3, 6),
    ],
)
def test_methods_treat_an_outlier_differently(stoker, flags, least, most):
    feeds = [{"x": normal(1024, 32, seed=seed)} for seed in range(3)]
    feeds[1]["x"][0, 0] = 40
    assert least < ranges(stoker, three_layers(1024), samples(stoker, *feeds), *flags)["x"] < most


@pytest.mark.parametrize(
    "resave",
    [
        bytes,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text + b"\n(other: 3) x: 3c010a14",
    ],
)
def test_a_cache_gives_the_engine_that_calibration_did(cpu_stoker, resave):
    cache = cpu_stoker.new_file(".cache")
    flags = ["--int8", f"--calib={cache}"]
    calibrated = cpu_stoker.build(three_layers(), *flags, samples(cpu_stoker, {"x": normal(4, 32)}))
    cache.write_bytes(resave(cache.read_bytes()))
    assert cpu_stoker.build(three_layers(), *flags).read_bytes() == calibrated.read_bytes()
    assert cpu_stoker.build(three_layers(), "--int8").read_bytes() != calibrated.read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing or empty"),
        ("x: 3c010a14\n", "start with a line"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("TRT-8601-EntropyCalibration2\nx: 3c010a14\nact: 3c01\n", "line 3"),
        ("TRT-8601-EntropyCalibration2\r\nx: bc010a14\r\n", "line 2"),
        ("TRT-8601-EntropyCalibration2\nimages: 3c010a14\n", "another model's"),
    ],
)
def test_a_bad_cache_is_refused_and_left_alone(cpu_stoker, text, message):
    cache = cpu_stoker.new_file(".cache")
    cache.write_text(text)
    with pytest.raises(cpu_stoker.Refused, match=message):
        build(cpu_stoker, three_layers(), "--int8", f"--calib={cache}")
    assert cache.read_bytes().decode() == text


def test_a_cache_with_gaps_warns(cpu_stoker):
    cache = cpu_stoker.new_file(".cache")
    cache.write_text("TRT-8601-MinMaxCalibration\nx: 3c010a14\nact: 7f800000\n")
    assert "no scale for 'act', 'bent'" in build(cpu_stoker, three_layers(), "--int8", f"--calib={cache}")


@pytest.mark.parametrize(("flag", "other"), [("--int8", []), ("--fp8", []), ("--best", ["--fp16"])])
def test_scales_are_never_invented(cpu_stoker, flag, other):
    printed = build(cpu_stoker, three_layers(), flag)
    assert printed.count("[W]") == 1
    assert "--calibData" in printed
    inputs = {"x": normal(4, 32)}
    got, want = (cpu_stoker.run(three_layers(), inputs, *flags) for flags in ([flag], other))
    cpu_stoker.assert_same(got, want, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [([np.zeros((4, 32), np.float32)], "one value repeated"), ([normal(4, 32)] * 2, "all 2 batches are the same")],
)
def test_degenerate_samples_warn(cpu_stoker, arrays, message):
    assert message in build(cpu_stoker, three_layers(), "--int8", samples(cpu_stoker, *({"x": x} for x in arrays)))


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"x": normal(4, 31)}, "4x31 does not fit input 'x'"),
        ({"x": np.ones((4, 32), np.uint8)}, "is FP32, but the array for it is UINT8"),
        ({"x": np.full((4, 32), np.nan)}, "holds NaN"),
        ({"a": normal(4, 32), "b": normal(1)}, "no array for input 'x'"),
    ],
)
def test_a_bad_sample_is_named(cpu_stoker, feed, message):
    with pytest.raises(cpu_stoker.Refused, match=rf"1\.npz.*{message}"):
        build(cpu_stoker, three_layers(), "--int8", samples(cpu_stoker, {"x": normal(4, 32)}, feed))


def test_a_folder_must_hold_samples(cpu_stoker):
    folder = cpu_stoker.folder
    with pytest.raises(cpu_stoker.Refused, match=r"holds no \.npz"):
        build(cpu_stoker, three_layers(), "--int8", f"--calibData={folder}")
    (folder / "cut.npz").write_bytes(b"PK\3\4")
    with pytest.raises(cpu_stoker.Refused, match=r"cut\.npz.*not a \.npz"):
        build(cpu_stoker, three_layers(), "--int8", f"--calibData={folder}")


@pytest.mark.parametrize("kind", ["INT8", "FP8"])
def test_only_the_tensor_that_cannot_bear_8_bits_stays_wide(cpu_stoker, kind):
    network = one_frail_tensor()
    flags = [f"--{kind.lower()}", samples(cpu_stoker, {"x": normal(16, 32)})]
    steps = layers(cpu_stoker, network, *flags)
    assert [product_of(steps, node)["Precision"] for node in ("up", "mid", "y")] == [kind, "FP32", kind]
    inputs = {"x": normal(16, 32, scale=0.8, seed=1)}
    want = cpu_stoker.reference(network, inputs)["y"]
    assert error(cpu_stoker.run(network, inputs, *flags)["y"], want) < 0.1
    assert error(cpu_stoker.run(network, inputs, *flags, "--calibTolerance=inf")["y"], want) > 0.3


def test_a_rule_takes_a_node_out_of_8_bits_or_holds_it_to_them(cpu_stoker):
    flags = ["--best", samples(cpu_stoker, {"x": normal(4, 32)}), "--layerPrecisions=*:int8,up:fp16"]
    steps = layers(cpu_stoker, three_layers(), *flags)
    assert [product_of(steps, node)["Precision"] for node in ("up", "mid", "y")] == ["FP16", "UINT8", "UINT8"]


@pytest.mark.parametrize(("flag", "step"), [("--int8", 1 / 127), ("--fp8", 32 / 448)])
def test_a_window_keeps_the_sum_of_its_weights(stoker, flag, step):
    """Every tap but one rounds the same way, so the nearest levels would be off by over three steps in all."""
    w = np.zeros((16, 16, 3, 3), np.float32)
    w[:, 0], w[:, 0, 0, 0] = 1 - 2.4 * step, 1
    network = model("(float[1, 16, 8, 8] x) => (float[1, 16, 6, 6] y) { y = Conv(x, w) }", w=w)
    inputs = {"x": np.ones((1, 16, 8, 8), np.float32)}
    y = stoker.run(network, inputs, flag, samples(stoker, inputs))["y"]
    assert 0 < np.abs(y - w[0].sum()).max() < 0.5 * step


def loud_residual():
    """The sum passes FP16's limit, which only the scales show."""
    return model(
        """(float[4, 32] x) => (float[4, 32] y) {
            up = MatMul(x, a)  mid = MatMul(up, b)  low = MatMul(mid, a)  y = Add(low, up) }""",
        a=dense(32, 32),
        b=dense(32, 32, seed=1),
    )


def test_a_cache_keeps_wide_what_its_scales_show_to_overflow(stoker):
    feed = {"x": normal(4, 32, scale=1e5)}
    cache = f"--calib={stoker.new_file('.cache')}"
    build(stoker, loud_residual(), "--best", cache, samples(stoker, feed))
    got = stoker.run(loud_residual(), feed, "--best", cache)["y"]
    assert error(got, stoker.reference(loud_residual(), feed)["y"]) < 0.05


def test_a_column_of_subnormal_weights_stays_finite(stoker):
    a = dense(32, 32)
    a[:, 3] = [1e-44, 0] * 16
    network = model("(float[4, 32] x) => (float[4, 32] y) { y = MatMul(x, a) }", a=a)
    feed = {"x": normal(4, 32)}
    got = stoker.run(network, feed, "--fp8", "--calibTolerance=inf", samples(stoker, feed))["y"]
    assert error(got, feed["x"] @ a) < 0.1


def test_a_dequantised_input_does_not_stop_calibration(cpu_stoker):
    network = model(
        """(uint8[4, 32] x) => (float[4, 32] y) {
            real = DequantizeLinear(x, scale)  act = Tanh(real)  y = MatMul(act, a) }""",
        scale=np.float32(0.01),
        a=dense(32, 32),
    )
    data = samples(cpu_stoker, {"x": np.arange(128, dtype=np.uint8).reshape(4, 32)})
    assert product_of(layers(cpu_stoker, network, "--int8", data), "y")["Precision"] == "INT8"


def test_a_rule_keeps_a_product_of_levels_wide(cpu_stoker):
    network = model(
        """(int8[4, 32] x) => (float[4, 32] y) {
            real = DequantizeLinear(x, scale)  weights = DequantizeLinear(a, scale)  y = MatMul(real, weights) }""",
        scale=np.float32(0.01),
        a=dense(32, 32, gain=99).astype(np.int8),
    )
    assert product_of(layers(cpu_stoker, network), "y")["Precision"] == "INT8"
    assert product_of(layers(cpu_stoker, network, "--layerPrecisions=y:fp32"), "y")["Precision"] == "FP32"
