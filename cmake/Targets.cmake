# Adds sources to one of the project's own targets, and turns on its warnings.
# Without the CUDA Toolkit, .cu files are compiled as C++ and keep only their CPU half.
function(headrace_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD ${HEADRACE_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 15
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12")
    # GCC 12 sees overlapping copies in std::string that are not there (its bug 105329).
    target_compile_options(${target} PRIVATE
      $<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=-Wno-restrict,-Wno-restrict>)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^13")
    # GCC 13 takes any reference that is returned for one into the call's temporaries. It also faults
    # the visibility of lambdas in the code that nvcc makes of an unnamed namespace.
    target_compile_options(${target} PRIVATE
      $<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=-Wno-attributes,-Wno-dangling-reference>)
  endif()
  if(HEADRACE_WARNINGS_AS_ERRORS)
    set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ON)
  endif()
  list(FILTER ARGN INCLUDE REGEX "\\.cu$")
  if(HEADRACE_HAS_CUDA)
    # Only CMake 3.31 and later would batch them.
    set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  else()
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

function(headrace_headers target scope)
  target_include_directories(${target} ${scope}
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()

# A layer sees the headers of the layers it links and no others, so a wrong dependency fails to build.
function(headrace_layer target)
  add_library(${target} STATIC)
  headrace_sources(${target} ${ARGN})
  headrace_headers(${target} PUBLIC)
  target_include_directories(${target} PRIVATE src)
  # A project that fetches Headrace and names no build type would otherwise get it unoptimised.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O3>)
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

function(headrace_program target)
  add_executable(${target})
  headrace_sources(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE headrace::headrace)
endfunction()
