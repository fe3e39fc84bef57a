#include <headrace/for_each.hpp>

#include "cufft_plan.hpp"
#include "line_transforms.hpp"

namespace headrace::kernels {
namespace {

#ifdef __CUDACC__
/// Lines on their way through cuFFT, in a buffer that the GPU's cache holds. They lie there as they
/// do in their block, side by side or one after another, so that both copies are coalesced.
template <class Real>
struct LineBatch {
  struct Place {
    std::int64_t line;
    std::uint32_t element;
  };

  __device__ Place place_of(std::uint32_t i) const {
    const auto length = static_cast<std::uint32_t>(lines.length);
    return are_abreast ? Place{first + i % batch, i / batch}
                       : Place{first + i / length, i % length};
  }

  LineTransforms<Real> lines;
  Complex<Real>* buffer;
  std::uint32_t batch;
  bool are_abreast;
  std::int64_t count = lines.outer * lines.inner;
  std::int64_t first = 0;
};

template <class Real>
struct GatherLines : LineBatch<Real> {
  __device__ void operator()(std::int64_t i) const {
    const auto [line, element] = this->place_of(i);
    const LineTransforms<Real>& lines = this->lines;
    this->buffer[i] = line < this->count
                          ? lines.load(lines.start_of(line, lines.length) + element * lines.inner)
                          : Complex<Real>(0);
  }
};

template <class Real>
struct ScatterLines : LineBatch<Real> {
  __device__ void operator()(std::int64_t i) const {
    const auto [line, element] = this->place_of(i);
    const LineTransforms<Real>& lines = this->lines;
    if (line < this->count && element < lines.out_length)
      lines.store(lines.start_of(line, lines.out_length) + element * lines.inner, this->buffer[i]);
  }
};

template <class Real>
void transform_on_gpu(Chunk& chunk, const LineTransforms<Real>& lines, std::int64_t batch) {
  const CufftPlan::Settings settings{lines.length, batch, sizeof(Real),
                                     lines.is_last_axis ? 1 : batch};
  const CufftPlan& plan = chunk.state([settings] { return CufftPlan(settings); });
  const std::int64_t size = batch * lines.length;
  LineBatch<Real> part{lines, chunk.scratch<Complex<Real>>(size), static_cast<std::uint32_t>(batch),
                       !lines.is_last_axis};
  char* work = chunk.scratch<char>(plan.work_bytes());
  for (; part.first < part.count; part.first += batch) {
    toolkit::for_each_on_gpu(chunk.stream(), size, GatherLines<Real>{part});
    plan.enqueue(chunk.stream(), part.buffer, work);
    toolkit::for_each_on_gpu(chunk.stream(), size, ScatterLines<Real>{part});
  }
  chunk.release(work);
  chunk.release(part.buffer);
}
#endif

template <class Real>
void transform(Chunk& chunk, const LineTransforms<Real>& lines,
               [[maybe_unused]] std::int64_t batch) {
#ifdef __CUDACC__
  if (chunk.on_gpu()) return transform_on_gpu(chunk, lines, batch);
#endif
  transform_on_cpu(chunk, lines);
}

}  // namespace

bool is_smooth(std::int64_t length) {
  for (int factor = 2; factor <= max_radix; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

std::int64_t fast_length(std::int64_t least) {
  std::int64_t best = 2 * least;
  for (std::int64_t fives = 1; fives < best; fives *= 5) {
    for (std::int64_t odd = fives; odd < best; odd *= 3) {
      std::int64_t length = odd;
      while (length < least) length *= 2;
      best = length < best ? length : best;
    }
  }
  return best;
}

void transform_lines(Chunk& chunk, const LineTransforms<float>& lines, std::int64_t batch) {
  transform(chunk, lines, batch);
}

void transform_lines(Chunk& chunk, const LineTransforms<double>& lines, std::int64_t batch) {
  transform(chunk, lines, batch);
}

std::int64_t transform_scratch(std::int64_t length, std::int64_t batch,
                               std::int64_t complex_bytes) {
  // cuFFT's manual bounds its work area by eight times the data. Asking it needs a device, which
  // planning does without.
  const std::int64_t bytes = length * batch * complex_bytes;
  return scratch_bytes<char>(bytes) + scratch_bytes<char>(8 * bytes);
}

}  // namespace headrace::kernels
