stoker_layer(cpu plan)
target_link_libraries(stoker_cpu PRIVATE OpenMP::OpenMP_CXX)

# The loops over lanes must be vectorised. Neither math option changes a result.
set_source_files_properties(interpreter/arithmetic.cpp interpreter/memory.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")

# oneDNN is behind a module, so that a deployment on GPUs needs neither.
set_source_files_properties(onednn/module.cpp PROPERTIES HEADER_FILE_ONLY ON)
add_subdirectory(onednn)
