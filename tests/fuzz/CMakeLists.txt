find_package(nlohmann_json REQUIRED)
add_executable(fuzz_runner runner/main.cpp runner/stand_in.cpp)
target_link_libraries(fuzz_runner PRIVATE stoker_emulator stoker_engine stoker_onnx nlohmann_json::nlohmann_json)
