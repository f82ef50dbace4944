file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_emulator STATIC ${sources})
target_include_directories(stoker_emulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(stoker_emulator PUBLIC stoker_cuda)
# Kernels call back into the program that loads them.
target_link_options(stoker_emulator INTERFACE -rdynamic)
if(STOKER_SANITIZE)  # Sanitizers cannot follow fibers, and guard pages do their work here.
  target_compile_options(stoker_emulator PRIVATE -fno-sanitize=all -O1)
endif()
find_program(STOKER_HOST_COMPILER g++ REQUIRED)
set_property(SOURCE host_kernel.cpp PROPERTY COMPILE_DEFINITIONS
  STOKER_HOST_COMPILER="${STOKER_HOST_COMPILER}"
  STOKER_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  STOKER_EMULATOR_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernels")
