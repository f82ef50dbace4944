find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_executable(bench_engine main.cpp rig.cpp)
target_link_libraries(bench_engine PRIVATE stoker nlohmann_json::nlohmann_json Threads::Threads)
