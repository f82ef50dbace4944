# protozero decodes in place, so weights are never copied, and it is only headers, so no protobuf runtime can clash with
# that of PyTorch or onnx.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

stoker_layer(onnx network)
target_include_directories(stoker_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
