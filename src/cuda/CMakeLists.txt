stoker_layer(cuda plan)

# The files that kernels include become a table of strings, for NVRTC.
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src kernels/*)
list(APPEND kernel_headers ir/elements.h ir/scalar.h)
list(TRANSFORM kernel_headers PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE kernel_header_paths)
add_custom_command(
  OUTPUT kernel_headers.inc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src "-DFILES=${kernel_headers}" -DOUTPUT=kernel_headers.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernel_header_paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)
target_sources(stoker_cuda PRIVATE kernel_headers.inc)
target_include_directories(stoker_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
