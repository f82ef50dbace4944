stoker_tests(ops stoker_ops)
target_compile_definitions(test_ops PRIVATE OPERATORS_MANUAL="${PROJECT_SOURCE_DIR}/docs/operators.md")
