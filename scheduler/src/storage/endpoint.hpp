#pragma once

#include <cstdint>
#include <optional>

#include <headrace/sink.hpp>
#include <headrace/source.hpp>

namespace headrace::detail {

/// An array as a source or a sink stores it, and what a pass may spend on reaching it there.
struct Endpoint {
  Endpoint() = default;

  /// @throws UsageError if the layout does not suit the array.
  explicit Endpoint(const Source& source);
  Endpoint(const Sink& sink, const Layout& asked, const Shape& array, DType type);

  [[nodiscard]] bool chunked() const { return layout.storage_chunk.rank() > 0; }

  /// The storage chunks that a box touches, cut at the array's edges.
  [[nodiscard]] Box covering(const Box& box) const;

  /// How many storage chunks a box touches, and how many of those it does not cover.
  [[nodiscard]] std::int64_t touched_by(const Box& box) const;
  [[nodiscard]] std::int64_t cut_by(const Box& box) const;

  /// What a device that does the coding needs for the storage chunks that a box touches.
  [[nodiscard]] std::int64_t device_bytes_for(const Box& box,
                                              std::int64_t DeviceCosts::* kind) const;

  /// Halves the longest side of a storage chunk that may shrink, so many times.
  void shrink_storage_chunk(int halvings);

  /// Returns the size of one decoded storage chunk, or 0 if they are not decoded whole.
  [[nodiscard]] std::int64_t buffer_bytes() const;

  Shape shape;
  DType dtype{};
  Layout layout;  ///< `storage_chunk` is empty or has the array's rank, and `offset` always has.

  bool is_read_again = false;  ///< Whether several passes of the job read the source.

  /// Whether the pass has the devices decode or encode its storage chunks.
  bool coded_on_device = false;
  /// These are in the unit of `Traffic::cost`. They are known only where there was such a choice.
  std::optional<double> cost_per_coded_byte;
  double cost_per_launch = 0;

  int threads = 1;  ///< How many I/O threads may use this endpoint at once.
  /// They hold decoded storage chunks. If there are any, each thread has one.
  std::int64_t buffers = 0;

 private:
  Endpoint(const std::string& owner, const Layout& asked, const Shape& array, DType type);

  /// Returns the shape of a storage chunk, but no more than the array's.
  [[nodiscard]] Shape clipped_storage_chunk() const;
};

}  // namespace headrace::detail
