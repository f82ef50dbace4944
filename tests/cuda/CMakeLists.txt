add_subdirectory(emulator)
add_subdirectory(check_plan)
add_subdirectory(toolkit)

stoker_tests(cuda stoker_emulator stoker_test_support)
add_dependencies(test_cuda stoker_nvrtc)
