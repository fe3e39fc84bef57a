#include "growing_writer.hpp"

#include <algorithm>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

#include "disk_space.hpp"

namespace headrace::io {

void GrowingWriter::write(std::int64_t offset, std::span<const std::byte> bytes) {
  // A reservation would fill the holes that an erased dataset has left there.
  if (offset < initial_bytes_) return file_.write(offset, bytes);
  const std::shared_ptr<const Range> range = range_for(offset, offset + std::ssize(bytes));
  range->writer.write(offset - range->begin, bytes);
}

std::shared_ptr<const GrowingWriter::Range> GrowingWriter::range_for(std::int64_t begin,
                                                                     std::int64_t end) {
  const std::scoped_lock lock(mutex_);
  if (range_ && begin >= range_->begin && end <= range_->end) return range_;
  if (range_)
    std::tie(begin, end) = std::pair(std::min(begin, range_->begin), std::max(end, range_->end));
  const std::int64_t ahead = std::min({3 * (end - begin), GiB, room_to_spare(file_, end)});
  const auto reserve = [&](std::int64_t until) {
    return range_ =
               std::make_shared<const Range>(Range{begin, until, {file_, begin, until - begin}});
  };
  try {
    return reserve(end + ahead);
  } catch (const IoError&) {
    // A quota may still leave room for what is really needed.
    return reserve(end);
  }
}

}  // namespace headrace::io
