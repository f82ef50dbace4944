stoker_layer(cpu plan)
target_link_libraries(stoker_cpu PRIVATE OpenMP::OpenMP_CXX)

# The loops over lanes must be vectorised, and their products and sums fused. The other two options change no result.
set_source_files_properties(interpreter/arithmetic.cpp interpreter/memory.cpp interpreter/reductions.cpp
                            products/attention.cpp products/multiply.cpp products/winograd_transforms.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
