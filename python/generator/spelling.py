"""How TensorRT spells its C++ API in Python: two rules, and their exceptions.

Names are in snake case. A getter with no parameters is a property, which its setter sets.
A key of a table is "Class.name", or "name" for any class.
"""

import re
from collections.abc import Mapping

from generator.headers import Call

TYPES = {
    "IBuilder": "Builder",
    "IEngineInspector": "EngineInspector",
    "IParser": "OnnxParser",
    "IParserError": "_ParserError",
    "IParserRefitter": "OnnxParserRefitter",
    "IRefitter": "Refitter",
    "IRuntime": "Runtime",
    "nvinfer1::ErrorCode": "ErrorCodeTRT",
}

# Stoker's own types of these names hold an element in each byte.
UNPACKED = {"kINT4", "kFP4"}

NAMES = {
    "addLRN": "add_lrn",
    "addParametricReLU": "add_parametric_relu",
    "addRaggedSoftMax": "add_ragged_softmax",
    "addSoftMax": "add_softmax",
    "addElementWise": "add_elementwise",
    "addTopK": "add_topk",
    "allInputDimensionsSpecified": "all_binding_shapes_specified",
    "allInputShapesSpecified": "all_shape_inputs_specified",
    "createNetworkV2": "create_network",
    "enqueueV3": "execute_async_v3",
    "getActivationType": "type",
    "getBiasWeights": "bias",
    "getDimensions": "shape",
    "getGatherAxis": "axis",
    "getIOMode": "get_io_mode",
    "getIOTensorName": "get_tensor_name",
    "getKernelWeights": "kernel",
    "getKeepDimensions": "keep_dims",
    "getNbElementWiseDims": "num_elementwise_dims",
    "getOperation": "op",
    "getOutputDimensions": "shape",
    "getPoolingType": "type",
    "getReduceAxes": "axes",
    "getReshapeDimensions": "reshape_dims",
    "getTemporaryStorageAllocator": "temporary_allocator",
    "getTensorDataType": "get_tensor_dtype",
    "getTensorIOMode": "get_tensor_mode",
    "getTopKBoxLimit": "topk_box_limit",
    "isRefittable": "refittable",
    "IFillLayer.getOperation": "operation",
    "IHostMemory.size": "nbytes",
    "IHostMemory.type": "dtype",
    "ILoopOutputLayer.getLoopOutput": "kind",
    "IMatrixMultiplyLayer.getOperation": "_get_operation",
    "IOptimizationProfile.getDimensions": "_get_dimensions",
    "ISliceLayer.getSize": "shape",
    "IStream.get": "handle",
    "ITensor.getType": "dtype",
    "ITripLimitLayer.getTripLimit": "kind",
    # The package wraps these.
    "addPluginV3": "_add_plugin_v3",
    "deregisterCreator": "_deregister_creator",
    "getCreator": "_get_creator",
    "getError": "_get_error",
    "getLayer": "_get_layer",
    "getOptimizationProfile": "_profile_index",
    "getProfileShape": "_get_profile_shape",
    "registerCreator": "_register_creator",
    "setGpuAllocator": "_set_gpu_allocator",
    "setDeviceMemory": "_set_device_memory",
    "setDeviceMemoryV2": "set_device_memory",
    "setShapeValues": "_set_shape_values_int32",
    "setShapeValuesV2": "_set_shape_values",
    "IHostMemory.data": "_data",
    "IMatrixMultiplyLayer.setOperation": "_set_operation",
    "IOptimizationProfile.setDimensions": "_set_dimensions",
}

# Queries that stay methods, with their setters.
METHODS = {
    "getCalibrationProfile",
    "getConstantValue",
    "getInputConsumedEvent",
    "getPluginRegistry",
    "getTacticSources",
    "getTimingCache",
    "isConstant",
    "isSizeTensor",
    "isValid",
    "reportToProfiler",
    "synchronize",
}
PROPERTIES = {"IHostMemory.size", "IHostMemory.type"}

# The keywords that are not the parameter's name in snake case.
KEYWORDS = {
    "biasWeights": "bias",
    "blob": "serialized_engine",
    "dimensions": "shape",
    "dims": "shape",
    "from": "source",
    "inputName": "input",
    "keepDimensions": "keep_dims",
    "kernelSize": "kernel_shape",
    "kernelWeights": "kernel",
    "modelPath": "path",
    "nbOutputMaps": "num_output_maps",
    "onnxModelFile": "model",
    "reduceAxes": "axes",
    "serializedModel": "model",
    "stream": "stream_handle",
    "tensorName": "name",
    "pluginName": "type",
    "pluginVersion": "version",
    "addInput.type": "dtype",
    "addReduce.operation": "op",
    "addUnary.operation": "op",
    "addLoopOutput.outputKind": "kind",
    "addTripLimit.limit": "kind",
    "addSlice.size": "shape",
    "createTimingCache.blob": "serialized_timing_cache",
    "setTensorAddress.data": "memory",
}

# The defaults that only Python has, by "call.parameter".
DEFAULTS = {
    "createNetworkV2.flags": "0",
    "parseFromFile.verbosity": "0",
    "biasWeights": "nullptr",
    "addScale.shift": "nullptr",
    "addScale.scale": "nullptr",
    "addScale.power": "nullptr",
}


def look_up(table: Mapping[str, str], owner: str, name: str) -> str | None:
    return table.get(f"{owner}.{name}", table.get(name))


def snake_case(name: str) -> str:
    words = re.findall(r"DLA|(?:KV|IO|L2|V\d)(?![a-z])|[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*", name)
    return "_".join({"DLA": "DLA", "Nb": "num"}.get(word, word.lower()) for word in words)


def type_name(namespace: str, name: str) -> str:
    return TYPES.get(f"{namespace}::{name}", TYPES.get(name, name))


def is_property(owner: str, call: Call) -> bool:
    if f"{owner}.{call.name}" in PROPERTIES:
        return True
    is_query = call.name.startswith("get") or (call.is_const and call.result.text == "bool")
    return is_query and not call.parameters and call.name not in METHODS


def method_name(owner: str, call: Call) -> str:
    return look_up(NAMES, owner, call.name) or snake_case(call.name)


def property_name(owner: str, call: Call) -> str:
    return look_up(NAMES, owner, call.name) or snake_case(call.name.removeprefix("get"))
