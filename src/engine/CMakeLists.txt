stoker_layer(engine network ops passes plan cpu cuda)
target_compile_options(stoker_engine PRIVATE -fopenmp-simd)

# Distributions disagree on the name of FlatBuffers' CMake package, and only its compiler and headers are needed.
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
foreach(schema lasting disposable)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/file/${schema}.fbs)
  add_custom_command(OUTPUT ${schema}_generated.h COMMAND ${FLATC} --cpp ${source} DEPENDS ${source})
  target_sources(stoker_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${schema}_generated.h)
endforeach()
target_include_directories(stoker_engine SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${FLATBUFFERS_INCLUDE_DIR})
target_compile_definitions(stoker_engine PRIVATE STOKER_RELEASE="${PROJECT_VERSION}")
