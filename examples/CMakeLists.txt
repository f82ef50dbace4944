# The examples are C++14, as the public headers are.
set(CMAKE_CXX_STANDARD 14)

add_executable(read_digit read_digit.cpp)
target_link_libraries(read_digit PRIVATE stoker)
