# The extension module. In nanobind's split mode one build serves every Python from 3.11 on.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

nanobind_add_module(_core BACKEND_MODULE nanobind_backend BACKEND_PYPI nanobind_backend
  NB_DOMAIN headrace NB_SUPPRESS_WARNINGS)
headrace_sources(_core
  src/arrays.cpp
  src/conversions.cpp
  src/functions.cpp
  src/jobs.cpp
  src/module.cpp
  src/steps.cpp)
target_compile_definitions(_core PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE headrace::headrace)
# CuPy and PyTorch bring a CUDA runtime of their own, which must not meet the static one.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

# Python would load the system's OpenSSL first, which is older than the bundled HDF5 needs. In a wheel
# that one has a name of its own.
add_custom_command(OUTPUT _core.pyi DEPENDS _core
  COMMAND ${CMAKE_COMMAND} -E env --modify LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/hdf5
    ${Python_EXECUTABLE} -m nanobind.stubgen --quiet -i . -m _core -o _core.pyi)
add_custom_target(_core_stub ALL DEPENDS _core.pyi)

if(SKBUILD)
  set_target_properties(_core headrace_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _core DESTINATION headrace)
  install(TARGETS headrace_cli DESTINATION headrace/bin)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi DESTINATION headrace)
  if(HEADRACE_BUNDLED_HDF5)
    install(DIRECTORY ${HEADRACE_BUNDLED_HDF5}/licenses DESTINATION ${SKBUILD_METADATA_DIR} OPTIONAL)
  endif()
endif()
