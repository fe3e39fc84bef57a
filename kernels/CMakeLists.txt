headrace_layer(headrace_kernels
  src/calc/bounds.cpp
  src/calc/calc.cpp
  src/calc/code.cpp
  src/calc/expression.cpp
  src/calc/program.cu
  src/copy_bits.cu
  src/filters/convergence.cpp
  src/filters/correlation_on_cpu.cpp
  src/filters/gaussian.cu
  src/filters/heat.cu
  src/filters/median_bit_planes.cu
  src/filters/median_filter.cu
  src/filters/median_on_cpu.cpp
  src/filters/separable_filters.cu
  src/filters/skipping_nan.cpp
  src/lines.cpp
  src/moving/concatenate.cu
  src/moving/join.cu
  src/moving/reshape.cpp
  src/moving/slice.cu
  src/moving/transpose.cu
  src/pointwise/cast.cu
  src/pointwise/flatfield.cpp
  src/pointwise/generate.cu
  src/pointwise/rescale.cu
  src/pointwise/select.cu
  src/pointwise/unpack.cu
  src/ranges.cpp
  src/reductions/across_frames.cu
  src/reductions/histogram.cu
  src/reductions/medians.cu
  src/reductions/percentiles.cu
  src/reductions/project.cpp
  src/reductions/scan.cu
  src/reductions/stats.cu
  src/reductions/stats_on_cpu.cpp
  src/reductions/tally.cu
  src/sort/blocks.cu
  src/sort/buckets.cpp
  src/sort/cuts_from_devices.cu
  src/sort/cuts_from_host.cpp
  src/sort/sort.cpp)
target_link_libraries(headrace_kernels PUBLIC headrace_scheduler)
# What the compiler inlines into a hot loop must not depend on the files beside it.
set_target_properties(headrace_kernels PROPERTIES UNITY_BUILD OFF)
# Selecting between floats vectorises only if no one looks at the exceptions that they raise.
target_compile_options(headrace_kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd;-fno-trapping-math;-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-trapping-math,-fno-math-errno>")
