"""A Ray Serve deployment that speaks the KServe v2 inference protocol over HTTP. It needs the extra `serve`."""

import os
import sys
import threading
from pathlib import Path
from typing import Any

try:
    import ray
    from ray import serve
except ImportError as error:
    raise ImportError("stoker.serve needs Ray: pip install 'ray[serve]'") from error

from stoker.serve._listener import Address, open_port
from stoker.serve._replica import MOST_REQUESTS, Replica, Settings

__all__ = ["application", "run"]

TIMEOUT = 30.0
_QUIET = {"enable_access_log": False, "log_level": "WARNING"}


def application(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    replicas: int | None = None,
    batching: bool = False,
    batch_wait: float = 0.0,
    max_queued: int = 256,
    timeout: float = TIMEOUT,
    max_request_bytes: int = 64 << 20,
    listen: Address | None = None,
    **load_options: Any,
) -> serve.Application:
    """An application for `ray.serve.run`, on the cluster that this process has joined.

    path: an ONNX file or an engine, which every node has. `load_options` are those of `stoker.load`.
    name: the model's name in URLs. The default is the file's, without its suffix.
    replicas: the default is one for each GPU of the cluster, or one on the CPU.
    batching: joins requests along the first axis. Give it only if no row of the model's outputs depends on another.
    batch_wait: the seconds that a batch may wait to fill. At 0 it takes what arrived during the one before.
    max_queued: the requests that may wait for a replica. More are refused with 503.
    timeout: the seconds after which a request is answered with 408.
    max_request_bytes: a larger request is refused with 413.
    listen: a host and a port that the replicas of each node share, to take requests without Ray's proxy.
    """
    path = Path(path).absolute()
    path.stat()  # A missing file is better reported here than by each replica.
    resources = ray.cluster_resources()
    device = load_options.get("device", os.environ.get("STOKER_DEVICE") or None)
    gpus = 0 if device == "cpu" else int(resources.get("GPU", 0))
    if device not in (None, "cpu"):
        raise ValueError("Ray gives each replica its GPU, so the device can only be 'cpu'; set CUDA_VISIBLE_DEVICES")
    if replicas is None:
        replicas = gpus or 1
    if replicas < 1:
        raise ValueError(f"there must be at least one replica, not {replicas}")
    if gpus:
        share = {"num_cpus": 0, "num_gpus": 1 / -(-replicas // gpus)}
    else:
        load_options["device"] = "cpu"
        cpus = min(node["Resources"].get("CPU", 1) for node in ray.nodes())
        share = {"num_cpus": min(cpus, resources["CPU"] // replicas)}

    settings = Settings(
        path, name or path.stem, batching, batch_wait, max_queued, timeout, max_request_bytes, listen, load_options
    )
    deployment = serve.deployment(
        Replica,
        name="stoker",
        num_replicas=replicas,
        ray_actor_options=share,
        max_ongoing_requests=MOST_REQUESTS,
        max_queued_requests=max_queued,
        max_constructor_retry_count=1,
        health_check_period_s=2,
        logging_config=_QUIET,
    )
    return deployment.bind(settings)


def run(
    path: str | os.PathLike[str], *, host: str = "127.0.0.1", port: int = 8000, block: bool = True, **options: Any
) -> None:
    """Serves a model, with the options of `application`.

    It starts a private Ray, whose replicas listen themselves. If this process has joined a Ray, that one's proxy does.
    """
    if ray.is_initialized():
        served = application(path, **options)
        http_options = {"host": host, "port": port, "request_timeout_s": options.get("timeout", TIMEOUT)}
        serve.start(http_options=http_options, logging_config=_QUIET)
        if not serve.status().proxies:
            raise RuntimeError(
                "Ray Serve is running with no proxy, as after an earlier `run`, so nothing would listen on "
                f"{host}, port {port}; call ray.shutdown() first, or serve this model from another process"
            )
        serve.run(served)
    else:
        open_port((host, port), shared=False).close()  # Or the replicas would share it with another server's.
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray.init(address="local", include_dashboard=False, _node_ip_address="127.0.0.1")
        served = application(path, listen=(host, port), **options)
        serve.start(proxy_location="Disabled", logging_config=_QUIET)
        serve.run(served, route_prefix=None)
    if block:
        print(f"Serving {path} on {host}, port {port}", file=sys.stderr)
        threading.Event().wait()
