"""stoker.load, on NumPy arrays."""

import concurrent.futures
import gc
import logging
import os
import weakref

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toy_models import NON_ZERO, SCALE, Build, W, detector, random, reference, save

import stoker

BATCH = {"batch": (1, 2, 4)}
PAIR = "(float[n] a, int32[n] b) => (float[n] total, float[n] a) { c = Cast <to = 1> (b) total = Add(a, c) }"


@pytest.fixture
def scale(tmp_path, device):
    return stoker.load(save(tmp_path, SCALE), dims=BATCH)


def test_outputs_are_new_arrays_for_each_shape(scale):
    inputs = [random(rows, 3, seed=seed) for seed, rows in enumerate([1, 4, 4, 4, 2])]
    for x, outputs in [(x, scale(x=x)) for x in inputs]:
        assert list(outputs) == ["y"]
        assert_array_equal(outputs["y"], x * W, strict=True)
    assert "(x: float32[-1, 3]) -> (y: float32[-1, 3])" in repr(scale)


def test_arrays_of_any_layout(scale):
    x = random(4, 3)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(4, 3)

    class Foreign:
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    for given in (np.asfortranarray(x), x[::-2], np.broadcast_to(x[0], (4, 3)), misaligned, x.tolist()):
        assert_array_equal(scale(given)["y"], np.asarray(given, np.float32) * W)
    assert_array_equal(scale(Foreign())["y"], x * W)


@pytest.mark.parametrize(
    ("inputs", "kind", "message"),
    [
        ({"x": np.zeros((2, 3))}, TypeError, "input 'x' must be float32, but it is float64"),
        ({"x": np.zeros((2, 3), ">f4")}, TypeError, "must be float32, but it is >f4"),
        ({"x": {"x": W}}, TypeError, r"model\(\*\*inputs\)"),
        ({"x": "text"}, TypeError, "must be an array, but it is a str"),
        ({"x": random(5, 3)}, ValueError, r"'x'.*4"),
        ({"x": random(2, 4)}, ValueError, "'x'"),
        ({"x": random(3)}, ValueError, "'x'"),
        ({"x": random(*[1] * 9)}, ValueError, "'x'"),
        ({"z": random(2, 3)}, TypeError, "'x' is missing, and there is no input 'z'; the inputs are x: float32"),
    ],
)
def test_a_wrong_call_raises_and_leaves_the_model_usable(tmp_path, inputs, kind, message):
    model = stoker.load(save(tmp_path, SCALE), dims=BATCH)
    assert_array_equal(model([[1, 1, 1]])["y"], [W])
    with pytest.raises(kind, match=message):
        model(**inputs)
    assert_array_equal(model([[1, 1, 1]])["y"], [W])


def test_several_inputs_and_one_that_is_also_an_output(tmp_path, device):
    model = stoker.load(save(tmp_path, PAIR), dims={"n": (0, 2, 3)})
    assert {name: y.tolist() for name, y in model([1, 2], b=[3, 4]).items()} == {"total": [4, 6], "a": [1, 2]}
    assert model([], [])["total"].shape == (0,)
    with pytest.raises(ValueError, match="'n'|'a'"):  # noqa: RUF043
        model([1, 2], [3])
    with pytest.raises(TypeError, match="'b' must be int32, but it holds float64"):
        model([1], [0.5])
    with pytest.raises(OverflowError):
        model([1], [2**40])
    with pytest.raises(TypeError, match="'a' is given twice"):
        model([1], a=[1])


def test_an_output_whose_shape_depends_on_data(tmp_path, device):
    model = stoker.load(save(tmp_path, NON_ZERO))
    for x in (random(2, 3), -np.ones((2, 3), np.float32), np.ones((2, 3), np.float32)):
        assert_array_equal(model(x)["y"], np.array(np.nonzero(x > 0)), strict=True)
    gc.disable()
    session = weakref.ref(model._idle[0])
    del model
    gc.enable()
    assert session() is None


def test_an_input_whose_values_decide_a_shape(tmp_path, device):
    path = save(tmp_path, "(float[1] x, int64[2] size) => (float[h, w] y) { y = Expand(x, size) }")
    model = stoker.load(path, values={"size": ([1, 1], [2, 2], [4, 4])})
    for size in ([2, 3], [4, 1]):
        assert_array_equal(model([7], size)["y"], np.full(size, 7))
    assert model.engine.get_tensor_profile_values(0, "size") == [[1, 1], [2, 2], [4, 4]]


def test_an_output_that_is_written_over_its_input(device):
    build = Build("(float[3] state, float[3] x) => (float[3] next) { next = Add(state, x) }")
    build.config.set_output_alias("next", "state")
    model, state = stoker.Model(build.engine()), np.zeros(3, np.float32)
    for _ in range(2):
        assert model(state, W)["next"] is state
    assert_array_equal(state, 2 * W)
    with pytest.raises(ValueError, match="'state' is updated in place"):
        model(np.zeros(6, np.float32)[::2], W)


