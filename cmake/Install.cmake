# The command, the headers, a relocatable CMake package, and CPack's settings.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)

install(TARGETS headrace headrace_core headrace_scheduler headrace_diagnostics headrace_io headrace_kernels headrace_hdf5
  EXPORT headrace)
install(EXPORT headrace NAMESPACE headrace:: FILE headrace-targets.cmake DESTINATION ${package_folder})
install(DIRECTORY include/ core/include/ scheduler/include/ diagnostics/include/ io/include/ kernels/include/ TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY apps/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/apps PATTERN CMakeLists.txt EXCLUDE)
if(HEADRACE_BUNDLED_HDF5)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/hdf5/ DESTINATION ${HEADRACE_HDF5_FOLDER})
  install(DIRECTORY ${HEADRACE_BUNDLED_HDF5}/licenses TYPE DOC OPTIONAL)
endif()
if(HEADRACE_BUILD_APPS)
  # Libraries outside the system's folders stay within reach.
  set_target_properties(headrace_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(HEADRACE_BUNDLED_HDF5)
    file(RELATIVE_PATH to_hdf5 ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/headrace)
    set_target_properties(headrace_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_hdf5})
  endif()
  install(TARGETS headrace_cli)
endif()

configure_file(cmake/headrace-config.cmake.in headrace-config.cmake @ONLY)
write_basic_package_version_file(headrace-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/headrace-config.cmake ${PROJECT_BINARY_DIR}/headrace-config-version.cmake
  cmake/Optimisation.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Headrace project")
set(CPACK_PACKAGE_VENDOR "The Headrace project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The command runs without these. A program that links the library needs them.
set(for_programs cmake g++ libblosc-dev libdeflate-dev libfmt-dev libhwloc-dev liblz4-dev
  liblzf-dev libpng-dev libpugixml-dev libtiff-dev libzstd-dev pkg-config)
if(NOT HEADRACE_BUNDLED_HDF5)
  list(APPEND for_programs libhdf5-dev)
endif()
if(HEADRACE_HAS_MPI)
  list(APPEND for_programs libopenmpi-dev)
endif()
list(JOIN for_programs ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
include(CPack)
