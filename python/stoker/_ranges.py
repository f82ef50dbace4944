"""An optimisation profile, from ranges on named dimensions."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from stoker._core import INetworkDefinition, IOptimizationProfile, ITensor

Bound = TypeVar("Bound")
Range: TypeAlias = tuple[Bound, Bound, Bound]
Dimensions: TypeAlias = Mapping[str, int | Range[int]]


def add_ranges(
    profile: IOptimizationProfile,
    network: INetworkDefinition,
    dims: Dimensions,
    multiples: Mapping[str, int],
    shapes: Mapping[str, Any],
    values: Mapping[str, Any],
) -> None:
    """The last four are `load`'s. No dynamic extent has a default."""
    if not isinstance(dims, Mapping):
        raise TypeError(f"dims must be a dict of ranges by name, or a list of such dicts, but it holds {dims!r}")
    inputs = {tensor.name: tensor for tensor in map(network.get_input, range(network.num_inputs))}
    dimensions = {name: _dimensions(tensor) for name, tensor in inputs.items()}
    names = [each for shape in dimensions.values() for each in shape if isinstance(each, str)]
    _check_known("dims", dims, "dynamic dimension", names)
    _check_known("multiples", multiples, "dynamic dimension", names)
    _check_known("shapes", shapes, "input", inputs)
    _check_known("values", values, "input", inputs)

    missing = dict.fromkeys(
        each for name, shape in dimensions.items() if name not in shapes for each in shape if each in names
    )
    missing = dict.fromkeys(each for each in missing if each not in dims)
    if missing:
        wanted = ", ".join(f"{each!r}: (minimum, optimum, maximum)" for each in missing)
        raise ValueError(f"the model has dynamic dimensions, which need ranges: dims={{{wanted}}}")

    for name, shape in dimensions.items():
        if name in shapes:
            profile.set_shape(name, *_extents(f"shapes[{name!r}]", shapes[name], rank=1))
        elif -1 in shape:
            raise ValueError(
                f"input '{name}' has the shape {shape}, in which a dynamic dimension has no name; give "
                f"shapes={{{name!r}: (minimum, optimum, maximum)}}"
            )
        else:
            ranges = [_extents(f"dims[{each!r}]", dims.get(each, each), rank=0) for each in shape]
            profile.set_shape(name, *([each[bound] for each in ranges] for bound in range(3)))
    for name, given in values.items():
        profile.set_shape_input(name, *_three(f"values[{name!r}]", given, rank=len(dimensions[name])))


def _dimensions(tensor: ITensor) -> list[Any]:
    """For each axis its extent, or else its name, or else -1."""
    return [
        extent if extent >= 0 else tensor.get_dimension_name(axis) or -1 for axis, extent in enumerate(tensor.shape)
    ]


def _check_known(option: str, given: Iterable[str], kind: str, known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f"{option} names {name!r}, but the model's {kind}s are {list(dict.fromkeys(known))}")


def _extents(what: str, given: Any, rank: int) -> list[Any]:
    least, best, most = bounds = _three(what, given, rank)
    if not np.all(np.diff(np.array(bounds, dtype=object), axis=0, prepend=0, append=2**63 - 1) >= 0):
        raise ValueError(
            f"{what} needs 0 <= minimum <= optimum <= maximum < 2**63, but they are {least}, {best} and {most}"
        )
    return bounds


def _three(what: str, given: Any, rank: int) -> list[Any]:
    """A minimum, an optimum and a maximum, from those or from one value that is all three."""
    array = np.asarray(given, dtype=object)
    bounds = [array.tolist()] * 3 if array.ndim == rank else array.tolist()
    is_whole = all(isinstance(each, int | np.integer) for each in array.flat)
    if not is_whole or array.ndim not in (rank, rank + 1) or len(bounds) != 3:
        raise ValueError(f"{what} must be one value or (minimum, optimum, maximum), but it is {given!r}")
    return list(bounds)
