#include "chunk_index.hpp"

#include <algorithm>

#include <headrace/box.hpp>

namespace headrace::io {

ChunkIndex::ChunkIndex(const Shape& counts, std::vector<Entry> entries)
    : counts_(counts), entries_(std::move(entries)) {
  entries_.shrink_to_fit();
  std::ranges::sort(entries_, {}, &Entry::number);
  for (const Entry& entry : entries_) longest_ = std::max(longest_, entry.bytes);
}

const ChunkIndex::Entry* ChunkIndex::find(const Index& position) const {
  const std::int64_t number = Box::whole(counts_).offset_of(position);
  const auto entry = std::ranges::lower_bound(entries_, number, {}, &Entry::number);
  return entry != entries_.end() && entry->number == number ? &*entry : nullptr;
}

}  // namespace headrace::io
