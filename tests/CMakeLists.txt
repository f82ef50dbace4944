find_package(GTest REQUIRED)
include(GoogleTest)

option(STOKER_UNIT_TESTS "Build the GoogleTest programs by default, and give them to CTest" ON)
add_custom_target(unit_tests)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
