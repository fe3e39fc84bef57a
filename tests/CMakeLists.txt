find_package(GTest 1.12 REQUIRED)

# The code under test is optimised in its own libraries, and device code always is.
foreach(flags CMAKE_CXX_FLAGS_RELEASE CMAKE_CUDA_FLAGS_RELEASE)
  string(REPLACE -O3 -O1 ${flags} "${${flags}}")
endforeach()

add_library(test_support STATIC)
headrace_sources(test_support support/each_device.cpp support/ranks.cpp support/test_device.cpp)
target_include_directories(test_support PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/scheduler/src)
target_link_libraries(test_support PUBLIC headrace_scheduler GTest::gmock GTest::gtest_main)

# nvcc spends most of its time on a test's headers, and only CMake 3.31 and later would batch its
# files.
function(headrace_batch_for_nvcc sources name)
  set(batched ${${sources}})
  list(FILTER batched INCLUDE REGEX "\\.cu$")
  list(LENGTH batched count)
  if(NOT HEADRACE_HAS_CUDA OR NOT HEADRACE_UNITY_BUILD OR count LESS 2)
    return()
  endif()
  list(REMOVE_ITEM ${sources} ${batched})
  list(TRANSFORM batched REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"")
  list(JOIN batched "\n" text)
  file(CONFIGURE OUTPUT ${name}.cu CONTENT "${text}\n")
  set(${sources} ${${sources}} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu PARENT_SCOPE)
endfunction()

# A layer's tests may include its private headers.
function(headrace_tests layer)
  add_executable(${layer}_tests)
  set(files ${ARGN})
  headrace_batch_for_nvcc(files ${layer}_batch)
  headrace_sources(${layer}_tests ${files})
  target_include_directories(${layer}_tests PRIVATE ${PROJECT_SOURCE_DIR}/${layer}/src)
  target_link_libraries(${layer}_tests PRIVATE test_support $<TARGET_NAME_IF_EXISTS:headrace_${layer}>)
  add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES TIMEOUT 600)
endfunction()

headrace_tests(core core/copy_test.cpp core/machine_test.cpp core/numbers_test.cpp)

headrace_tests(scheduler
  scheduler/balance_test.cpp
  scheduler/checkup_test.cpp
  scheduler/chunk_kernels_test.cu
  scheduler/cluster_test.cpp
  scheduler/coverage_test.cpp
  scheduler/error_reporter_test.cu
  scheduler/exchange_test.cpp
  scheduler/failure_test.cpp
  scheduler/feed_test.cu
  scheduler/iterate_property_test.cu
  scheduler/iterate_test.cpp
  scheduler/job_loops_test.cpp
  scheduler/outputs_test.cu
  scheduler/passes_test.cpp
  scheduler/patterns_property_test.cu
  scheduler/persist_test.cpp
  scheduler/pipeline_test.cpp
  scheduler/planner_test.cpp
  scheduler/point_kernels_test.cu
  scheduler/property_test.cu
  scheduler/resume_test.cpp
  scheduler/scaling_test.cpp
  scheduler/shards_test.cpp
  scheduler/solver_property_test.cu
  scheduler/storage_chunks_test.cpp
  scheduler/stripes_test.cpp)
target_link_libraries(scheduler_tests PRIVATE headrace_diagnostics)
target_include_directories(scheduler_tests PRIVATE ${PROJECT_SOURCE_DIR}/diagnostics/src)
if(HEADRACE_HAS_CUDA)
  headrace_sources(scheduler_tests scheduler/cuda_kernels_test.cu)
  # At -O1, GCC takes an empty member of CUB's scan for uninitialised.
  set_source_files_properties(scheduler/cuda_kernels_test.cu PROPERTIES
    COMPILE_OPTIONS -Xcompiler=-Wno-maybe-uninitialized)
endif()

headrace_tests(kernels
  kernels/carrying_test.cpp
  kernels/gaussian_test.cpp
  kernels/generate_test.cpp
  kernels/global_steps_test.cpp
  kernels/heat_test.cpp
  kernels/join_test.cpp
  kernels/metadata_test.cpp
  kernels/select_test.cpp
  kernels/slice_test.cpp
  kernels/stats_test.cpp
  kernels/structs_test.cpp
  kernels/threads_test.cpp
  kernels/transpose_test.cpp
  kernels/unpack_test.cpp)

headrace_tests(io
  io/codecs_test.cpp
  io/conformance_test.cpp
  io/device_decoders_test.cpp
  io/device_decoding_test.cpp
  io/device_encoding_test.cpp
  io/direct_path_test.cpp
  io/growing_writer_test.cpp
  io/hdf5_test.cpp
  io/memory_test.cpp)
if(HEADRACE_HAS_CUDA)
  headrace_sources(io_tests io/gpu_memory_test.cu)
endif()
target_link_libraries(io_tests PRIVATE headrace::headrace headrace::hdf5 PkgConfig::headrace_codecs z)

headrace_tests(fault faults/injection.cpp faults/jobs.cpp faults/soak_test.cpp
  faults/stream_sweep_test.cpp faults/sweep_test.cpp)
if(HEADRACE_HAS_CUDA)
  headrace_sources(fault_tests faults/cuda_fault_test.cu)
endif()
target_link_libraries(fault_tests PRIVATE headrace::headrace headrace::hdf5)
foreach(call _Znwm copy_file_range dup fallocate fsync ftruncate linkat madvise mkdir mkostemp mmap
             munmap open pread pwrite rename renameat2 syncfs)
  target_link_options(fault_tests PRIVATE LINKER:--wrap=${call})
endforeach()

if(HEADRACE_HAS_CUDA)
  add_subdirectory(cuda)
endif()
add_subdirectory(fuzz)
