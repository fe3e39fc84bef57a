headrace_layer(headrace_core
  src/assembly.cu
  src/block.cpp
  src/boundary.cpp
  src/box.cpp
  src/cluster/cluster.cpp
  src/cluster/launcher.cpp
  src/cpu/columns.cpp
  src/cpu/cpu_device.cpp
  src/cpu/parallel_for.cpp
  src/devices.cpp
  src/dtype.cpp
  src/feed.cpp
  src/file/descriptor.cpp
  src/file/mapped_copy.cpp
  src/file/reader.cpp
  src/file/spool.cpp
  src/file/writer.cpp
  src/fill.cu
  src/frame_ring.cpp
  src/grid.cpp
  src/host/control_groups.cpp
  src/host/cores.cpp
  src/host/host_memory.cpp
  src/host/long_copy.cpp
  src/host/nvidia_hardware.cpp
  src/index.cpp
  src/metadata/attribute_rules.cpp
  src/metadata/attributes.cpp
  src/metadata/calendar.cpp
  src/metadata/coordinates.cpp
  src/metadata/host_array.cpp
  src/metadata/joining.cpp
  src/metadata/mask.cpp
  src/metadata/metadata.cpp
  src/metadata/packing.cpp
  src/metadata/references.cpp
  src/metadata/typed_attributes.cpp
  src/metadata/variable.cpp
  src/metadata/variable_steps.cpp
  src/runs.cpp
  src/strided_copy.cu
  src/text.cpp
  src/units.cpp)
# The tests' stand-in for CUDA redirects calls into these two, which the linker can do only between
# object files.
set_source_files_properties(src/cuda/gpu_stream.cpp src/host/nvidia_hardware.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_features(headrace_core PUBLIC cxx_std_20)
target_link_libraries(headrace_core PUBLIC Threads::Threads PRIVATE OpenMP::OpenMP_CXX PkgConfig::headrace_hwloc ${CMAKE_DL_LIBS})

if(HEADRACE_HAS_CUDA)
  headrace_sources(headrace_core
    src/cuda/check.cpp
    src/cuda/driver.cpp
    src/cuda/event_pool.cpp
    src/cuda/gpu_device.cpp
    src/cuda/gpu_memory.cpp
    src/cuda/gpu_stream.cpp
    src/cuda/partition.cpp
    src/cuda/peer_deadline.cpp
    src/cuda/pinning.cpp
    src/cuda/polling.cpp
    src/cuda/probe.cu
    src/cuda/profiler_range.cpp
    src/cuda/short_launches.cpp)
  target_link_libraries(headrace_core PRIVATE CUDA::cudart_static)
  # CMake 3.25 does not know cuda_std_20.
  target_compile_options(headrace_core PUBLIC
    "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda;--expt-relaxed-constexpr>")
  # A kernel that lacks HEADRACE_HD would otherwise get a warning, and compile to nothing.
  target_compile_options(headrace_core PUBLIC
    "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=cross-execution-space-call>")
else()
  headrace_sources(headrace_core src/cuda/absent.cpp)
endif()

if(HEADRACE_HAS_MPI)
  headrace_sources(headrace_core src/cluster/heartbeat.cpp src/cluster/mpi.cpp)
  target_link_libraries(headrace_core PRIVATE MPI::MPI_CXX)
else()
  headrace_sources(headrace_core src/cluster/absent.cpp)
endif()
