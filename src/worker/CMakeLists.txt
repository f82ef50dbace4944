# The library looks for it in its own folder.
add_executable(stoker_nvrtc main.cpp)
target_link_libraries(stoker_nvrtc PRIVATE stoker_cuda)
set_target_properties(stoker_nvrtc PROPERTIES OUTPUT_NAME stoker-nvrtc
                                              RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(stoker stoker_nvrtc)
