# Tests of how NVIDIA's libraries are declared and opened. Each case needs a process in which no driver is open yet.
stoker_tests(cuda_toolkit stoker_cuda)

find_path(CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(test_cuda_toolkit SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

add_library(fake_driver MODULE fake_driver/driver.cpp)
set_target_properties(fake_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} CXX_VISIBILITY_PRESET default)
add_dependencies(test_cuda_toolkit fake_driver)
target_compile_definitions(test_cuda_toolkit PRIVATE FAKE_DRIVER_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