def test_scalars_and_types_that_numpy_lacks(tmp_path, device):
    model = stoker.load(save(tmp_path, "(bfloat16[3] x, bfloat16 k) => (bfloat16[3] y) { y = Mul(x, k) }"))
    x = W.astype(ml_dtypes.bfloat16)
    assert_array_equal(model(x, 2)["y"], x + x, strict=True)


def test_threads_share_a_model(scale):
    def check(seed):
        x = random(1 + seed % 4, 3, seed=seed)
        assert_array_equal(scale(x)["y"], x * W)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(200)))


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (SCALE, {}, r"dims=\{'batch': \(minimum, optimum, maximum\)\}"),
        (SCALE, {"dims": {"bach": 1}}, r"'bach', but the model's dynamic dimensions are \['batch'\]"),
        (SCALE, {"dims": {"batch": (1, 2)}}, r"dims\['batch'\] must be"),
        (SCALE, {"dims": {"batch": 1.5}}, r"dims\['batch'\] must be"),
        (SCALE, {"dims": {"batch": -1}}, r"dims\['batch'\] needs 0 <= minimum"),
        (SCALE, {"dims": {"batch": (1, 1, 10**30)}}, r"maximum < 2\*\*63"),
        (SCALE, {"shapes": {"x": ((4, 3), (2, 3), (8, 3))}}, r"shapes\['x'\] needs .* are \[4, 3\], \[2, 3\] and"),
        (SCALE, {"dims": BATCH, "multiples": {"bach": 2}}, "multiples names 'bach'"),
        (SCALE, {"dims": BATCH, "optimization_level": 9}, "from 0 to 5"),
        (SCALE.replace("batch", "?"), {}, r"shapes=\{'x': "),
    ],
)
def test_options_that_do_not_fit_the_model(tmp_path, graph, options, message):
    with pytest.raises(ValueError, match=message):
        stoker.load(save(tmp_path, graph), **options)


@pytest.mark.parametrize("options", [{"dims": (1, 2, 4)}, {"samples": {"x": W}}, {"metadata": {"classes": ["cat"]}}])
def test_an_option_of_the_wrong_kind_is_named(tmp_path, options):
    with pytest.raises(TypeError, match=f"^{next(iter(options))}.* must be"):
        stoker.load(save(tmp_path, SCALE), **{"dims": BATCH} | options)


def test_an_exception_holds_no_earlier_error(tmp_path, caplog):
    model = stoker.load(save(tmp_path, SCALE), dims=BATCH)
    model.engine.get_tensor_shape("absent")
    with pytest.raises(ValueError, match="axis 0 is 5") as raised:
        model(random(5, 3))
    assert ("absent" in str(raised.value), "absent" in caplog.text) == (False, True)


def test_a_dimension_that_is_a_multiple(tmp_path, device):
    stoker.load(save(tmp_path, SCALE), dims={"batch": (4, 8, 32)}, multiples={"batch": 4}).save(tmp_path / "e")
    model = stoker.load(tmp_path / "e")
    with pytest.raises(ValueError, match="axis 0 is 6, and must be a multiple of 4"):
        model(random(6, 3))
    for x in (random(rows, 3) for rows in (4, 8, 20, 32)):
        assert_array_equal(model(x)["y"], x * W, strict=True)


def test_several_profiles_cap_a_product_of_dimensions(tmp_path, device):
    path = save(tmp_path, "(float[rows, length] x) => (float[rows, length] y) { y = Neg(x) }")
    model = stoker.load(path, dims=[{"rows": (1, 2, 8), "length": (1, 2, 2)}, {"rows": (1, 1, 2), "length": (3, 4, 8)}])
    with pytest.raises(ValueError, match=r"'x' is \(8, 8\), and profile 0 .* profile 1 allows \(1, 3\) to \(2, 8\)"):
        model(random(8, 8))
    for x in (random(8, 2), random(2, 8), random(1, 1)):
        assert_array_equal(model(x)["y"], -x, strict=True)


def test_arrays_of_many_megabytes(tmp_path, device):
    model = stoker.load(save(tmp_path, "(int32[n] x) => (int32[n] y) { y = Neg(x) }"), dims={"n": (1, 8, 1 << 23)})
    for count in (5_000_003, 600_000, 1 << 21):
        x = np.arange(count, dtype=np.int32)
        assert np.array_equal(model(x)["y"], -x)


def test_dimensions_with_no_names_take_shapes(tmp_path):
    path = save(tmp_path, SCALE.replace("batch", "?"))
    assert stoker.load(path, shapes={"x": (2, 3)}).engine.get_tensor_profile_shape("x", 0) == [(2, 3)] * 3
    assert_array_equal(stoker.load(path, shapes={"x": ((1, 3), (2, 3), (4, 3))})([W] * 4)["y"], [W * W] * 4)


