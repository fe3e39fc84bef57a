headrace_layer(headrace_kernels
  src/axes.cpp
  src/calc/bounds.cpp
  src/calc/calc.cpp
  src/calc/code.cpp
  src/calc/conversions.cu
  src/calc/expression.cpp
  src/calc/program.cu
  src/calc/rewriting.cpp
  src/constant.cpp
  src/copy_bits.cu
  src/filters/convergence.cpp
  src/filters/convolution.cu
  src/filters/convolution_by_fft.cu
  src/filters/convolution_on_cpu.cpp
  src/filters/convolve.cpp
  src/filters/correlate_along.cu
  src/filters/correlation_on_cpu.cpp
  src/filters/gaussian.cu
  src/filters/heat.cu
  src/filters/median/median_bit_planes.cu
  src/filters/median/median_filter.cu
  src/filters/median/median_on_cpu.cpp
  src/filters/separable_filters.cu
  src/filters/skipping_nan.cpp
  src/filters/window_means.cpp
  src/filters/windows.cpp
  src/fourier/fft.cpp
  src/fourier/frequencies.cpp
  src/fourier/line_transforms.cu
  src/fourier/steps.cu
  src/fourier/transforms_on_cpu.cpp
  src/lines.cpp
  src/moving/concatenate.cu
  src/moving/join.cu
  src/moving/reshape.cpp
  src/moving/slice.cu
  src/moving/transpose.cu
  src/objects/components.cu
  src/objects/distance.cu
  src/objects/label.cu
  src/objects/label_tiles.cpp
  src/objects/numbering.cpp
  src/objects/regions.cu
  src/pointwise/cast.cu
  src/pointwise/flatfield.cpp
  src/pointwise/generate.cu
  src/pointwise/rescale.cu
  src/pointwise/select.cu
  src/pointwise/unpack.cu
  src/prefix_sums.cu
  src/radix_sort.cu
  src/radix_sort_on_cpu.cpp
  src/ranges.cpp
  src/reductions/across_frames.cu
  src/reductions/extreme_on_cpu.cpp
  src/reductions/grouped.cu
  src/reductions/grouping.cpp
  src/reductions/groups.cpp
  src/reductions/histogram.cu
  src/reductions/percentiles.cu
  src/reductions/project.cpp
  src/reductions/quantiles.cu
  src/reductions/scan.cu
  src/reductions/stats.cu
  src/reductions/stats_on_cpu.cpp
  src/reductions/tally.cu
  src/resampling/axis_map.cpp
  src/resampling/resample.cpp
  src/resampling/resampled_metadata.cpp
  src/resampling/sampling.cu
  src/selecting.cu
  src/sort/blocks.cu
  src/sort/buckets.cpp
  src/sort/cuts_from_devices.cu
  src/sort/cuts_from_host.cpp
  src/sort/sort.cpp)
target_link_libraries(headrace_kernels PUBLIC headrace_scheduler)
if(HEADRACE_HAS_CUDA)
  # cuFFT is loaded when a job needs it, so only its header is used here.
  headrace_sources(headrace_kernels src/fourier/cufft_plan.cpp)
  target_include_directories(headrace_kernels SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(headrace_kernels PRIVATE ${CMAKE_DL_LIBS})
endif()
# What the compiler inlines into a hot loop must not depend on the files beside it. The presets for
# checks have the build type None, and are not timed.
if(NOT CMAKE_BUILD_TYPE STREQUAL None)
  set_target_properties(headrace_kernels PROPERTIES UNITY_BUILD OFF)
endif()
# Selecting between floats vectorises only if no one looks at the exceptions that they raise.
target_compile_options(headrace_kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd;-fno-trapping-math;-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-trapping-math,-fno-math-errno>")
