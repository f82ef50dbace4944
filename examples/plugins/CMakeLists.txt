# nvcc is called directly: enabling CMake's CUDA language would slow every configuration.
# Its warning 997 is about the overloads that IPluginV2DynamicExt hides.
set(sources ${CMAKE_CURRENT_SOURCE_DIR}/shuffle_columns.cu ${CMAKE_CURRENT_SOURCE_DIR}/squared_relu.cu)
set(library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libexample_plugins.so)
add_custom_command(OUTPUT ${library} DEPENDS ${sources} stoker VERBATIM
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -shared -Xcompiler=-fPIC -arch=sm_75 -diag-suppress=997 -I${PROJECT_SOURCE_DIR}/include ${sources}
          -L$<TARGET_FILE_DIR:stoker> -lstoker -o ${library})
add_custom_target(example_plugins ALL DEPENDS ${library})

add_executable(use_plugins use_plugins.cpp)
target_link_libraries(use_plugins PRIVATE stoker)
