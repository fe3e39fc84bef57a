#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include <headrace/chunk.hpp>
#include <headrace/toolkit/call.hpp>
#include <headrace/toolkit/launch.hpp>
#include <headrace/toolkit/tabulate.hpp>

namespace headrace {
namespace detail {

template <class T>
struct Put {
  HEADRACE_HD void operator()(std::int64_t /*only*/) const { *place = value; }

  T* place;
  T value;
};

template <class Body, std::size_t... Axis>
constexpr bool takes_indices(std::index_sequence<Axis...> /*axes*/) {
  return std::is_invocable_v<const Body&, std::conditional_t<Axis >= 0, std::int64_t, void>...>;
}

/// Returns how many indices a body takes, or 0 if it takes none.
template <class Body, int Tried = 1>
constexpr int index_count() {
  if constexpr (Tried > max_rank) {
    return 0;
  } else if constexpr (takes_indices<Body>(std::make_index_sequence<Tried>{})) {
    return Tried;
  } else {
    return index_count<Body, Tried + 1>();
  }
}

template <class Body, class Axes>
struct AtIndices;

/// Calls a body with the indices of a box's elements.
template <class Body, std::size_t... Axis>
struct AtIndices<Body, std::index_sequence<Axis...>> {
  static constexpr int rank = sizeof...(Axis);

  HEADRACE_HD void operator()(std::int64_t offset) const {
    // A GPU divides several times faster in 32 bits.
    is_small ? call_at(static_cast<std::uint32_t>(offset)) : call_at(offset);
  }

  template <class Offset>
  HEADRACE_HD void call_at(Offset offset) const {
    Offset within[rank];
    HEADRACE_UNROLL
    for (int axis = rank - 1; axis > 0; --axis) {
      within[axis] = offset % static_cast<Offset>(box.shape[axis]);
      offset /= static_cast<Offset>(box.shape[axis]);
    }
    within[0] = offset;
    call_kernel(body, box.origin[Axis] + within[Axis]...);
  }

  void call_along_row(const Index& start, std::int64_t x, std::int64_t end) const {
    // Stores cannot alias local copies, so their pointers stay in registers and the loop
    // vectorises.
    const Body local = body;
    const std::int64_t first[]{box.origin[Axis] + start[Axis]...};
    for (; x < end; ++x) local(first[Axis] + (Axis == rank - 1 ? x : 0)...);
  }

  Body body;
  Box box;
  bool is_small = box.size() <= std::numeric_limits<std::uint32_t>::max();
};

/// @throws KernelError unless the box has as many axes as the body takes indices.
void require_indices(const Box& box, int indices);

}  // namespace detail

namespace toolkit {

inline constexpr int for_each_threads = 256;

#ifdef __CUDACC__
template <class Body>
__global__ void __launch_bounds__(for_each_threads)
    for_each_kernel(const unsigned first_block, const std::int64_t count,
                    const __grid_constant__ Body body) {
  const std::int64_t i = std::int64_t{first_block + blockIdx.x} * for_each_threads + threadIdx.x;
  if (i < count) body(i);
}

/// Is `for_each` for a body that has no CPU half.
template <class Body>
void for_each_on_gpu(CudaStream stream, std::int64_t count, const Body& body) {
  launch_in_parts(stream, ceil_div(count, for_each_threads), [&](unsigned first, unsigned blocks) {
    for_each_kernel<<<blocks, for_each_threads, 0, stream>>>(first, count, body);
  });
}
#endif

}  // namespace toolkit

inline namespace HEADRACE_COMPILER {

/// Calls `body(i)` for each i in [0, count) on the chunk's device, in no set order.
template <class Body>
void for_each(Chunk& chunk, std::int64_t count, const Body& body) {
  toolkit::require_function_objects<Body>();
#ifdef __CUDACC__
  if (chunk.on_gpu()) return toolkit::for_each_on_gpu(chunk.stream(), count, body);
#else
  if (chunk.on_gpu()) detail::throw_not_compiled_for_gpu("for_each");
#endif
  chunk.parallel_for(count, toolkit::element_grain, [&body](std::int64_t begin, std::int64_t end) {
    // Stores cannot alias a local copy, so its pointers stay in registers and the loop vectorises.
    const Body local = body;
    for (std::int64_t i = begin; i < end; ++i) local(i);
  });
}

/// Calls `body(i, j, ...)` with the indices of each element of a box, in no set order. They count
/// from the array's corner, as `View::global` takes them.
/// @throws KernelError if the box has another number of axes.
template <class Body>
void for_each(Chunk& chunk, const Box& box, const Body& body) {
  constexpr int rank = detail::index_count<Body>();
  static_assert(rank > 0, "for_each: the body takes one std::int64_t for each axis of the box");
  if constexpr (rank > 0) {
    toolkit::require_function_objects<Body>();
    detail::require_indices(box, rank);
    const detail::AtIndices<Body, std::make_index_sequence<rank>> at{body, box};
    if (chunk.on_gpu()) return headrace::for_each(chunk, box.size(), at);
    const toolkit::Rows rows(box.shape);
    rows.for_each_stretch(chunk.executor(),
                          [&](std::int64_t row, std::int64_t x, std::int64_t end) {
                            at.call_along_row(rows.start(row), x, end);
                          });
  }
}

/// Sets one value in the device's memory, in turn with the chunk's other work.
template <class T>
void put(Chunk& chunk, T* place, const std::type_identity_t<T>& value) {
  headrace::for_each(chunk, 1, detail::Put<T>{place, value});
}

}  // namespace HEADRACE_COMPILER
}  // namespace headrace
