#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <headrace/passes.hpp>
#include <headrace/toolkit/call.hpp>
#include <headrace/toolkit/lines.hpp>

namespace headrace {
namespace toolkit {

/// The two steps of a scan, for blocks of `factor` elements along its axis.
struct ScanKernels {
  std::function<void(Chunk&, const Lines&, const ConstBlock& in, const Block& totals)> fold;

  struct Spreading {
    const std::byte* carries;  ///< What comes before each block. It is null if nothing does.
    std::byte* totals;         ///< If it is not null, it gets what comes before the next block.
    bool inclusive;
  };
  std::function<void(Chunk&, const Lines&, const ConstBlock& in, const Block& out,
                     const Spreading&)>
      spread;
  RunsOn runs_on;
  Fingerprint fingerprint = by_signature();
};

AnyArray scan_blocks(const AnyArray& array, int axis, const ScanKernels& kernels);

template <class T, class Combine>
struct FoldBlock {
  [[nodiscard]] HEADRACE_HD T start(std::int64_t /*block*/) const { return identity; }
  [[nodiscard]] HEADRACE_HD T add(T total, std::int64_t element) const {
    return combine_totals<Combine, T>(combine, total, in[element]);
  }
  HEADRACE_HD void finish(std::int64_t block, T total) const { out[block] = total; }

  const T* in;
  T* out;
  T identity;
  Combine combine;
};

template <class T, class Combine>
struct SpreadBlock {
  [[nodiscard]] HEADRACE_HD T start(std::int64_t block) const {
    return carries ? carries[block] : identity;
  }
  [[nodiscard]] HEADRACE_HD T add(T total, std::int64_t element) const {
    const T next = combine_totals<Combine, T>(combine, total, in[element]);
    out[element] = inclusive ? next : total;
    return next;
  }
  HEADRACE_HD void finish(std::int64_t block, T total) const {
    if (totals) totals[block] = total;
  }

  const T* in;
  const T* carries;
  T* totals;
  T* out;
  bool inclusive;
  T identity;
  Combine combine;
};

inline namespace HEADRACE_COMPILER {

template <class T, class Combine>
ScanKernels scan_kernels(T identity, Combine combine) {
  const auto fold = [=](Chunk& chunk, const Lines& lines, const ConstBlock& in, const Block& out) {
    walk_windows(
        chunk, lines,
        FoldBlock<T, Combine>{in.view<T>().data(), out.view<T>().data(), identity, combine});
  };
  const auto spread = [=](Chunk& chunk, const Lines& lines, const ConstBlock& in, const Block& out,
                          const ScanKernels::Spreading& how) {
    walk_windows(
        chunk, lines,
        SpreadBlock<T, Combine>{in.view<T>().data(), reinterpret_cast<const T*>(how.carries),
                                reinterpret_cast<T*>(how.totals), out.view<T>().data(),
                                how.inclusive, identity, combine});
  };
  return {fold, spread, compiled_for};
}

}  // namespace HEADRACE_COMPILER
}  // namespace toolkit

inline namespace HEADRACE_COMPILER {

/// Combines each element with all that come before it along an axis, in their order. `combine` is
/// associative. One device carries the totals from chunk to chunk. Otherwise an axis that is too
/// long for a chunk takes a pass more, for the totals of blocks.
/// @throws UsageError if there is no such axis.
template <class T, class Combine>
Array<T> scan(const Array<T>& array, int axis, std::type_identity_t<T> identity, Combine combine) {
  toolkit::require_function_objects<Combine>();
  toolkit::ScanKernels kernels = toolkit::scan_kernels(identity, combine);
  kernels.fingerprint.add(combine);
  kernels.fingerprint.add(identity);
  return Array<T>(toolkit::scan_blocks(array, axis, kernels));
}

}  // namespace HEADRACE_COMPILER

/// `numpy.cumsum`, of the flattened array if no axis is given. Integers are summed in 64 bits, and
/// an overflow fails the run with a ValueError. Floats are summed in float64, and given the type
/// that arithmetic on them has.
/// @throws UsageError if there is no such axis.
AnyArray cumsum(const AnyArray& array, std::optional<int> axis = std::nullopt);

template <class T>
Array<SumOf<T>> cumsum(const Array<T>& array, std::optional<int> axis = std::nullopt) {
  return Array<SumOf<T>>(cumsum(static_cast<const AnyArray&>(array), axis));
}

}  // namespace headrace
