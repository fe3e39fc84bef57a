#include <bit>

#include <headrace/cast.hpp>
#include <headrace/join.hpp>
#include <headrace/metadata.hpp>
#include <headrace/scan.hpp>

#include "across_frames.hpp"
#include "overflow.hpp"

namespace headrace {
namespace {

using toolkit::Lines;
using toolkit::ScanKernels;

/// Totals of blocks this long are too few to matter, and chunks need be no longer.
constexpr std::int64_t longest_stored_block = 1024;

/// A thread takes a line of a block. A chunk with few lines is cut into blocks to make more, but
/// the blocks' totals are scanned by one thread for each line.
std::int64_t most_blocks(std::int64_t lines) {
  return std::clamp<std::int64_t>((1 << 16) / lines, 1, 4096);
}

/// Totals of ever longer blocks go up, until one block is left. What comes before each block then
/// comes down again.
class Scan {
 public:
  Scan(Passes& passes, const ScanKernels& kernels, int axis)
      : passes_(passes), kernels_(kernels), axis_(axis) {}

  AnyArray of(const AnyArray& array, bool inclusive) {
    Shape grain = passes_.grain_of(array);
    grain[axis_] = 1;
    const std::int64_t reach =
        std::max(passes_.chunk_bytes() / size_of(grain, array.dtype()), toolkit::max_fold / 2);
    const std::int64_t extent = array.shape()[axis_];
    const bool is_long =
        extent > reach || extent * size_of(grain, array.dtype()) > kernels::ample_chunk_bytes;
    if (is_long && passes_.carried_runs() == 1) return carried(array, inclusive);
    if (extent <= reach) return within(array, inclusive, extent);
    return within(array, inclusive,
                  static_cast<std::int64_t>(
                      std::bit_floor<std::uint64_t>(std::min(reach, longest_stored_block))));
  }

 private:
  /// @param reach how much of the axis a chunk can hold: all of it, or a power of two.
  AnyArray within(const AnyArray& array, bool inclusive, std::int64_t reach) {
    const std::int64_t extent = array.shape()[axis_];
    if (reach == 1 && extent > 1) {
      const auto totals = passes_.store({array})[0];
      const AnyArray carries(passes_.store({of(AnyArray(totals), inclusive)})[0]);
      passes_.release(totals);
      return carries;
    }
    const std::int64_t factor = std::min(reach, toolkit::max_fold);
    std::vector<AnyArray> inputs{array};
    if (factor < extent)
      inputs.push_back(within(folded(array, factor), false, ceil_div(reach, factor)));
    return spread(inputs, factor, inclusive);
  }

  [[nodiscard]] AnyArray folded(const AnyArray& array, std::int64_t factor) const {
    return map_blocks(
        {array}, array.dtype(),
        toolkit::fold_options("totals", {array}, axis_, factor,
                              ceil_div(array.shape()[axis_], factor), kernels_.runs_on),
        [fold = kernels_.fold, axis = axis_, factor](Chunk& chunk, std::span<const ConstBlock> in,
                                                     const Block& out) {
          fold(chunk, Lines(in[0].box, out.box, axis, factor, factor), in[0], out);
        });
  }

  [[nodiscard]] AnyArray spread(const std::vector<AnyArray>& inputs, std::int64_t factor,
                                bool inclusive) const {
    const auto blocks_of = [axis = axis_, factor](Box box) {
      box.set(axis, box.origin[axis] / factor, ceil_div(box.end(axis), factor));
      return box;
    };
    Shape granule = Shape::filled(inputs[0].rank(), 1);
    granule[axis_] = factor;
    return map_blocks(
        inputs, inputs[0].dtype(),
        {.name = "scan along axis " + std::to_string(axis_),
         .runs_on = kernels_.runs_on,
         .granule = granule,
         .shape = inputs[0].shape(),
         .input_box = [blocks_of](const Box& box,
                                  int input) { return input == 0 ? box : blocks_of(box); }},
        [=, run = kernels_.spread, axis = axis_](Chunk& chunk, std::span<const ConstBlock> in,
                                                 const Block& out) {
          run(chunk, Lines(out.box, blocks_of(out.box), axis, factor, factor), in[0], out,
              {in.size() > 1 ? in[1].data : nullptr, nullptr, inclusive});
        });
  }

