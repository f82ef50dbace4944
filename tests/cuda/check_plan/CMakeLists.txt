find_package(CLI11 REQUIRED)
add_executable(check_plan main.cpp step_checker.cpp)
target_link_libraries(check_plan PRIVATE stoker_emulator stoker_test_support stoker_engine stoker_onnx CLI11::CLI11)
