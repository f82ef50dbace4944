add_executable(bench_layers EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(bench_layers PRIVATE stoker)
