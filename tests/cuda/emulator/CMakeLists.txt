file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_emulator STATIC ${sources})
target_include_directories(stoker_emulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(stoker_emulator PUBLIC stoker_cuda)
# Kernels call back into the program that loads them.
target_link_options(stoker_emulator INTERFACE -rdynamic)
set_property(SOURCE host_kernel.cpp PROPERTY COMPILE_DEFINITIONS
  STOKER_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
  STOKER_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  STOKER_EMULATOR_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernels")
