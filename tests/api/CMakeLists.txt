stoker_tests(api stoker)
target_include_directories(test_api SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
