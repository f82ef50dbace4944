# The install component "wheel": the native module, the library, the command and the shared libraries that they need.
set(component COMPONENT wheel EXCLUDE_FROM_ALL)
set(library_parts stoker stoker_nvrtc)

set_target_properties(stoker_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(stoker_command ${library_parts} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
# Unlike RUNPATH, the older RPATH also serves the libraries that these load, so none of those need be edited.
set_property(TARGET stoker_command ${library_parts} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)

install(FILES ${package}/_core.pyi DESTINATION stoker ${component})
install(TARGETS stoker_core DESTINATION stoker ${component})
install(TARGETS stoker_command DESTINATION stoker/bin ${component})
install(TARGETS ${library_parts} DESTINATION stoker/lib ${component})
install(SCRIPT carry_libraries.cmake ${component})
