"""Running several requests as one, along the first axis."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from stoker._errors import Error
from stoker._model import Model
from stoker._values import Array

Tensors = dict[str, Array]


@dataclasses.dataclass(frozen=True)
class Answer:
    outputs: Tensors
    batch_size: int  # the requests that shared its run


def most_rows(model: Model) -> int:
    """The largest batch of the model's first profile. Raises unless the first axis of every tensor is the batch."""
    context = model.engine.create_execution_context_without_device_memory()
    largest = {port.name: model.engine.get_tensor_profile_shape(port.name, 0)[2] for port in model.inputs}
    for name, shape in largest.items():
        context.set_input_shape(name, shape)
    rows = next(iter(largest.values()))[:1]
    for port in (*model.inputs, *model.outputs):
        if port.shape[:1] != (-1,) or port.decides_shapes or (context.get_tensor_shape(port.name) or ())[:1] != rows:
            raise ValueError(f"batching needs a dynamic batch as the first axis of every tensor, but there is {port}")
    return int(rows[0])


def run_all(model: Model, requests: Sequence[Tensors], row_limit: int) -> list[Answer | Exception]:
    """An answer for each request, or why it has none."""
    answers: dict[int, Answer | Exception] = {}
    for batch in _batches(requests, row_limit):
        answers.update(zip(batch, _run(model, [requests[index] for index in batch]), strict=True))
    return [answers[index] for index in range(len(requests))]


def _rows(request: Tensors) -> int:
    """0 if the inputs disagree."""
    extents = {array.shape[:1] or (0,) for array in request.values()}
    return extents.pop()[0] if len(extents) == 1 else 0


def _batches(requests: Sequence[Tensors], row_limit: int) -> Iterator[list[int]]:
    """Requests share a batch if they differ in nothing but their rows."""
    filling: dict[Hashable, list[int]] = {}
    for index, request in enumerate(requests):
        key = frozenset((name, array.shape[1:]) for name, array in request.items()) if _rows(request) else index
        if key in filling and sum(_rows(requests[each]) for each in (*filling[key], index)) > row_limit:
            yield filling.pop(key)
        filling.setdefault(key, []).append(index)
    yield from filling.values()


def _run(model: Model, batch: list[Tensors]) -> list[Answer | Exception]:
    try:
        if len(batch) == 1:
            return [Answer(model(**batch[0]), 1)]
        outputs = model(**{name: np.concatenate([request[name] for request in batch]) for name in batch[0]})
    except (Error, TypeError, ValueError) as failure:
        # A bad request must fail alone, and long rows may fit only a profile that has fewer of them.
        half = len(batch) // 2
        return _run(model, batch[:half]) + _run(model, batch[half:]) if half else [failure]
    ends = np.cumsum([_rows(request) for request in batch])
    return [
        Answer({name: array[end - _rows(request) : end] for name, array in outputs.items()}, len(batch))
        for request, end in zip(batch, ends, strict=True)
    ]
