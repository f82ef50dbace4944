stoker_layer(base)
target_include_directories(stoker_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(stoker_base PUBLIC fmt::fmt ${CMAKE_DL_LIBS} PRIVATE OpenMP::OpenMP_CXX)
