"""A replica's own HTTP port. Ray's proxy and the hop from it cost several times what a replica's own work does."""

import asyncio
import socket
from collections.abc import Awaitable, Callable

import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

Address = tuple[str, int]
KEEP_ALIVE_SECONDS = 90


def open_port(address: Address, *, shared: bool) -> socket.socket:
    """The kernel spreads connections among the processes that share a port."""
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    port = socket.create_server(address, family=family, reuse_port=shared)
    port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return port


class Listener:
    """It serves on the event loop that is running. With over `most_connections` open, it answers 503 and hangs up."""

    def __init__(
        self, address: Address, answer: Callable[[Request], Awaitable[Response]], most_connections: int
    ) -> None:
        async def application(scope: Scope, receive: Receive, send: Send) -> None:
            response = await answer(Request(scope, receive))
            await response(scope, receive, send)

        config = uvicorn.Config(
            application,
            lifespan="off",
            ws="none",
            log_level="warning",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            limit_concurrency=most_connections + 1,
        )
        self._server = uvicorn.Server(config)
        self._task = asyncio.create_task(self._server.serve([open_port(address, shared=True)]))

    def check_health(self) -> None:
        if self._task.done():
            raise RuntimeError("the replica has stopped listening") from self._task.exception()

    async def close(self) -> None:
        """Answers the requests that it holds, and takes no more."""
        self._server.should_exit = True
        await self._task
