cmake_minimum_required(VERSION 3.25)
project(headrace VERSION 0.1.0
  DESCRIPTION "Computes on arrays larger than GPU memory"
  LANGUAGES C CXX) # FindHDF5 probes with the C compiler.

option(HEADRACE_CUDA "Build for GPUs if the CUDA Toolkit is installed" ON)
option(HEADRACE_MPI "Build for clusters if MPI is installed" ON)
option(HEADRACE_ALL_GPUS "Compile for all current GPUs, and not only this machine's" OFF)
option(HEADRACE_BUILD_APPS "Build the command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(HEADRACE_INSTALL "Add rules to install and to package" ${PROJECT_IS_TOP_LEVEL})
option(HEADRACE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HEADRACE_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HEADRACE_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

include(GNUInstallDirs)
include(cmake/Cuda.cmake)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(PkgConfig REQUIRED)
set(HEADRACE_HWLOC hwloc>=2)
set(HEADRACE_CODECS libdeflate libzstd liblz4 blosc liblzf libpng)
pkg_check_modules(headrace_hwloc REQUIRED IMPORTED_TARGET GLOBAL ${HEADRACE_HWLOC})

set(HEADRACE_HAS_MPI OFF)
if(HEADRACE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 COMPONENTS CXX)
  set(HEADRACE_HAS_MPI ${MPI_CXX_FOUND})
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_subdirectory(core)
add_subdirectory(scheduler)
add_subdirectory(io)
add_subdirectory(kernels)

add_library(headrace INTERFACE)
add_library(headrace::headrace ALIAS headrace)
headrace_headers(headrace INTERFACE)
target_link_libraries(headrace INTERFACE headrace_kernels headrace_io)

if(HEADRACE_BUILD_APPS)
  add_subdirectory(apps)
endif()
if(HEADRACE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HEADRACE_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(HEADRACE_INSTALL)
  include(cmake/Install.cmake)
endif()
