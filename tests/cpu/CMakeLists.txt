stoker_tests(cpu stoker_test_support)
