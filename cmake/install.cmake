include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The headers get a folder of their own, so that they never replace or hide those of a real TensorRT.
set(header_folder ${CMAKE_INSTALL_INCLUDEDIR}/stoker)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET stoker_command APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_libraries}")

install(TARGETS stoker EXPORT stoker INCLUDES DESTINATION ${header_folder})
install(TARGETS stoker_command)
install(DIRECTORY include/ DESTINATION ${header_folder})
# The library looks for this in its own folder.
install(TARGETS stoker_nvrtc DESTINATION ${CMAKE_INSTALL_LIBDIR})

install(EXPORT stoker NAMESPACE stoker:: FILE stoker-targets.cmake DESTINATION ${package_folder})
file(WRITE ${PROJECT_BINARY_DIR}/stoker-config.cmake [[include("${CMAKE_CURRENT_LIST_DIR}/stoker-targets.cmake")]])
write_basic_package_version_file(stoker-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/stoker-config.cmake ${PROJECT_BINARY_DIR}/stoker-config-version.cmake
        DESTINATION ${package_folder})
