# Installed files find each other by relative paths, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS anydnn EXPORT anydnn INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/anydnn TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

if(TARGET anydnn_cuda)
  install(TARGETS anydnn_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

if(TARGET anydnn_cli)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(anydnn_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS anydnn_cli)
endif()

# No dependency shows in a public header, so the exported target is the whole package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/anydnn)
install(EXPORT anydnn NAMESPACE anydnn:: FILE anydnnConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(anydnnConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/anydnnConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/anydnn.pc.in anydnn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/anydnn.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
