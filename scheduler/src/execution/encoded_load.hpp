#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "endpoint_buffers.hpp"
#include "io_tasks.hpp"

namespace headrace::detail {

/// A box on its way from a source to a device that decodes it. The I/O threads only move its
/// encoded bytes. The last of them to finish enqueues the kernels, on a stream that earlier chunks
/// are not using, since it takes the storage chunks of several to fill a card.
class EncodedLoad {
 public:
  /// Starts at once. `part` is made of whole storage chunks.
  /// @param area is the device memory that the decoder may use.
  EncodedLoad(const WorkerContext& context, std::int64_t chunk, const Source& source,
              EndpointBuffers& endpoint_buffers, std::unique_ptr<DeviceDecoder> decoder,
              const Block& buffer, const Box& part, std::span<std::byte> area);
  EncodedLoad(const EncodedLoad&) = delete;
  EncodedLoad& operator=(const EncodedLoad&) = delete;

  /// Waits until nothing touches the source or the device's memory any more.
  ~EncodedLoad();

  /// Waits for the kernels, and then reads on the host whatever they have not given.
  /// @throws DeviceError. Errors of the source go straight to the run's Failure.
  void finish();

 private:
  class ThreadUploader;

  void upload(const Box& box, IoThread& thread);
  void launch(IoThread& thread);

  /// Whether the kernels have run, and have found nothing corrupt.
  bool has_decoded();

  const WorkerContext& context_;
  std::int64_t chunk_;
  const Source& source_;
  EndpointBuffers& endpoint_buffers_;
  std::unique_ptr<DeviceDecoder> decoder_;
  Block buffer_;
  Box part_;
  Stream& stream_;
  std::vector<Box> boxes_;  ///< Each task has one.
  std::atomic<std::size_t> unfinished_;

  std::mutex mutex_;  ///< It guards the next three while the tasks run.
  std::span<std::byte> free_area_;
  std::vector<EventPtr> uploads_;
  std::vector<Box> given_up_;

  const std::uint32_t* corrupt_ = nullptr;
  EventPtr kernels_;
  IoTasks tasks_;
};

}  // namespace headrace::detail
