#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include <headrace/detail/device.hpp>

namespace headrace::detail {

/// Equal buffers in host memory, which threads borrow, and which may be found again by a key. No
/// more threads than there are buffers may hold one at a time, so none ever waits for room.
class BufferCache {
 public:
  struct Buffer {
    std::span<std::byte> bytes;
    std::optional<std::int64_t> key{};
    int users = 0;
    bool worth_keeping = false;
    std::mutex filling{};
    bool filled = false;
  };

  using Lease = std::unique_ptr<Buffer, std::function<void(Buffer*)>>;

  BufferCache(std::int64_t count, std::int64_t bytes);

  /// A buffer with any contents.
  Lease borrow();

  /// The buffer that `fill` has filled for this key, now or earlier, on this thread or another.
  /// @param keep whether it may be asked for again. Others are reused first, while they are warm.
  Lease find(std::int64_t key, bool keep, const std::function<void(std::byte*)>& fill);

 private:
  using Buffers = std::list<Buffer>;

  Lease lend(std::optional<std::int64_t> key, bool keep);
  Buffers::iterator vacant();
  void give_back(Buffers::iterator buffer);

  std::int64_t count_;
  std::int64_t bytes_;
  Allocation memory_;

  std::mutex mutex_;
  Buffers idle_;  ///< They are reused in this order.
  Buffers lent_;
  std::unordered_map<std::int64_t, Buffers::iterator> by_key_;
};

}  // namespace headrace::detail
