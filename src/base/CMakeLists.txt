stoker_layer(base)
target_link_libraries(stoker_base PUBLIC fmt::fmt ${CMAKE_DL_LIBS} PRIVATE OpenMP::OpenMP_CXX)
