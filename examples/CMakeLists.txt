# The examples are C++14, as the public headers are.
set(CMAKE_CXX_STANDARD 14)

add_executable(read_digit read_digit.cpp)
target_link_libraries(read_digit PRIVATE stoker)

add_executable(build_cnn build_cnn.cpp)
target_link_libraries(build_cnn PRIVATE stoker)

add_executable(refit refit.cpp)
target_link_libraries(refit PRIVATE stoker)

if(CUDAToolkit_FOUND)
  add_executable(run_engine cuda/run_engine.cpp)
  target_link_libraries(run_engine PRIVATE stoker CUDA::cudart_static)
endif()
if(STOKER_TESTS AND CUDAToolkit_NVCC_EXECUTABLE)
  add_subdirectory(plugins)
endif()
