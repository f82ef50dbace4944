"""Every way in which ONNX's own writer stores a tensor."""

import numpy as np
import onnx
import pytest
from onnx import ValueInfoProto, helper, numpy_helper

TYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]


def extremes(dtype):
    if dtype == "bool":
        return np.array([True, False, True])
    limits = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
    return np.array([limits.min, 1, limits.max], dtype)


def model_of(outputs, nodes=(), **weights):
    return helper.make_model(
        helper.make_graph(nodes, "weights", [], [ValueInfoProto(name=name) for name in outputs], **weights)
    )


@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
def test_every_type(cpu_stoker, tmp_path, storage):
    want = {dtype: extremes(dtype) for dtype in TYPES}
    tensors = [
        helper.make_tensor(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array, raw=storage != "typed"
        )
        for name, array in want.items()
    ]
    path = tmp_path / "model.onnx"
    onnx.save(model_of(want, initializer=tensors), path, save_as_external_data=storage == "external", size_threshold=0)
    cpu_stoker.assert_same(cpu_stoker.run(path, {}), want, rtol=0, atol=0)


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]], ids=["positions", "coordinates"])
def test_sparse(cpu_stoker, places):
    values = numpy_helper.from_array(np.float32([3, 4]), "a")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(places)), [2, 3])
    model = model_of("ab", [helper.make_node("Constant", [], ["b"], sparse_value=sparse)], sparse_initializer=[sparse])
    dense = np.float32([[0, 3, 0], [0, 0, 4]])
    cpu_stoker.assert_same(cpu_stoker.run(model, {}), {"a": dense, "b": dense}, rtol=0, atol=0)


def test_constant_nodes(cpu_stoker):
    want = {
        "value_int": np.int64(-3),
        "value_ints": np.int64([1, -2]),
        "value_float": np.float32(0.5),
        "value_floats": np.float32([1.5, -2]),
    }
    nodes = [helper.make_node("Constant", [], [name], **{name: value.tolist()}) for name, value in want.items()]
    cpu_stoker.assert_same(cpu_stoker.run(model_of(want, nodes), {}), want, rtol=0, atol=0)
