"""From a file to a Model: building an engine, or finding one that was built before."""

import dataclasses
import hashlib
import mmap
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from stoker import _cache, _core
from stoker._core import BuilderFlag, ICudaEngine
from stoker._errors import LOGGER, Error, checked, log
from stoker._model import Model
from stoker._ranges import Dimensions, Range, add_ranges
from stoker._values import Array

ENGINE_MAGIC = b"\x89STOKER\n"


@dataclasses.dataclass(frozen=True)
class _Options:
    flags: tuple[BuilderFlag, ...] = (BuilderFlag.TF32,)
    profiles: tuple[Dimensions, ...] = ({},)
    multiples: Mapping[str, int] = dataclasses.field(default_factory=dict)
    shapes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    values: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    optimization_level: int | None = None
    metadata: Mapping[str, str] = dataclasses.field(default_factory=dict)


def load(
    path: str | os.PathLike[str],
    *,
    fp16: bool = False,
    bf16: bool = False,
    int8: bool = False,
    fp8: bool = False,
    tf32: bool = True,
    samples: Iterable[Mapping[str, npt.ArrayLike]] = (),
    dims: Dimensions | Sequence[Dimensions] | None = None,
    multiples: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int] | Range[Sequence[int]]] | None = None,
    values: Mapping[str, Range[Any]] | None = None,
    optimization_level: int | None = None,
    metadata: Mapping[str, str] | None = None,
    device: str | int | None = None,
    cache: bool | str | os.PathLike[str] = True,
) -> Model:
    """Loads an engine file, or builds an engine from an ONNX file.

    fp16, bf16, int8, fp8, tf32: the precisions that the builder may use.
    samples: real inputs, each a dict of arrays, to calibrate int8 and fp8 on and to find what overflows fp16.
    dims: for each named dimension, its extent or its (minimum, optimum, maximum). A list gives several profiles.
    multiples: for a named dimension, what it is always a multiple of.
    shapes: ranges by input, for dimensions that have no names: one shape, or three.
    values: the (minimum, optimum, maximum) of each input whose values decide shapes.
    optimization_level: from 0, which times nothing, to 5. The default is 3.
    metadata: text for the engine to keep, such as class names.
    device: "cpu" or a GPU's number. The default is STOKER_DEVICE, or the current GPU, or the CPU if there is none.
    cache: where built engines are kept, by the content of the model and these options; or False.
    """
    wanted = {"FP16": fp16, "BF16": bf16, "INT8": int8, "FP8": fp8, "TF32": tf32}
    flags = tuple(BuilderFlag[name] for name, is_set in wanted.items() if is_set)
    profiles = (dims,) if isinstance(dims, Mapping) else tuple(dims or [{}])
    options = _Options(flags, profiles, multiples or {}, shapes or {}, values or {}, optimization_level, metadata or {})
    arrays = list(map(_arrays_of, samples))
    device_name = _device_name(device)

    LOGGER.pass_on_errors()
    path = Path(path)
    with path.open("rb") as file:
        is_engine = file.read(len(ENGINE_MAGIC)) == ENGINE_MAGIC or path.suffix in (".engine", ".plan", ".trt")
    if not is_engine:
        return Model(_Build(path, options, arrays, device_name).engine(_cache.open_folder(cache)))
    if options != _Options() or arrays:
        raise ValueError(f"'{path}' is an engine, which is built already, so it takes no options but device")
    return Model(_read_engine(path, device_name))


def _arrays_of(sample: Mapping[str, npt.ArrayLike]) -> dict[str, Array]:
    if not isinstance(sample, Mapping):
        raise TypeError(f"samples must be a list of dicts of arrays by input, but it holds a {type(sample).__name__}")
    return {name: np.asarray(value, order="C") for name, value in sample.items()}


def _device_name(device: object) -> str:
    """Takes PyTorch's spellings too."""
    return "" if device is None else str(device).removeprefix("cuda").removeprefix(":") or "0"


def _runtime(device: str) -> _core.Runtime:
    runtime = _core.Runtime(LOGGER)
    runtime.set_device(device)
    return runtime


def _read_engine(path: Path, device: str) -> ICudaEngine:
    """It makes a copy, as the file is the user's to overwrite."""
    if path.stat().st_size == 0:
        raise Error(f"'{path}' is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as blob:
        return checked(_runtime(device).deserialize_cuda_engine(blob))


class _Build:
    def __init__(self, path: Path, options: _Options, samples: list[dict[str, Array]], device: str) -> None:
        self._path, self._options, self._samples = path, options, samples
        self._builder = _core.Builder(LOGGER)
        self._config = self._builder.create_builder_config()
        self._config.set_device(device)
        self._device = checked(self._config.open_device())
        self._device_name = str(self._device.ordinal) if self._device.is_gpu else "cpu"
        self._config.set_device(self._device_name)

    def engine(self, cache: Path | None) -> ICudaEngine:
        entry = cache and cache / f"{self._key()}.engine"
        if entry and entry.is_file():
            _cache.mark_used(entry)
            try:
                return checked(_runtime(self._device_name).load_file(entry))
            except Error as cause:
                log.warning("Building again, as the cached engine %s cannot be used: %s", entry, cause)
        plan = self._build()
        if entry and not plan.save(entry):
            log.warning("The engine is not cached: %s", LOGGER.take_errors())
        if cache:
            _cache.trim(cache)
        return checked(_runtime(self._device_name).load(plan))

    def _key(self) -> str:
        model = checked(_core.hash_model(self._path, LOGGER) or None)
        # GPUs of one kind share their engines.
        device = self._device.description.removeprefix(f"GPU {self._device.ordinal}")
        digest = hashlib.sha256(repr((_core.STOKER_VERSION, model, device, self._options)).encode())
        for name, array in (item for sample in self._samples for item in sample.items()):
            digest.update(repr((name, array.dtype, array.shape)).encode() + array.tobytes())
        return digest.hexdigest()[:32]

    def _build(self) -> _core.IHostMemory:
        options, config = self._options, self._config
        network = self._builder.create_network()
        checked(_core.OnnxParser(network, LOGGER).parse_from_file(self._path))

        for dims in options.profiles:
            profile = self._builder.create_optimization_profile()
            add_ranges(profile, network, dims, options.multiples, options.shapes, options.values)
            config.add_optimization_profile(profile)
        for name, factor in options.multiples.items():
            checked(config.set_dimension_multiple(name, factor), ValueError)
        config.flags = sum(1 << flag for flag in options.flags)
        if options.optimization_level is not None:
            if options.optimization_level not in range(6):
                raise ValueError(f"optimization_level must be from 0 to 5, but it is {options.optimization_level}")
            config.builder_optimization_level = options.optimization_level
        for key, value in options.metadata.items():
            if not isinstance(value, str):
                raise TypeError(f"metadata[{key!r}] must be text, such as json.dumps gives, but it is {value!r}")
            checked(config.set_metadata(key, value), ValueError)
        if self._samples:
            config.set_samples(self._samples)
        config.progress_monitor = _core.IProgressMonitor()
        return checked(self._builder.build_serialized_network(network, config))
