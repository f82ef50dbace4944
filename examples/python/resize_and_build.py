"""Builds an engine for larger images than the model was exported with, as a program for TensorRT 8 does.

Usage: resize_and_build.py MODEL.onnx OUTPUT.engine
"""

import sys
from pathlib import Path

import stoker as trt

TRT_LOGGER = trt.Logger(trt.Logger.WARNING)
EXPLICIT_BATCH = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)


def build_engine(onnx_file: Path, engine_file: Path) -> trt.ICudaEngine:
    with (
        trt.Builder(TRT_LOGGER) as builder,
        builder.create_network(EXPLICIT_BATCH) as network,
        builder.create_builder_config() as config,
        trt.OnnxParser(network, TRT_LOGGER) as parser,
        trt.Runtime(TRT_LOGGER) as runtime,
    ):
        config.max_workspace_size = 1 << 32
        builder.max_batch_size = 1
        if not parser.parse(onnx_file.read_bytes()):
            for index in range(parser.num_errors):
                print(parser.get_error(index))
            sys.exit("The model could not be parsed")
        network.get_input(0).shape = [1, 3, 1152, 1152]
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            sys.exit("The engine could not be built")
        with engine_file.open("wb") as f:
            f.write(plan)
        return runtime.deserialize_cuda_engine(plan)


if __name__ == "__main__":
    engine = build_engine(Path(sys.argv[1]), Path(sys.argv[2]))
    for binding in range(engine.num_bindings):
        print(engine.get_binding_name(binding), engine.get_binding_shape(binding), engine.get_binding_dtype(binding))