def test_files_that_cannot_be_used(tmp_path):
    with pytest.raises(FileNotFoundError):
        stoker.load(tmp_path / "absent.onnx")
    for name, content, message in [("a.onnx", b"text", "not an ONNX"), ("b.engine", b"", "empty")]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(stoker.Error, match=message):
            stoker.load(tmp_path / name)
    with pytest.raises(stoker.Error, match="Frob"):
        stoker.load(save(tmp_path, "(float[1] x) => (float[1] y) { y = Frob(x) }"))


def test_a_saved_engine_loads_with_its_metadata(tmp_path, device):
    path = tmp_path / "modèle with no suffix"
    stoker.load(save(tmp_path, SCALE), dims=BATCH, metadata={"classes": "cat,dog"}).save(path)
    model = stoker.load(path)
    assert (model.metadata, model([[1, 1, 1]])["y"].tolist()) == ({"classes": "cat,dog"}, [[1, 2, 3]])
    with pytest.raises(ValueError, match="built already"):
        stoker.load(path, fp16=True)
    with pytest.raises(OSError, match="no suffix"):
        model.save(path / "below a file")
    with pytest.raises(ValueError, match="must not replace"):
        model.save(save(tmp_path, SCALE))


def test_int8_is_calibrated_on_samples(tmp_path, device):
    model, x = detector("1, 3, 32, 32"), random(1, 3, 32, 32)
    got = stoker.load(save(tmp_path, model), int8=True, samples=[{"images": x}])(x)["scores"]
    assert 1e-4 < np.abs(got - reference(model, images=x)[0]).max() < 0.03


class TestCache:
    @pytest.fixture
    def entries(self, tmp_path):
        return lambda: {path: path.stat().st_ino for path in (tmp_path / "cache/engines").glob("*")}

    def test_the_key_is_the_content_and_the_options(self, tmp_path, entries):
        stoker.load(save(tmp_path, SCALE), dims=BATCH)
        first = entries()
        stoker.load(save(tmp_path, SCALE, "copy.onnx"), dims=BATCH)
        stoker.load(tmp_path / "copy.onnx", dims={"batch": 3}, cache=False)
        assert entries() == first
        stoker.load(tmp_path / "copy.onnx", dims=BATCH, fp16=True)
        stoker.load(tmp_path / "copy.onnx", dims={"batch": 3})
        assert len(entries()) == 3

    def test_external_data_is_part_of_the_content(self, tmp_path):
        x, path, texts = random(1, 3, 16, 16), tmp_path / "model.onnx", set()
        for seed in (0, 1):
            (tmp_path / "weights").unlink(missing_ok=True)
            onnx.save(detector("1, 3, 16, 16", seed), path, save_as_external_data=True, location="weights")
            texts.add(path.read_bytes())
            assert_allclose(stoker.load(path)(x)["scores"], reference(detector(seed=seed), images=x)[0], atol=1e-5)
        assert len(texts) == 1

    def test_the_oldest_engines_go_and_nothing_else(self, tmp_path, entries, monkeypatch):
        monkeypatch.setenv("STOKER_ENGINE_CACHE_MIB", "1")
        path = save(tmp_path, SCALE)
        stoker.load(path, dims=BATCH)
        [used] = entries()
        stale, foreign = used.with_name("0" * 32 + ".engine"), used.with_name("mine.engine")
        for file in (stale, foreign):
            file.write_bytes(bytes(1 << 20))
        for seconds, file in enumerate((foreign, used, stale)):
            os.utime(file, (seconds, seconds))
        stoker.load(path, dims=BATCH)
        stoker.load(path, dims={"batch": 3})
        assert [file.exists() for file in (used, foreign, stale)] == [True, True, False]

    def test_a_folder_that_others_can_write_to_is_not_used(self, tmp_path, caplog):
        path, folder = save(tmp_path, SCALE), tmp_path / "shared"
        stoker.load(path, dims=BATCH, cache=folder)
        assert folder.stat().st_mode & 0o777 == 0o700
        folder.chmod(0o777)
        stoker.load(path, dims={"batch": 3}, cache=folder)
        assert len(list(folder.iterdir())) == 1
        assert "other users" in caplog.text

    def test_a_damaged_entry_or_an_unusable_folder_only_warns(self, tmp_path, entries, caplog):
        path = save(tmp_path, SCALE)
        stoker.load(path, dims=BATCH)
        [entry] = entries()
        entry.write_bytes(entry.read_bytes()[:100])
        for cache in (True, True, path / "below a file"):
            assert_array_equal(stoker.load(path, dims=BATCH, cache=cache)([[1, 1, 1]])["y"], [W])
        warnings = [record.message for record in caplog.records if record.levelno == logging.WARNING]
        assert [text.split()[0:2] for text in warnings] == [["Building", "again,"], ["The", "engine"]]
