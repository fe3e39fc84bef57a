# The command, the headers, a relocatable CMake package, and CPack's settings.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)

install(TARGETS headrace headrace_core headrace_scheduler headrace_io headrace_kernels EXPORT headrace)
install(EXPORT headrace NAMESPACE headrace:: FILE headrace-targets.cmake DESTINATION ${package_folder})
install(DIRECTORY include/ core/include/ scheduler/include/ io/include/ kernels/include/ TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY apps/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/apps PATTERN CMakeLists.txt EXCLUDE)
if(HEADRACE_BUILD_APPS)
  # Libraries outside the system's folders, such as an HDF5 from conda, stay within reach.
  set_target_properties(headrace_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS headrace_cli)
endif()

configure_file(cmake/headrace-config.cmake.in headrace-config.cmake @ONLY)
write_basic_package_version_file(headrace-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/headrace-config.cmake ${PROJECT_BINARY_DIR}/headrace-config-version.cmake
  DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Headrace project")
set(CPACK_PACKAGE_VENDOR "The Headrace project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The command runs without these. A program that links the library needs them.
set(for_programs cmake g++ libblosc-dev libdeflate-dev libfmt-dev libhdf5-dev libhwloc-dev liblz4-dev
  liblzf-dev libpng-dev libzstd-dev pkg-config)
if(HEADRACE_HAS_MPI)
  list(APPEND for_programs libopenmpi-dev)
endif()
list(JOIN for_programs ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
include(CPack)
