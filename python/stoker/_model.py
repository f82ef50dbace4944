"""An engine that is called like a function."""

import itertools
import os
from typing import Any

from stoker._core import ICudaEngine, TensorIOMode
from stoker._errors import checked
from stoker._operands import Port
from stoker._session import Session


class Model:
    """Call it with an array for each input, by position or by name. It returns a dict of its outputs, in order.

    Threads may call it at once: each gets an execution context, and they share the weights.
    """

    def __init__(self, engine: ICudaEngine) -> None:
        self.engine = engine
        self.inputs = self._ports(TensorIOMode.INPUT)
        self.outputs = self._ports(TensorIOMode.OUTPUT)
        self._names = [port.name for port in self.inputs]
        self._device = checked(engine.open_device())
        self._sessions: list[Session] = []
        self._idle = [self._new_session()]

    def __call__(self, /, *positional: Any, **named: Any) -> dict[str, Any]:
        values = positional
        if named or len(positional) != len(self._names):
            values = self._in_order(positional, named)
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._new_session()
        try:
            return session.run(values)
        finally:
            self._idle.append(session)

    @property
    def device(self) -> str:
        return self._device.description

    @property
    def metadata(self) -> dict[str, str]:
        keys = itertools.takewhile(lambda key: key is not None, map(self.engine.get_metadata_key, itertools.count()))
        return {key: self.engine.get_metadata(key) for key in keys}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the engine, for `load`, the command or the C++ API."""
        if os.fspath(path).endswith(".onnx"):
            raise ValueError(f"an engine is not an ONNX model, and must not replace one: name '{path}' otherwise")
        checked(checked(self.engine.serialize()).save(path), OSError)

    def cancel(self) -> None:
        """Makes the calls that are in a Loop, on other threads, raise at its next iteration."""
        for session in self._sessions:
            session.cancel()

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"<stoker.Model ({inputs}) -> ({outputs}) on {self.device}>"

    def _ports(self, mode: TensorIOMode) -> list[Port]:
        engine = self.engine
        return [
            Port(
                name,
                engine.get_tensor_dtype(name),
                tuple(engine.get_tensor_shape(name)),
                engine.is_shape_inference_io(name),
            )
            for index, name in enumerate(engine)
            if engine.get_io_mode(index) == mode
        ]

    def _new_session(self) -> Session:
        session = Session(self.engine, self._device, self.inputs, self.outputs)
        self._sessions.append(session)
        return session

    def _in_order(self, positional: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(positional) :]
        if len(positional) + len(named) == len(self._names):
            try:
                return (*positional, *map(named.__getitem__, rest))
            except KeyError:
                pass
        faults = [f"'{name}' is missing" for name in rest if name not in named]
        faults += [
            f"'{name}' is given twice" if name in self._names else f"there is no input '{name}'"
            for name in named
            if name not in rest
        ]
        fault = ", and ".join(faults) or f"{len(positional)} arrays are too many"
        raise TypeError(f"{fault}; the inputs are {', '.join(map(str, self.inputs))}")
