#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/array.hpp>
#include <headrace/chunk.hpp>
#include <headrace/step_options.hpp>

namespace headrace {

/// A lazy array whose first extent the data decides, such as the places of peaks. A job writes or
/// persists it. Only its rows leave the devices, and those that the host budget cannot hold wait in
/// a scratch file until their number is known. It is immutable and cheap to copy.
class AnyList {
 public:
  using Steps = std::function<AnyArray(const AnyArray& rows)>;

  explicit AnyList(detail::NodePtr node, Steps steps = std::identity{})
      : node_(std::move(node)), steps_(std::move(steps)) {}

  /// Returns the list with further steps. They are built on its array while the job runs, as soon
  /// as its length is known.
  [[nodiscard]] AnyList then(const Steps& next) const {
    return AnyList(node_,
                   [before = steps_, next](const AnyArray& rows) { return next(before(rows)); });
  }

  [[nodiscard]] const detail::NodePtr& node() const { return node_; }
  [[nodiscard]] const Steps& steps() const { return steps_; }

 private:
  detail::NodePtr node_;
  Steps steps_;
};

/// A list whose element type is known at compile time.
template <Element T>
class List : public AnyList {
 public:
  explicit List(AnyList list) : AnyList(std::move(list)) {}
};

/// A row has room for an element of any type, and for its place.
inline constexpr std::int64_t max_list_columns = 1 + max_element_bytes / 8;

/// Puts rows in the device's memory, at most one for each element of the chunk's box, and their
/// number in `*count`. Each row begins with a key that is larger than the one before.
using ListKernel = std::function<void(Chunk& chunk, std::span<const ConstBlock> inputs,
                                      std::int64_t* rows, std::int64_t* count)>;

/// Adds a row to another that has the same key, on the host.
using MergeRows =
    std::function<void(std::span<std::int64_t> total, std::span<const std::int64_t> row)>;

/// The step that `select`, `argwhere` and `regions` are made of. Its array is of int64, and has the
/// rows of all chunks in the order of their keys. With `merge`, the rows that several chunks give
/// for one key become one, in an order that depends on nothing but their contents.
/// @throws UsageError if the options do not suit the inputs.
AnyList list_blocks(const std::vector<AnyArray>& inputs, std::int64_t columns,
                    ReduceOptions options, ListKernel kernel, MergeRows merge = nullptr);

}  // namespace headrace
