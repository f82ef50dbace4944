"""Tensors in the KServe v2 inference protocol, with Triton's binary extension."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stoker._core import DataType
from stoker._operands import Port, array_from_numbers
from stoker._values import Array, nptype

JSON_LENGTH = "Inference-Header-Content-Length"

DATATYPES = {
    DataType.BOOL: "BOOL",
    DataType.UINT8: "UINT8",
    DataType.UINT16: "UINT16",
    DataType.UINT32: "UINT32",
    DataType.UINT64: "UINT64",
    DataType.INT8: "INT8",
    DataType.INT16: "INT16",
    DataType.INT32: "INT32",
    DataType.INT64: "INT64",
    DataType.HALF: "FP16",
    DataType.BF16: "BF16",
    DataType.FLOAT: "FP32",
    DataType.DOUBLE: "FP64",
}

# Each would change the answer, so none may be passed over.
_UNSUPPORTED = ("classification", "sequence_id", "shared_memory_region")


@dataclasses.dataclass(frozen=True)
class Inference:
    id: str | None
    inputs: dict[str, Array]
    outputs: dict[str, bool]  # those that are wanted, and whether as binary


def describe(port: Port) -> dict[str, Any]:
    if port.dtype not in DATATYPES:
        raise TypeError(f"the protocol has no datatype for {port}")
    return {"name": port.name, "datatype": DATATYPES[port.dtype], "shape": list(port.shape)}


def read_request(
    body: bytearray, json_length: str | None, inputs: Sequence[Port], outputs: Sequence[Port]
) -> Inference:
    """Raises ValueError or TypeError for a request that is wrong."""
    length = len(body) if json_length is None else int(json_length)
    if not 0 <= length <= len(body):
        raise ValueError(f"{JSON_LENGTH} is {length}, but the body has {len(body)} bytes")
    try:
        request = json.loads(body[:length])
    except (ValueError, RecursionError) as cause:
        raise ValueError(f"the request is not JSON: {cause}") from cause

    rest = memoryview(body)[length:]
    arrays = {}
    for port, tensor in _named("input", _field(request, "inputs", list), inputs):
        size = _field(_parameters(tensor), "binary_data_size", int, None)
        arrays[port.name] = _read_tensor(port, tensor, None if size is None else rest[:size])
        rest = rest[size or 0 :]
    if rest:
        raise ValueError(f"{len(rest)} bytes follow the last input")

    all_binary = _field(_parameters(request), "binary_data_output", bool, False)
    wanted = {
        port.name: _field(_parameters(tensor), "binary_data", bool, all_binary)
        for port, tensor in _named("output", _field(request, "outputs", list, []), outputs)
    }
    return Inference(_field(request, "id", str, None), arrays, wanted or {port.name: all_binary for port in outputs})


def write_response(
    head: Mapping[str, Any], request: Inference, results: Mapping[str, Array], outputs: Sequence[Port]
) -> tuple[bytes, dict[str, str]]:
    """The body and its headers."""
    ports = {port.name: port for port in outputs}
    tensors, blobs = [], []
    for name, is_binary in request.outputs.items():
        array = results[name]
        tensor = describe(ports[name]) | {"shape": array.shape}
        if is_binary:
            blobs.append(array.tobytes())
            tensors.append(tensor | {"parameters": {"binary_data_size": array.nbytes}})
        else:
            tensors.append(tensor | {"data": array.ravel().tolist()})
    identity = {} if request.id is None else {"id": request.id}
    text = json.dumps({**head, **identity, "outputs": tensors}).encode()
    if not blobs:
        return text, {"Content-Type": "application/json"}
    return b"".join([text, *blobs]), {"Content-Type": "application/octet-stream", JSON_LENGTH: str(len(text))}


def _field(owner: object, key: str, kind: type, default: Any = ...) -> Any:
    if not isinstance(owner, dict):
        raise ValueError(f"an object with '{key}' was expected, not a {type(owner).__name__}")
    if owner.get(key) is None and default is not ...:
        return default
    if type(owner.get(key)) is not kind:
        raise ValueError(f"'{key}' must be given, as a {kind.__name__}")
    return owner[key]


def _parameters(owner: object) -> Any:
    parameters = _field(owner, "parameters", dict, {})
    for name in _UNSUPPORTED:
        if parameters.get(name):
            raise ValueError(f"the parameter '{name}' is not supported")
    return parameters


def _named(role: str, tensors: list[Any], ports: Sequence[Port]) -> list[tuple[Port, Any]]:
    unused = {port.name: port for port in ports}
    pairs = []
    for tensor in tensors:
        name = _field(tensor, "name", str)
        if name not in unused:
            raise ValueError(f"the {role} '{name}' is unknown or repeated; there are {[port.name for port in ports]}")
        pairs.append((unused.pop(name), tensor))
    return pairs


def _read_tensor(port: Port, tensor: Any, raw: memoryview | None) -> Array:
    datatype, shape = _field(tensor, "datatype", str), _field(tensor, "shape", list)
    if datatype != DATATYPES[port.dtype]:
        raise ValueError(f"input '{port.name}' must be {DATATYPES[port.dtype]}, but it is {datatype}")
    if len(shape) != len(port.shape) or not all(type(extent) is int and extent >= 0 for extent in shape):
        raise ValueError(f"input '{port.name}' has the shape {list(port.shape)}, but it was given {shape}")
    count = math.prod(shape)
    if raw is None:
        array = array_from_numbers(port, _field(tensor, "data", list))
        if array.size != count:
            raise ValueError(f"input '{port.name}' of shape {shape} takes {count} elements, but has {array.size}")
        return array.reshape(shape)
    size = count * port.dtype.itemsize
    if size != len(raw) or size != tensor["parameters"]["binary_data_size"]:
        raise ValueError(f"input '{port.name}' of shape {shape} takes {size} bytes, and was not given that many")
    if port.dtype == DataType.BOOL:
        return np.frombuffer(raw, np.uint8).astype(bool).reshape(shape)
    return np.frombuffer(raw, nptype(port.dtype)).reshape(shape)
