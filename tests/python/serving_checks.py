"""A real Ray with two replicas, driven by Triton's client. test_python_serve.py runs this in a network namespace."""

import asyncio
import concurrent.futures
import contextlib
import fcntl
import http.client
import json
import socket
import struct
import threading
import time
from pathlib import Path

import pytest
import ray
import tritonclient.http as triton
from geventhttpclient.response import HTTPParseError
from numpy.testing import assert_array_equal
from starlette.responses import Response
from toy_models import SCALE, W, random, save

import stoker.serve
from stoker.serve._listener import Listener

SPIN = """(int64 turns) => (float y) <float x = {1}> {
    y = Loop(turns, "", x) <body = step (int64 i, bool go, float a) => (bool again, float b) {
        again = Identity(go)
        b = Sin(a) }> }"""


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "Ray may be started only where there is no network"
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))
    path = save(tmp_path_factory.mktemp("served"), SCALE, "scale.onnx")
    options = {"dims": {"batch": (1, 2, 8)}, "device": "cpu", "cache": False}
    stoker.serve.run(path, block=False, replicas=2, batching=True, batch_wait=0.02, max_request_bytes=4096, **options)
    yield
    ray.shutdown()


def client():
    return triton.InferenceServerClient("127.0.0.1:8000")


def connect(port=8000):
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20))


def infer(x, binary=True, name="x", model="scale", datatype="FP32"):
    tensor = triton.InferInput(name, x.shape, datatype).set_data_from_numpy(x, binary_data=binary)
    with client() as connection:
        return connection.infer(model, [tensor], outputs=[triton.InferRequestedOutput("y", binary)], request_id="7")


def status_of(*arguments, **options):
    try:
        infer(*arguments, **options)
    except triton.InferenceServerException as refusal:
        return int(refusal.status())
    return 200


def replicas():
    actors = [each for each in ray.util.list_named_actors(all_namespaces=True) if "SERVE_REPLICA" in each["name"]]
    return [ray.get_actor(each["name"], each["namespace"]) for each in actors]


def test_health_and_metadata():
    with client() as connection:
        assert connection.is_server_live()
        assert connection.is_server_ready()
        assert (connection.is_model_ready("scale", "1"), connection.is_model_ready("other")) == (True, False)
        assert connection.get_server_metadata()["name"] == "stoker"
        assert connection.get_model_metadata("scale")["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]


def test_it_listens_on_loopback():
    rows = [line.split() for table in ("tcp", "tcp6") for line in Path("/proc/net", table).read_text().splitlines()[1:]]
    listening = {row[1] for row in rows if row[3] == "0A"}
    assert f"0100007F:{8000:04X}" in listening
    assert [address for address in listening if "0100007F:" not in address] == []  # Ray's own ports too


def test_a_second_server_cannot_take_the_port(python, tmp_path):
    assert "already in use" in python("-m", "stoker.serve", save(tmp_path, SCALE), "--dim", "batch=1", status=1)


def test_a_second_run_is_refused_and_the_first_goes_on(tmp_path):
    with pytest.raises(RuntimeError, match="nothing would listen"):
        stoker.serve.run(save(tmp_path, SPIN, "spin.onnx"), port=8001, block=False, device="cpu")
    assert status_of(random(1, 3)) == 200


def test_connections_are_capped():
    async def answer(_):
        return Response()

    async def statuses():
        listener, found = Listener(("127.0.0.1", 8002), answer, most_connections=2), []
        with contextlib.ExitStack() as open_connections:
            for _ in range(3):
                connection = open_connections.enter_context(connect(8002))
                connection.request("GET", "/")
                found.append((await asyncio.to_thread(connection.getresponse)).status)
        await listener.close()
        return found

    assert asyncio.run(statuses()) == [200, 200, 503]


@pytest.mark.parametrize("binary", [True, False])
def test_inference(binary):
    result = infer(x := random(2, 3), binary)
    assert_array_equal(result.as_numpy("y"), x * W, strict=True)
    assert result.get_response()["id"] == "7"


def test_requests_share_runs_and_bad_ones_fail_alone():
    def good(seed):
        result = infer(x := random(1, 3, seed=seed))
        assert_array_equal(result.as_numpy("y"), x * W)
        return result.get_response()["parameters"]["batch_size"]

    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        bad = [pool.submit(status_of, x) for x in (random(9, 3), random(1, 4), random(3))]
        assert max(pool.map(good, range(64))) > 1
    assert [each.result() for each in bad] == [400] * 3
    assert (status_of(random(1, 3), name="z"), status_of(random(1, 3), model="other")) == (400, 404)


def test_an_oversized_request_is_refused_before_its_body_is_sent():
    with connect() as connection:
        connection.request("POST", "/v2/models/scale/infer", headers={"Content-Length": str(1 << 40)})
        assert connection.getresponse().status == 413
    with connect() as connection:
        connection.request("POST", "/v2/models/scale/infer", body=iter([b" " * 5000]))  # in chunks, of no stated length
        assert connection.getresponse().status == 413


def test_a_replica_is_killed_under_load():
    statuses, finished, callers = [], threading.Event(), 4

    def call(seed):
        x = random(1, 3, seed=seed)
        while not finished.is_set():
            try:
                assert_array_equal(infer(x).as_numpy("y"), x * W)
                statuses.append(200)
            except triton.InferenceServerException as failure:
                statuses.append(int(failure.status()))
            except (OSError, HTTPParseError) as failure:
                statuses.append(failure)
                time.sleep(1)  # a dying process drops its connections before it stops listening

    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.2)

    with concurrent.futures.ThreadPoolExecutor(callers) as pool:
        loads = [pool.submit(call, seed) for seed in range(callers)]
        try:
            wait_until(lambda: len(statuses) > 20)
            victim, _ = replicas()
            ray.kill(victim)
            wait_until(lambda: victim not in replicas() and len(replicas()) == 2)
            wait_until(lambda: ray.serve.status().applications["default"].status == "RUNNING")
            served = len(statuses)
            wait_until(lambda: len(statuses) > served + 20)
        finally:
            finished.set()
    for load in loads:
        load.result()
    failures = [status for status in statuses if status != 200]
    print(f"{len(failures)} of {len(statuses)} requests failed: {failures}")
    assert len(failures) <= callers  # at most those that the replica held
    assert statuses[-20:] == [200] * 20


@pytest.mark.parametrize("proxied", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_queue_is_bounded_and_requests_time_out(tmp_path, proxied):
    def start(turns):
        tensor = {"name": "turns", "datatype": "INT64", "shape": [], "data": [turns]}
        connection = open_connections.enter_context(connect())
        connection.request("POST", "/v2/models/spin/infer", json.dumps({"inputs": [tensor]}))
        return connection

    path, options = save(tmp_path, SPIN, "spin.onnx"), {"device": "cpu", "timeout": 2, "max_queued": 2}
    if proxied:
        ray.serve.shutdown()
        stoker.serve.run(path, block=False, **options)
    else:
        ray.serve.delete("default")
        ray.serve.run(stoker.serve.application(path, listen=("127.0.0.1", 8000), **options), route_prefix=None)
    with contextlib.ExitStack() as open_connections:
        assert start(2**60).getresponse().status == 408
        assert start(1).getresponse().status == 200
        burst = [start(2**60) for _ in range(stoker.serve.MOST_REQUESTS + 30)]
        assert {connection.getresponse().status for connection in burst} == {408, 503}
