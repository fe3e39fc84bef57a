#include <headrace/for_each.hpp>

#include "convolution.hpp"

namespace headrace::kernels {
namespace {

#ifdef __CUDACC__
/// A thread takes several outputs, which share the loads of each tap's weight and offset.
template <class Real>
struct ConvolveSome {
  static constexpr int outputs = 4;

  __device__ void operator()(std::int64_t thread) const {
    const Real* corners[outputs];
    Real sums[outputs] = {};
#pragma unroll
    for (int i = 0; i < outputs; ++i)
      corners[i] = job.in + job.offset_of(min(thread + i * threads, size - 1), job.shape);
#pragma unroll 4
    for (std::int64_t tap = 0; tap < job.taps; ++tap) {
      const Real weight = job.weight(tap);
      const std::int64_t offset = job.offsets[tap];
#pragma unroll
      for (int i = 0; i < outputs; ++i) {
        const Real value = corners[i][offset];
        if (weight != 0) sums[i] += weight * value;
      }
    }
#pragma unroll
    for (int i = 0; i < outputs; ++i) {
      if (thread + i * threads < size) job.out[thread + i * threads] = sums[i];
    }
  }

  Convolution<Real> job;
  std::int64_t size = job.shape.product();
  std::int64_t threads = ceil_div(size, outputs);
};
#endif

template <class Real>
void convolve_chunk(Chunk& chunk, const Convolution<Real>& job) {
#ifdef __CUDACC__
  if (chunk.on_gpu()) {
    const ConvolveSome<Real> some{job};
    return toolkit::for_each_on_gpu(chunk.stream(), some.threads, some);
  }
#endif
  convolve_on_cpu(chunk, job);
}

}  // namespace

template <class Real>
Convolution<Real> ConvolutionStep::over(Chunk& chunk, std::span<const ConstBlock> in,
                                        const Block& out) const {
  const WindowOffsets windows(in[0].box, out.box, under.window);
  const std::int64_t taps = under.window.product();
  auto* offsets = chunk.scratch<std::int64_t>(taps);
  for_each(chunk, taps, SetOffset{windows, nullptr, offsets});
  return {windows,
          in[0].view<Real>().data(),
          out.view<Real>().data(),
          in[1].view<Real>().data(),
          offsets,
          taps,
          is_mirrored};
}

template Convolution<float> ConvolutionStep::over(Chunk&, std::span<const ConstBlock>,
                                                  const Block&) const;
template Convolution<double> ConvolutionStep::over(Chunk&, std::span<const ConstBlock>,
                                                   const Block&) const;

AnyArray convolve_directly(const AnyArray& array, const AnyArray& kernel,
                           const ConvolutionStep& step) {
  ChunkOptions options = step.options("convolve", kernel);
  options.scratch = [taps = kernel.shape().product()](const Shape&) {
    return scratch_bytes<std::int64_t>(taps);
  };
  return map_blocks({array}, array.dtype(), options,
                    [step](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                      out.dtype == DType::float32
                          ? convolve_chunk(chunk, step.over<float>(chunk, in, out))
                          : convolve_chunk(chunk, step.over<double>(chunk, in, out));
                    });
}

}  // namespace headrace::kernels
