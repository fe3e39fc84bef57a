#pragma once

#include <cstdint>
#include <memory>

namespace headrace {

namespace detail {
class KeptStates;
}

/// Has what a kernel makes with `Chunk::state` outlive its pass, so that a loop of jobs makes an
/// FFT plan only once on each device. Copies stand for the same states. Those are destroyed with
/// the last copy and the last array that was made with it, each while its device is current.
///
///     const KeptState plans(64 * MiB);
///     for (...) x = runtime.persist(map_chunks(x, {.state = plans}, transform));
class KeptState {
 public:
  /// @param bytes is what the states allocate on one device. It counts towards that device's budget
  /// for as long as they live.
  /// @throws UsageError if it is negative.
  explicit KeptState(std::int64_t bytes = 0);

  [[nodiscard]] detail::KeptStates& states() const { return *states_; }

 private:
  std::shared_ptr<detail::KeptStates> states_;
};

}  // namespace headrace
