stoker_tests(engine stoker_engine)
target_compile_definitions(test_engine PRIVATE STOKER_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
