#pragma once

#include <cstdint>
#include <optional>

#include <headrace/device_codec.hpp>
#include <headrace/index.hpp>

namespace headrace {

/// What the planner should know of how a Source or Sink stores its array.
struct Layout {
  /// The unit of storage, to which chunks and pieces are aligned. Empty if there is none.
  Shape storage_chunk{};
  /// Where the array's first element lies within its storage chunk. Empty means at the start.
  Index offset{};
  /// Whether touching a storage chunk costs all of it, as with compression. Pieces are then whole
  /// storage chunks, cut only at the array's edges, and a sink's `offset` must be zero.
  bool decoded_whole = false;
  /// Whether it lies in memory, where short runs of bytes cost far less than in a file.
  bool in_memory = false;
  /// Whether pieces must be handed over one at a time.
  bool serial = false;
  /// Memory held during a run, which counts towards the host budget.
  std::int64_t host_bytes = 0;
  /// The least scratch that `read` or `write` takes. Fewer threads call them if that must be so
  /// for the host budget to hold.
  std::int64_t scratch_bytes = 0;
  /// Whether a sink keeps distant parts in different files, which fill faster side by side.
  bool sharded = false;
  /// Whether a sink accepts a smaller storage chunk if the job does not fit its budget with this
  /// one. `Delivery::storage_chunk` then says which.
  bool may_shrink = false;
  /// It is set if a device can decode a source's storage chunks, or encode a sink's whole ones.
  std::optional<DeviceCosts> device_costs{};
};

}  // namespace headrace
