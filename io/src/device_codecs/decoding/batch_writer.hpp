#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <headrace/device_codec.hpp>
#include <headrace/toolkit/processors.hpp>

#include "tasks.hpp"

namespace headrace::device_codecs {

using Bytes = std::span<const std::byte>;

/// The batches that one launch decodes. Any number of BatchWriters add to it at once.
class BatchList {
 public:
  BatchList(int element_bytes, bool big_endian)
      : launch_{.element_bytes = element_bytes, .big_endian = big_endian} {}

  [[nodiscard]] int element_bytes() const { return launch_.element_bytes; }

  void add(const Batch& batch, int most_groups);

  /// These are as a DeviceDecoder's.
  const std::uint32_t* finish(Uploader& uploader);
  void launch(CudaStream stream) const { decode(stream, launch_, corrupt_); }

 private:
  std::mutex mutex_;
  std::vector<Batch> batches_;
  Launch launch_;
  std::uint32_t* corrupt_ = nullptr;
};

/// One I/O thread's storage chunks on their way to a device. It collects them in a staging buffer,
/// and uploads that as a batch when it is full.
///
/// For each storage chunk the calls are `room_for`, `begin`, what its filters add, and `place`. All
/// throw IoError for what a device cannot take, and the writer is then of no further use.
class BatchWriter {
 public:
  /// What a storage chunk takes of a device at most, besides its encoded and its decoded bytes and
  /// the tasks of its codec.
  static constexpr std::int64_t overhead_bytes = 768;

  /// The streaming stores that fill a staging buffer are fastest in whole cache lines.
  static constexpr std::int64_t line_bytes = toolkit::cache_line_bytes;

  BatchWriter(BatchList& list, Uploader& uploader) : list_(list), uploader_(uploader) {}

  /// Returns where encoded bytes need no further copy, or null if a staging buffer is too small.
  /// They may be those of several storage chunks, which then each `begin` in their order.
  std::byte* room_for(std::size_t bytes);

  /// Returns the most that `room_for` can give without starting another batch.
  std::size_t room_left();

  /// @param stored may lie elsewhere than in that room, and then stays there until `place`.
  /// @return where the filters are to find it.
  [[nodiscard]] Bytes begin(Bytes stored, std::int64_t plain_bytes);

  [[nodiscard]] int element_bytes() const { return list_.element_bytes(); }
  [[nodiscard]] std::size_t plain_bytes() const { return plain_bytes_; }

  /// Returns the place of a part of the stored bytes.
  [[nodiscard]] int place_of(const std::byte* stored) const;

  /// Sets device memory aside, and returns its place.
  int allocate(std::int64_t bytes);

  /// Describes how a part of the stored bytes gives so many of the decoded ones, from `first` on.
  Stream stream(Bytes part, std::size_t first, std::size_t bytes);

  /// @return the task's number in its list.
  template <class Item>
  int add(Task task, const Item& item) {
    std::vector<std::byte>& list = tasks_[static_cast<int>(task)];
    const auto bytes = std::as_bytes(std::span(&item, 1));
    list.insert(list.end(), bytes.begin(), bytes.end());
    return batch_.lists[static_cast<int>(task)].count++;
  }
  [[nodiscard]] int count(Task task) const { return batch_.count(task); }

  void add_copy(Bytes part, std::size_t first);

  /// Adds an LZ4 block of bit planes, which is placed without being stored. Either all of a storage
  /// chunk's blocks are added so, or none.
  void add_bit_plane_block(Bytes part, std::size_t first, std::size_t bytes);

  void unshuffle(const Shuffle& shuffle);

  /// @param rest has the elements that no filter has decoded.
  void place(Bytes rest, const Placement& placement);

  /// Places a storage chunk that was never written. It needs no other call.
  void place_absent(Bytes fill, std::int64_t plain_bytes, const Placement& placement);

  /// Uploads what is waiting.
  void flush();

 private:
  void add_unshuffling(const Unshuffling& task);

  BatchList& list_;
  Uploader& uploader_;

  std::span<std::byte> buffer_;
  Bytes data_;  ///< The batch's encoded bytes. They are at the buffer's start, unless they are too
                ///< many.
  std::array<std::vector<std::byte>, task_kinds> tasks_;
  Batch batch_{};
  std::int64_t work_bytes_ = 0;
  int most_groups_ = 0;

  // These are of the storage chunk at hand.
  std::size_t plain_bytes_ = 0;
  std::optional<int> decoded_;
  std::size_t placed_bytes_ = 0;
  Shuffle shuffle_;
};

}  // namespace headrace::device_codecs
