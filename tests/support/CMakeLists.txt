# Helpers for the other suites: link stoker_test_support, and include "support/...".
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_test_support STATIC ${sources})
target_include_directories(stoker_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(stoker_test_support PUBLIC stoker_cpu GTest::gtest)
