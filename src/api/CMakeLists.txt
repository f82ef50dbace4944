find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker SHARED ${sources})
target_include_directories(stoker PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
add_library(stoker::stoker ALIAS stoker)
target_link_libraries(stoker PRIVATE stoker_inspect stoker_ops nlohmann_json::nlohmann_json)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(stoker PRIVATE LINKER:--version-script=${exports})
if(NOT STOKER_SANITIZE)  # whose runtime is in the program
  target_link_options(stoker PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(stoker PROPERTIES LINK_DEPENDS ${exports})
