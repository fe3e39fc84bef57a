#include "batch_writer.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

namespace headrace::device_codecs {
namespace {

/// Places are of type int. A batch ends after half of this, and one storage chunk takes no more.
constexpr std::int64_t max_work_bytes = 2 * GiB - 1;

/// Sends runs of bytes to consecutive addresses on the device, through staging buffers.
class Sender {
 public:
  /// @param buffer is the uploader's latest, or empty.
  Sender(Uploader& uploader, std::span<std::byte> buffer, std::byte* to)
      : uploader_(uploader), buffer_(buffer), to_(to) {}

  /// What lies in the right place of the buffer already is not copied.
  void add(Bytes bytes) {
    while (!bytes.empty()) {
      if (filled_ == buffer_.size()) {
        send();
        buffer_ = uploader_.next_buffer();
      }
      const std::size_t count = std::min(bytes.size(), buffer_.size() - filled_);
      if (bytes.data() != &buffer_[filled_]) std::memcpy(&buffer_[filled_], bytes.data(), count);
      filled_ += count;
      bytes = bytes.subspan(count);
    }
  }

  void add_zeros(std::size_t count) {
    static constexpr std::array<std::byte, std::size_t{2} * padding_bytes> zeros{};
    add(std::span(zeros).first(count));
  }

  void send() {
    if (filled_ > 0) uploader_.upload(to_, buffer_.first(filled_));
    to_ += std::exchange(filled_, 0);
  }