  /// Each chunk goes on from the totals that the one before has left in the scratch.
  [[nodiscard]] AnyArray carried(const AnyArray& array, bool inclusive) const {
    const auto scratch = [axis = axis_, item = size_of(array.dtype())](const Shape& chunk) {
      const std::int64_t lines = chunk.product() / chunk[axis];
      const std::int64_t blocks = most_blocks(lines);
      return scratch_bytes<std::byte>(lines * item) +
             scratch_bytes<std::byte>(blocks > 1 ? blocks * lines * item : 0);
    };
    return map_blocks(
        {array}, array.dtype(),
        {.name = "scan along axis " + std::to_string(axis_),
         .runs_on = kernels_.runs_on,
         .scratch = scratch,
         .carry = Carry{axis_}},
        [kernels = kernels_, axis = axis_, inclusive](Chunk& chunk, std::span<const ConstBlock> in,
                                                      const Block& out) {
          const auto with_layers = [&](std::int64_t layers) {
            Box box = out.box;
            box.shape[axis] = layers;
            return box;
          };
          const Box layer = with_layers(1);
          auto* carried = chunk.scratch<std::byte>(size_of(layer.shape, out.dtype));
          const std::byte* before = chunk.begins_run() ? nullptr : carried;
          const std::int64_t length = out.box.shape[axis];
          const std::int64_t factor = ceil_div(length, most_blocks(layer.size()));
          const Box blocks = with_layers(ceil_div(length, factor));
          const Lines lines(out.box, blocks, axis, factor, factor);
          if (factor == length)
            return kernels.spread(chunk, lines, in[0], out, {before, carried, inclusive});

          const Block totals{chunk.scratch<std::byte>(size_of(blocks.shape, out.dtype)), out.dtype,
                             blocks};
          const std::int64_t count = blocks.shape[axis];
          kernels.fold(chunk, lines, in[0], totals);
          kernels.spread(chunk, Lines(blocks, layer, axis, count, count), totals, totals,
                         {before, carried, false});
          kernels.spread(chunk, lines, in[0], out, {totals.data, nullptr, inclusive});
        });
  }

  Passes& passes_;
  const ScanKernels& kernels_;
  int axis_;
};

/// Totals of blocks may wrap around without harm. Only a sum in the result must not.
template <class T>
struct FindOverflow {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const auto before =
        static_cast<T>(static_cast<std::uint64_t>(sums[i]) - static_cast<std::uint64_t>(terms[i]));
    if (kernels::has_wrapped(before, terms[i], sums[i])) overflows.report(i, i);
  }

  const T* terms;
  const T* sums;
  ErrorReporter<std::int64_t> overflows;
};

template <class T>
AnyArray sums_along(const AnyArray& array, int axis) {
  ScanKernels steps = toolkit::scan_kernels(T{0}, kernels::WrappingSum{});
  if constexpr (std::is_integral_v<T>) {
    if (kernels::sum_may_overflow(array.dtype(), array.shape()[axis])) {
      steps.spread = [spread = steps.spread](Chunk& chunk, const Lines& lines, const ConstBlock& in,
                                             const Block& out, const ScanKernels::Spreading& how) {
        spread(chunk, lines, in, out, how);
        if (!how.inclusive) return;
        for_each(chunk, out.box.size(),
                 FindOverflow<T>{in.view<T>().data(), out.view<T>().data(),
                                 kernels::overflow_reporter(chunk, out)});
      };
    }
  }
  return toolkit::scan_blocks(cast<T>(array), axis, steps);
}

}  // namespace

AnyArray toolkit::scan_blocks(const AnyArray& array, int axis, const ScanKernels& kernels) {
  axis = checked_axis("scan", axis, array.rank());
  if (array.shape().product() == 0) return array;
  return in_passes({array},
                   {"scan", array.shape(), array.dtype(), kernels.runs_on, signature_of(axis),
                    kernels.fingerprint},
                   [axis, kernels](Passes& passes, const std::vector<AnyArray>& inputs) {
                     return Scan(passes, kernels, axis).of(inputs[0], true);
                   })
      .with_metadata(array.metadata().compute(Meaning::changed));
}

AnyArray cumsum(const AnyArray& array, std::optional<int> axis) {
  toolkit::require_numbers("cumsum", array);
  const AnyArray lines = axis ? array : flatten(array);
  const int along = toolkit::checked_axis("cumsum", axis.value_or(0), lines.rank());
  const auto sums = [&] {
    switch (kernels::sum_type(array.dtype())) {
      case DType::int64: return sums_along<std::int64_t>(lines, along);
      case DType::uint64: return sums_along<std::uint64_t>(lines, along);
      default: return cast(sums_along<double>(lines, along), real_for(array.dtype()));
    }
  };
  return sums().with_metadata(lines.metadata().compute(Meaning::same_units));
}

}  // namespace headrace
