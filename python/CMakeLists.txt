# The package stoker, laid out in the build folder as python/stoker. This folder also builds on its own, against a
# library that is built already: cmake -S python -B FOLDER -DSTOKER_LIBRARY=build/lib/libstoker.so
cmake_minimum_required(VERSION 3.22)
project(stoker_python LANGUAGES CXX)

set(include_folder ${CMAKE_CURRENT_SOURCE_DIR}/../include)
set(package ${CMAKE_BINARY_DIR}/python/stoker)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_STANDARD 20)
  set(STOKER_LIBRARY "" CACHE FILEPATH "The libstoker.so to link with")
  add_library(stoker SHARED IMPORTED)
  set_target_properties(stoker PROPERTIES
    IMPORTED_LOCATION ${STOKER_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${include_folder})
  cmake_path(REPLACE_FILENAME STOKER_LIBRARY ../bin OUTPUT_VARIABLE programs)
else()
  set(programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${include_folder}/*.h)
file(GLOB generator CONFIGURE_DEPENDS generator/*.py)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated_bindings.cpp)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${Python_EXECUTABLE} -B -m generator ${include_folder} ${generated}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${headers} ${generator}
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(stoker_core NB_SUPPRESS_WARNINGS ${sources} ${generated})
set_target_properties(stoker_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(stoker_core PRIVATE native)
target_link_libraries(stoker_core PRIVATE stoker)

# Links, so that an edit takes effect with no build.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stoker stoker/*.py stoker/py.typed)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/stoker/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${programs} ${package}/bin SYMBOLIC)
list(TRANSFORM modules PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/stoker/)

add_custom_command(
  OUTPUT ${package}/_core.pyi
  COMMAND ${Python_EXECUTABLE} -B -m generator.stubs ${package}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS stoker_core ${modules} ${generator}
  VERBATIM)
add_custom_target(stoker_python ALL DEPENDS ${package}/_core.pyi)

if(SKBUILD)
  include(wheel.cmake)
endif()
