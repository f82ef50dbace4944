find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(stoker_command ${sources})
set_target_properties(stoker_command PROPERTIES OUTPUT_NAME stoker)
target_include_directories(stoker_command PRIVATE .)
target_link_libraries(stoker_command PRIVATE stoker CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PkgConfig::libzip)

stoker_embed(stoker_command page_parts.inc ${CMAKE_CURRENT_SOURCE_DIR}/page page.html page.css model.js views.js)