 private:
  Uploader& uploader_;
  std::span<std::byte> buffer_;
  std::byte* to_;
  std::size_t filled_ = 0;
};

}  // namespace

void BatchList::add(const Batch& batch, int most_groups) {
  const std::scoped_lock lock(mutex_);
  batches_.push_back(batch);
  for (int task = 0; task < task_kinds; ++task)
    launch_.most_tasks[task] = std::max(launch_.most_tasks[task], batch.lists[task].count);
  launch_.most_groups = std::max(launch_.most_groups, most_groups);
}

const std::uint32_t* BatchList::finish(Uploader& uploader) {
  const Bytes table = std::as_bytes(std::span(batches_));
  std::byte* memory = uploader.allocate(Vector::bytes + std::ssize(table));
  if (!memory) return nullptr;
  Sender sender(uploader, {}, memory);
  sender.add_zeros(Vector::bytes);
  sender.add(table);
  sender.send();
  launch_.batches = reinterpret_cast<const Batch*>(memory + Vector::bytes);
  launch_.batch_count = static_cast<int>(batches_.size());
  return corrupt_ = reinterpret_cast<std::uint32_t*>(memory);
}

std::byte* BatchWriter::room_for(std::size_t bytes) {
  if (round_up(std::ssize(data_), line_bytes) + bytes > buffer_.size() ||
      work_bytes_ > max_work_bytes / 2)
    flush();
  if (buffer_.empty()) buffer_ = uploader_.next_buffer();
  return bytes <= buffer_.size() ? buffer_.data() + round_up(std::ssize(data_), line_bytes)
                                 : nullptr;
}

std::size_t BatchWriter::room_left() {
  room_for(0);
  return buffer_.size() - round_up(std::ssize(data_), line_bytes);
}

Bytes BatchWriter::begin(Bytes stored, std::int64_t plain_bytes) {
  plain_bytes_ = plain_bytes;
  decoded_.reset();
  placed_bytes_ = 0;
  shuffle_ = {};
  const std::less<> is_before;
  if (is_before(stored.data(), buffer_.data()) ||
      !is_before(stored.data(), buffer_.data() + buffer_.size())) {
    std::byte* room = room_for(stored.size());
    if (!room) return data_ = stored;
    stored = {room, std::ranges::copy(stored, room).out};
  }
  data_ = {buffer_.data(), stored.data() + stored.size()};
  return stored;
}

int BatchWriter::place_of(const std::byte* stored) const {
  return static_cast<int>(stored - data_.data());
}

int BatchWriter::allocate(std::int64_t bytes) {
  work_bytes_ += aligned(bytes);
  if (work_bytes_ > max_work_bytes) throw IoError("it takes too much memory to decode");
  return static_cast<int>(-work_bytes_);
}

Stream BatchWriter::stream(Bytes part, std::size_t first, std::size_t bytes) {
  if (first > plain_bytes_ || bytes > plain_bytes_ - first)
    throw IoError("the data is longer than its storage chunk");
  const int decoded =
      decoded_ ? *decoded_ : decoded_.emplace(allocate(static_cast<std::int64_t>(plain_bytes_)));
  return {place_of(part.data()), static_cast<int>(part.size()), decoded + static_cast<int>(first),
          static_cast<int>(bytes)};
}

void BatchWriter::add_copy(Bytes part, std::size_t first) {
  constexpr std::size_t bytes_for_a_team = 64 * KiB;
  for (std::size_t done = 0; done < part.size(); done += bytes_for_a_team) {
    const std::size_t bytes = std::min(part.size() - done, bytes_for_a_team);
    add(Task::copy, stream(part.subspan(done, bytes), first + done, bytes));
  }
}

void BatchWriter::add_bit_plane_block(Bytes part, std::size_t first, std::size_t bytes) {
  add(Task::lz4_bit_planes,
      BitPlaneBlock{place_of(part.data()), static_cast<int>(part.size()), count(Task::place),
                    static_cast<int>(first) / element_bytes(),
                    static_cast<int>(bytes) / element_bytes()});
  placed_bytes_ = first + bytes;
}

void BatchWriter::unshuffle(const Shuffle& shuffle) {
  if (shuffle_.planes != Shuffle::Planes::none) throw IoError("it is shuffled twice");
  shuffle_ = shuffle;
}

void BatchWriter::place(Bytes rest, const Placement& placement) {
  if (!decoded_ && placed_bytes_ + rest.size() != plain_bytes_)
    throw IoError("it has the wrong length");
  const auto placed = static_cast<int>(placed_bytes_);
  add_unshuffling({placement, shuffle_, decoded_ ? *decoded_ : place_of(rest.data()) - placed,
                   static_cast<int>(plain_bytes_) / element_bytes(),
                   placed / element_bytes() / group_size, false, 0});
  if (data_.data() != buffer_.data()) flush();
}

void BatchWriter::place_absent(Bytes fill, std::int64_t plain_bytes, const Placement& placement) {
  Unshuffling task{placement, {}, 0, static_cast<int>(plain_bytes) / element_bytes(), 0, true, 0};
  std::memcpy(&task.fill, fill.data(), element_bytes());
  add_unshuffling(task);
}

void BatchWriter::add_unshuffling(const Unshuffling& task) {
  add(Task::place, task);
  most_groups_ =
      std::max(most_groups_, Group::count_in(task.shuffle, task.elements) - task.first_group);
}

// The lists follow the data and so pad it. The decoded bytes are padded by the data on one side.
void BatchWriter::flush() {
  if (count(Task::place) == 0) return;
  std::int64_t bytes = aligned(std::ssize(data_));
  for (int task = 0; task < task_kinds; ++task) {
    batch_.lists[task].offset = static_cast<int>(bytes);
    bytes += aligned(std::ssize(tasks_[task]));
  }
  std::byte* memory = uploader_.allocate(padding_bytes + work_bytes_ + bytes);
  if (!memory) throw IoError("it takes more of the device's memory than was planned");
  std::byte* base = memory + padding_bytes + work_bytes_;
  batch_.base = reinterpret_cast<Byte*>(base);

  Sender sender(uploader_, buffer_, base);
  const auto send_aligned = [&](Bytes part) {
    sender.add(part);
    sender.add_zeros(aligned(std::ssize(part)) - part.size());
  };
  send_aligned(data_);
  for (std::vector<std::byte>& list : tasks_) {
    send_aligned(list);
    list.clear();
  }
  sender.send();
  list_.add(std::exchange(batch_, {}), std::exchange(most_groups_, 0));
  buffer_ = {};
  data_ = {};
  work_bytes_ = 0;
}

}  // namespace headrace::device_codecs
