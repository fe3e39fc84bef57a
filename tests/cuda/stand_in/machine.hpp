#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

namespace headrace::stand_in {

using Time = std::chrono::steady_clock::time_point;

struct PeerRoute {
  std::string fault{};
  std::int64_t sound_copies = 0;  ///< So many more pass before the fault sets in.
  bool enabled = false;
};

struct Card {
  static constexpr std::int64_t total_bytes = std::int64_t{256} << 20;

  std::int64_t free_bytes = total_bytes;
  bool busy = false;
  bool pascal = false;
  bool display = false;
  bool flips = false;
  std::map<int, PeerRoute> routes{};

  bool has_context = false;
  cudaError_t fault = cudaSuccess;  ///< Once it is set, all work on the card fails with it.
};

/// An allocation on a card, or host memory that was pinned through it.
struct Region {
  std::int64_t bytes;
  int card;
  bool on_host = false;
  bool portable = false;
  bool mapped = false;
};

/// One recording of an event.
struct Mark {
  cudaStream_t stream;
  std::optional<Time> reached{};
  bool queried = false;
};

/// All of its members, and the streams and events, are guarded by `lock_machine`.
struct Machine {
  /// The region that holds a range, or null if its first byte is pageable memory.
  [[nodiscard]] const Region* region_of(const void* data, std::int64_t bytes = 1) const;

  /// Whether a kernel on the card can use this memory at its address.
  [[nodiscard]] bool in_reach(int card, const Region* region) const;

  /// Makes a context on the card, unless there is one.
  cudaError_t open(int number);

  /// Whether a peer copy is under way that will never end.
  [[nodiscard]] bool is_stuck() const;

  std::string driver{};
  std::vector<Card> cards{};
  std::optional<std::chrono::microseconds> block_time{};

  std::map<const std::byte*, Region, std::greater<>> regions{};
  std::set<cudaStream_t> streams{};
  std::set<cudaEvent_t> events{};
};

Machine& machine();
std::unique_lock<std::mutex> lock_machine();

/// Aborts the program unless a rule of CUDA's has been kept.
void require(bool kept, const char* rule);

/// The card that this thread has selected, if it has.
std::optional<int>& selected_card();

/// The same for a call that must not fall back on card 0, as CUDA would let it.
int current_card();

/// Notes a failure as this thread's last, as every call of the runtime does.
cudaError_t noted(cudaError_t status);
cudaError_t& last_error();

/// Checks a launch.
/// @return whether the kernel may run. If not, the cause is this thread's last error.
bool begin_kernel(cudaStream_t stream);

/// Queues a copy between two ranges, after checking them. A faulty route spoils its first byte.
/// @param kind is as a route's fault names it.
void enqueue_copy(cudaStream_t stream, const std::string& kind, void* to, std::int64_t to_bytes,
                  const void* from, std::int64_t from_bytes, std::function<void()> copy);

}  // namespace headrace::stand_in

struct CUstream_st {
  /// Runs the queue until the mark is reached, or to its end. It returns false if it is stuck.
  bool advance(const headrace::stand_in::Mark* mark = nullptr);

  int card;
  /// An empty function stands for a copy that never ends.
  std::deque<std::function<void()>> queue{};
  std::chrono::microseconds modelled_time{};  ///< What `block_us` has added to its events' clock.
};

struct CUevent_st {
  int card;
  std::shared_ptr<headrace::stand_in::Mark> mark{};
};
