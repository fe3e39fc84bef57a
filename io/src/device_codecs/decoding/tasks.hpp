#pragma once

// What the host tells a device about the storage chunks that it has uploaded. They go up in
// batches. A batch holds their encoded bytes and then lists of the tasks below, and it is preceded
// by the memory that they are decoded into. Tasks give places as offsets from the batch's base,
// where the uploaded part begins, so the host can write them before it knows where the batch will
// lie.

#include <cstdint>

#include "placement.hpp"
#include "zstd_block.hpp"

namespace headrace::device_codecs {

/// The longest storage chunk that a device takes. Positions in bits then fit an `int`, even in an
/// encoding that has grown.
inline constexpr int max_plain_bytes = 128 << 20;

/// The kinds of task, in the order in which they run.
enum class Task : std::uint8_t {
  verify_fletcher32,  ///< A Stream's input ends with the checksum of the rest.
  copy,               ///< A Stream.
  inflate,            ///< A Stream.
  lz4,                ///< A Stream.
  lz4_bit_planes,     ///< A BitPlaneBlock.
  zstd_block,         ///< A zstd::Block.
  zstd_frame,         ///< A ZstdFrame.
  place,              ///< An Unshuffling.
};
inline constexpr int task_kinds = static_cast<int>(Task::place) + 1;

struct Stream {
  int in;
  int in_bytes;
  int out;
  int out_bytes;
};

/// A block of bitshuffle's that is decoded, unshuffled and placed in one go, and so takes none of
/// the device's memory.
struct BitPlaneBlock {
  static constexpr int max_bytes = 8192;

  int in;
  int in_bytes;
  int unshuffling;  ///< The number of its storage chunk's task, which places only what follows the
                    ///< blocks.
  int first;        ///< It counts elements, as does the next.
  int count;
};

struct ZstdFrame {
  Stream stream{};
  int first_block{};
  int blocks{};
  int block_bytes{};  ///< The most that a block may give.
  bool has_checksum{};
};

/// Puts the elements of a decoded storage chunk in their places.
struct Unshuffling {
  Placement placement;
  Shuffle shuffle;
  int from;
  int elements;
  int first_group;  ///< Those before it are placed by BitPlaneBlocks.
  bool is_absent;   ///< Every element is then `fill`.
  std::uint64_t fill;
};

struct Batch {
  struct List {
    int offset;
    int count;
  };

  template <class Item>
  [[nodiscard]] HEADRACE_HD const Item* items(Task task) const {
    return reinterpret_cast<const Item*>(base + lists[static_cast<int>(task)].offset);
  }
  [[nodiscard]] HEADRACE_HD int count(Task task) const {
    return lists[static_cast<int>(task)].count;
  }

  Byte* base;
  List lists[task_kinds];
};

/// All that is decoded together.
struct Launch {
  const Batch* batches{};  ///< They are in the device's memory.
  int batch_count{};
  int most_tasks[task_kinds]{};  ///< The longest list of each kind in any batch.
  int most_groups{};             ///< The most groups of elements in any storage chunk.
  int element_bytes{};
  bool big_endian{};
};

/// Enqueues the kernels. They set `corrupt`, in the device's memory, if any stream is.
void decode(CudaStream stream, const Launch& launch, std::uint32_t* corrupt);

}  // namespace headrace::device_codecs
