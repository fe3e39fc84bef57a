#include "buffer_cache.hpp"

#include <headrace/detail/host_memory.hpp>

namespace headrace::detail {

BufferCache::BufferCache(std::int64_t count, std::int64_t bytes) : count_(count), bytes_(bytes) {
  if (count * bytes > 0) memory_ = allocate_pages(count * bytes);
}

BufferCache::Lease BufferCache::borrow() { return lend(std::nullopt, false); }

BufferCache::Lease BufferCache::find(std::int64_t key, bool keep,
                                     const std::function<void(std::byte*)>& fill) {
  Lease buffer = lend(key, keep);
  const std::scoped_lock lock(buffer->filling);
  if (!buffer->filled) fill(buffer->bytes.data());
  buffer->filled = true;
  return buffer;
}

BufferCache::Lease BufferCache::lend(std::optional<std::int64_t> key, bool keep) {
  const std::scoped_lock lock(mutex_);
  const auto known = key ? by_key_.find(*key) : by_key_.end();
  const auto buffer = known != by_key_.end() ? known->second : vacant();
  if (key) by_key_[*key] = buffer;
  buffer->key = key;
  buffer->worth_keeping = buffer->worth_keeping || keep;
  if (buffer->users++ == 0) lent_.splice(lent_.end(), idle_, buffer);
  return {&*buffer, [this, buffer](Buffer*) { give_back(buffer); }};
}

BufferCache::Buffers::iterator BufferCache::vacant() {
  const std::int64_t made = std::ssize(idle_) + std::ssize(lent_);
  if (made < count_ && (idle_.empty() || idle_.front().worth_keeping)) {
    idle_.emplace_front().bytes = {memory_.get() + made * bytes_, static_cast<std::size_t>(bytes_)};
  }
  Buffer& buffer = idle_.front();
  if (buffer.key) by_key_.erase(*buffer.key);
  buffer.worth_keeping = buffer.filled = false;
  return idle_.begin();
}

void BufferCache::give_back(Buffers::iterator buffer) {
  const std::scoped_lock lock(mutex_);
  if (--buffer->users > 0) return;
  idle_.splice(buffer->worth_keeping ? idle_.end() : idle_.begin(), lent_, buffer);
}

}  // namespace headrace::detail
