# Copies into a wheel the shared libraries that a machine with Python may lack, and their licences.
set(package ${CMAKE_INSTALL_PREFIX}/stoker)
file(GLOB binaries ${package}/bin/* ${package}/lib/*)
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${binaries} RESOLVED_DEPENDENCIES_VAR needed
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|stoker|z)\\.so")

foreach(library ${needed})
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} source)
  file(COPY_FILE ${source} ${package}/lib/${name})

  cmake_path(GET source FILENAME file)
  execute_process(COMMAND dpkg-query --search */${file} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  if(owner AND EXISTS /usr/share/doc/${owner}/copyright)
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${package}/lib/${name}.copyright)
  else()
    message(WARNING "The licence of ${name} was not found. Add it before you distribute this wheel.")
  endif()
endforeach()
