"""One copy of a model, answering HTTP requests."""

import asyncio
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ray
from ray import serve
from ray.serve._private import replica as ray_replica
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from stoker._core import STOKER_VERSION
from stoker._errors import Error, checked
from stoker._load import load
from stoker.serve import _batching, _protocol
from stoker.serve._listener import Address, Listener

MOST_REQUESTS = 64  # that a replica holds at once; others wait, unread
SPARE_CONNECTIONS = 1024  # beyond one for each request that is held or queued
MODEL_ROUTE = re.compile(r"/v2/models/(?P<name>[^/]+)(/versions/(?P<version>[^/]+))?(?P<action>/[a-z]+)?")


@dataclasses.dataclass(frozen=True)
class Settings:
    path: Path
    name: str
    batching: bool
    batch_wait: float
    max_queued: int
    timeout: float
    max_request_bytes: int
    listen: Address | None
    load_options: Mapping[str, Any]


class RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _keep_to_loopback() -> None:
    """Ray opens a port that unpickles what it is sent, on every interface, and has no option to narrow it."""
    names = vars(ray_replica)
    if ray.util.get_node_ip_address() == "127.0.0.1" and (add_port := names.get("add_port_to_grpc_server")):
        names["add_port_to_grpc_server"] = lambda server, place: add_port(server, place.replace("[::]", "127.0.0.1"))


class Replica:
    _listener: Listener | None = None

    def __init__(self, settings: Settings) -> None:
        _keep_to_loopback()
        self._settings = settings
        self._model = model = load(settings.path, **settings.load_options)
        self._stream = checked(checked(model.engine.open_device()).create_stream())
        self._row_limit = _batching.most_rows(model) if settings.batching else 0
        self._metadata = {
            "name": settings.name,
            "versions": ["1"],
            "platform": "stoker",
            "inputs": list(map(_protocol.describe, model.inputs)),
            "outputs": list(map(_protocol.describe, model.outputs)),
        }
        self._run.set_max_batch_size(min(self._row_limit, MOST_REQUESTS) or 1)  # type: ignore[attr-defined]
        self._run.set_batch_wait_timeout_s(settings.batch_wait)  # type: ignore[attr-defined]
        self._places = asyncio.Semaphore(MOST_REQUESTS)
        self._admitted = 0
        if settings.listen:
            self._listener = Listener(settings.listen, self, MOST_REQUESTS + settings.max_queued + SPARE_CONNECTIONS)

    async def __del__(self) -> None:
        """Ray awaits this before it stops a replica."""
        if self._listener:
            await self._listener.close()

    def check_health(self) -> None:
        """A fault on a GPU lasts until its process ends, so Ray must replace the replica."""
        checked(self._stream.synchronize())
        if self._listener:
            self._listener.check_health()

    async def __call__(self, request: Request) -> Response:
        try:
            return await asyncio.wait_for(self._route(request), self._settings.timeout)
        except asyncio.TimeoutError:
            return JSONResponse({"error": f"the request took over {self._settings.timeout} seconds"}, 408)
        except ClientDisconnect:
            return Response(status_code=400)
        except RefusalError as refusal:
            return JSONResponse({"error": str(refusal).encode(errors="replace").decode()}, refusal.status)

    async def _route(self, request: Request) -> Response:
        path = "/v2" + request.scope["path"].partition("/v2")[2].rstrip("/")
        if route := MODEL_ROUTE.fullmatch(path):
            if route["name"] != self._settings.name or route["version"] not in (None, "1"):
                raise RefusalError(404, f"the only model is '{self._settings.name}', version 1")
            path = f"MODEL{route['action'] or ''}"
        match request.method, path:
            case "POST", "MODEL/infer":
                return await self._infer_in_turn(request)
            case "GET", "MODEL":
                return JSONResponse(self._metadata)
            case "GET", "MODEL/ready" | "/v2/health/live" | "/v2/health/ready":
                return Response()
            case "GET", "/v2" if "/v2" in request.scope["path"]:
                return JSONResponse({"name": "stoker", "version": STOKER_VERSION, "extensions": ["binary_tensor_data"]})
        raise RefusalError(404, f"there is no {request.method} {request.scope['path']}")

    async def _infer_in_turn(self, request: Request) -> Response:
        if self._admitted >= MOST_REQUESTS + self._settings.max_queued:
            raise RefusalError(503, "the queue is full")
        self._admitted += 1
        try:
            async with self._places:
                return await self._infer(request)
        finally:
            self._admitted -= 1

    async def _infer(self, request: Request) -> Response:
        model = self._model
        body = await self._read_body(request)
        try:
            asked = _protocol.read_request(
                body, request.headers.get(_protocol.JSON_LENGTH), model.inputs, model.outputs
            )
        except (OverflowError, TypeError, ValueError) as fault:
            raise RefusalError(400, str(fault)) from fault
        answer = await self._run(asked.inputs)
        if isinstance(answer, Exception):
            # Values that decide shapes are checked only by the run itself.
            is_ours = isinstance(answer, Error) and not any(port.decides_shapes for port in model.inputs)
            raise RefusalError(500 if is_ours else 400, str(answer))
        head = {
            "model_name": self._settings.name,
            "model_version": "1",
            "parameters": {"batch_size": answer.batch_size},
        }
        content, headers = _protocol.write_response(head, asked, answer.outputs, model.outputs)
        return Response(content, headers=headers)

    async def _read_body(self, request: Request) -> bytearray:
        if request.headers.get("Content-Encoding", "identity") != "identity":
            raise RefusalError(415, "compressed requests are not supported")
        limit = self._settings.max_request_bytes
        too_large = RefusalError(413, f"a request may have at most {limit} bytes")
        if int(request.headers.get("Content-Length", 0)) > limit:
            raise too_large
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
        return body

    @serve.batch
    async def _run(self, requests: list[_batching.Tensors]) -> list[_batching.Answer | Exception]:
        work = asyncio.create_task(asyncio.to_thread(_batching.run_all, self._model, requests, self._row_limit))
        while True:
            await asyncio.wait([work], timeout=self._settings.timeout)
            if work.done():
                return work.result()
            self._model.cancel()  # Its request has been answered, and others are waiting.
