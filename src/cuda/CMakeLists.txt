stoker_layer(cuda plan)

# The files that kernels include become a table of strings, for NVRTC.
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src kernels/*)
list(APPEND kernel_headers ir/box.h ir/elements.h ir/scalar.h)
stoker_embed(stoker_cuda kernel_headers.inc ${PROJECT_SOURCE_DIR}/src ${kernel_headers})
