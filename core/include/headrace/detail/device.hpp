#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/block.hpp>
#include <headrace/detail/cores.hpp>
#include <headrace/detail/executor.hpp>
#include <headrace/detail/pinning.hpp>

namespace headrace::detail {

using Clock = std::chrono::steady_clock;

struct Interval {
  Clock::time_point begin;
  Clock::time_point end;
};

/// The completion of one operation on a stream. It may outlive the stream.
class Event {
 public:
  virtual ~Event() = default;

  /// Sleeps until the operation has ended, well or badly.
  virtual void wait() const noexcept = 0;

  /// Waits, and returns when the operation ran on the device.
  /// @throws what went wrong with it.
  [[nodiscard]] virtual Interval result() const = 0;
};

using EventPtr = std::shared_ptr<const Event>;

/// A queue of operations that run in order. Any thread may add to it. Its destructor waits.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Copies `part` from the host to this device, or from this device to the host, to its own card
  /// or to a peer that it has enabled.
  virtual EventPtr copy(const Block& to, const ConstBlock& from, const Box& part) = 0;

  /// Calls `kernels`, at once if they only enqueue work on a GPU, or else in their turn.
  virtual EventPtr launch(std::function<void(const Executor&)> kernels) = 0;

  /// Waits for all that has been enqueued, even by an operation that threw half way.
  virtual void drain() noexcept = 0;
};

/// Where they compete for the multiprocessors, the later of these go first. Decoding is for later
/// chunks than the kernels are.
enum class StreamUse : std::uint8_t { decoding, kernels, copies };

using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Every allocation, and every buffer cut from one, starts on a multiple of this.
inline constexpr std::int64_t device_alignment = 256;

struct DeviceInfo {
  std::string name;
  std::string card;     ///< Equal for devices that are the same hardware, and so share its memory.
  bool gpu = false;     ///< Whether kernels are CUDA's rather than the CPU's.
  bool staged = false;  ///< Whether its memory is out of the host's reach.
  int copy_engines = 0;
  int multiprocessors = 0;  ///< A device with none leaves all decoding and encoding to the host.
  bool zero_copy = false;   ///< Whether kernels can use pinned memory at its address on the host.
  std::filesystem::path bus{};  ///< Its folder in sysfs, if it is on PCIe.
  Cores cores{};                ///< Those of its NUMA node. Empty if none are nearer than others.
  bool implicit = false;        ///< Whether `all` chose it, so that a run may do without it.
  int ordinal = 0;              ///< CUDA's number for a GPU's card.
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;

  /// Gives the calling thread, and those that it starts, over to this device for good. The first
  /// call may take a large part of a second.
  virtual void bind() const {}

  /// Opens the card if need be, and leaves the calling thread as it is.
  /// @throws DeviceError that names the card, if it is busy or full, or the build has no code for
  /// it.
  virtual void require_usable() const {}

  /// What the devices on this card may take between them.
  [[nodiscard]] virtual std::int64_t available_memory() const = 0;

  virtual Allocation allocate(std::int64_t bytes) = 0;
  virtual std::unique_ptr<Stream> make_stream(StreamUse use) = 0;

  /// Pins host memory for all staged devices. Null if the system refuses.
  virtual Pinning pin(const void* /*data*/, std::int64_t /*bytes*/) { return nullptr; }

  /// Lets this device's streams copy straight to another card. The copies may still be wrong.
  /// @return false if the pair cannot.
  virtual bool enable_peer(const Device& /*peer*/) { return false; }
  virtual void disable_peer(const Device& /*peer*/) {}
};

using Devices = std::vector<std::shared_ptr<Device>>;

/// Opens a list such as `all`, `0,1`, `0/4` or `all,cpu`.
/// @throws UsageError if it is malformed, DeviceError if it names an absent GPU, or asks for GPUs
/// whose driver is faulty.
/// @param processes how many divide these cores between them.
Devices open_devices(std::string_view list, int processes = 1);

/// Why there is no GPU, in words. Empty if there is one.
std::string why_no_gpu();

/// Whether the machine has a card and NVIDIA's driver, but CUDA cannot start with them.
bool gpu_driver_is_faulty();

}  // namespace headrace::detail
