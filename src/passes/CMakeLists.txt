stoker_layer(passes ir)
target_compile_options(stoker_passes PRIVATE -fopenmp-simd)
