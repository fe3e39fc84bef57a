find_package(benchmark REQUIRED)

headrace_program(library_benchmarks
  codec_ceilings.cpp feed.cpp heat.cpp main.cpp map_in_memory.cu median.cu planes.cpp resident_kernels.cpp)
if(HEADRACE_HAS_CUDA)
  headrace_sources(library_benchmarks cuda_ceilings.cu fdtd.cu job_loops.cu plain_stencils.cu)
endif()
target_link_libraries(library_benchmarks PRIVATE benchmark::benchmark PkgConfig::headrace_codecs)
