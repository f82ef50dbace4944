find_package(nlohmann_json REQUIRED)

stoker_layer(inspect accuracy onnx)
target_link_libraries(stoker_inspect PRIVATE nlohmann_json::nlohmann_json)
