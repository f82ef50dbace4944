stoker_tests(onnx stoker_onnx)
target_include_directories(test_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
