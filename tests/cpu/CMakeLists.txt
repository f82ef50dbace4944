stoker_tests(cpu stoker_test_support)
target_compile_definitions(test_cpu PRIVATE STOKER_HAS_ONEDNN=$<TARGET_EXISTS:stoker_onednn>)
