# The examples are C++14, as the public headers are.
set(CMAKE_CXX_STANDARD 14)

add_executable(read_digit read_digit.cpp)
target_link_libraries(read_digit PRIVATE stoker)

add_executable(build_cnn build_cnn.cpp)
target_link_libraries(build_cnn PRIVATE stoker)

if(STOKER_TESTS AND CUDAToolkit_NVCC_EXECUTABLE)
  add_subdirectory(plugins)
endif()
