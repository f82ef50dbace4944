"""The server's parts alone, and then a real one, where it can reach no network."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from toy_models import NON_ZERO, SCALE, W, random, save

import stoker
from stoker.serve import _batching, _protocol

ISOLATED = ["unshare", "--map-root-user", "--net"]


@pytest.mark.parametrize("marks", ["not slow", pytest.param("slow", marks=pytest.mark.slow)])
def test_a_real_server(marks):
    if subprocess.run([*ISOLATED, "true"], check=False).returncode != 0:
        pytest.skip("this system does not allow a network namespace")
    checks = Path(__file__).with_name("serving_checks.py")
    command = [*ISOLATED, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", marks, checks]
    subprocess.run(command, check=True, timeout=600)


def test_requests_are_joined_up_to_the_limit_and_a_bad_one_fails_alone(tmp_path):
    model = stoker.load(save(tmp_path, SCALE), dims={"batch": (1, 2, 4)})
    requests = [{"x": random(*shape, seed=seed)} for seed, shape in enumerate([(1, 3), (1, 4), (3, 3), (2, 3), (1, 4)])]
    answers = _batching.run_all(model, requests, _batching.most_rows(model))
    assert [getattr(answer, "batch_size", type(answer)) for answer in answers] == [2, ValueError, 2, 1, ValueError]
    for index in (0, 2, 3):
        assert_array_equal(answers[index].outputs["y"], requests[index]["x"] * W)


def test_requests_whose_inputs_disagree_cannot_make_up_for_each_other(tmp_path):
    model = stoker.load(
        save(tmp_path, "(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"), dims={"n": (1, 2, 4)}
    )
    answers = _batching.run_all(model, [{"a": random(1), "b": random(2)}, {"a": random(2), "b": random(1)}], 4)
    assert list(map(type, answers)) == [ValueError, ValueError]


@pytest.mark.parametrize("graph", [NON_ZERO, "(float[n] x) => (float[m] y) { y = Concat <axis = 0> (x, x) }"])
def test_batching_is_refused_where_the_first_axis_is_not_the_batch(tmp_path, graph):
    model = stoker.load(save(tmp_path, graph), dims={} if graph == NON_ZERO else {"n": (1, 2, 4)})
    with pytest.raises(ValueError, match="first axis"):
        _batching.most_rows(model)


def request(tail=b"", **changes):
    tensor = {"name": "x", "datatype": "INT8", "shape": [1, 2], "data": [[1, 2]]} | changes
    return json.dumps({"inputs": [tensor]}).encode(), tail


@pytest.mark.parametrize(
    ("text", "tail", "message"),
    [
        (b"{", b"", "not JSON"),
        (b"[" * 100_000, b"", "not JSON"),
        (b"[]", b"", "an object with 'inputs'"),
        (b'{"inputs": [3]}', b"", "an object with 'name'"),
        (*request(name="z"), "'z' is unknown"),
        (*request(datatype="FP32"), "must be INT8"),
        (*request(shape=[-1, -2]), "has the shape"),
        (*request(shape=[2**40, 2**40]), "elements, but has 2"),
        (*request(data=[1, 300]), "out of bounds"),
        (*request(data=[1, "2"]), "must be int8"),
        (*request(data=[1, None]), "must be int8"),
        (*request(b"123"), "3 bytes follow"),
        (*request(b"1", parameters={"binary_data_size": 2}), "takes 2 bytes"),
        (*request(b"123", parameters={"binary_data_size": -1}), "takes 2 bytes"),
        (*request(parameters={"shared_memory_region": "a"}), "not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_is_refused_with_its_cause(text, tail, message):
    ports = [stoker.Port("x", stoker.int8, (-1, 2))]
    good = _protocol.read_request(bytearray(request()[0]), None, ports, ports)
    assert_array_equal(good.inputs["x"], np.array([[1, 2]], np.int8), strict=True)
    with pytest.raises((OverflowError, TypeError, ValueError), match=message):
        _protocol.read_request(bytearray(text + tail), str(len(text)), ports, ports)
