#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <headrace/detail/device.hpp>

#include "error_log.hpp"
#include "standing_thread.hpp"
#include "storage/device_memory.hpp"

namespace headrace::detail {

/// A device with what a runtime keeps on it from run to run.
class DeviceContext {
 public:
  /// Gives the calling thread to the device, as `bind` does.
  DeviceContext(std::shared_ptr<Device> opened, int place, std::shared_ptr<DeviceMemory> memory);

  [[nodiscard]] const DeviceInfo& info() const { return device->info(); }

  /// Gives the calling thread to the device, and moves it to the device's NUMA node.
  void bind() const;

  void drain() const noexcept;

  /// Returns the stream for an I/O thread's uploads. With too few of them, the link idles around
  /// each piece's events, so the decoding streams serve as well unless the pass `decodes`.
  [[nodiscard]] Stream& upload_stream(int thread, bool decodes) const;

  /// Returns the decoding stream that was used longest ago. Only the device's own thread may ask.
  Stream& next_decoding_stream();

  /// Memory for a pass. It is kept for the next, since an iteration's passes are many and short.
  std::byte* workspace(std::int64_t bytes);
  void free_workspace();

  std::shared_ptr<Device> device;
  int number;  ///< Its place in the runtime.
  /// It comes before the streams, since launches on those hold its error slots.
  std::unique_ptr<ErrorSlotPool> error_slots = std::make_unique<ErrorSlotPool>(*device);
  std::unique_ptr<Stream> upload;
  std::unique_ptr<Stream> download;  ///< It also carries what is sent to other devices.
  std::unique_ptr<Stream> compute;
  std::unique_ptr<ThreadKeeper> threads =
      std::make_unique<ThreadKeeper>();  ///< They are bound to it.

 private:
  void make_streams();

  std::unique_ptr<Stream> second_upload_;
  std::vector<std::unique_ptr<Stream>> decoding_streams_;
  std::size_t decodings_ = 0;
  std::shared_ptr<DeviceMemory> memory_;
  Allocation workspace_;
  std::int64_t workspace_bytes_ = 0;
};

using DeviceContexts = std::vector<DeviceContext>;

/// Creates the devices' contexts side by side.
DeviceContexts open_device_contexts(const Devices& devices,
                                    const std::vector<std::shared_ptr<DeviceMemory>>& memories);

}  // namespace headrace::detail
