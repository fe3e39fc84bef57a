#include "device_context.hpp"

#include <future>

#include "failure.hpp"

namespace headrace::detail {
namespace {

/// With the other four they fill the eight queues that CUDA gives a GPU by default. A copy in a
/// queue that it shared with a decoding stream would wait for milliseconds.
constexpr std::size_t decoding_stream_count = 4;

}  // namespace

DeviceContext::DeviceContext(std::shared_ptr<Device> opened, int place,
                             std::shared_ptr<DeviceMemory> memory)
    : device(std::move(opened)), number(place), memory_(std::move(memory)) {
  bind();
  locate_errors<DeviceError>([&] { return info().name; }, [&] { make_streams(); });
}

void DeviceContext::make_streams() {
  upload = device->make_stream(StreamUse::copies);
  download = device->make_stream(StreamUse::copies);
  compute = device->make_stream(StreamUse::kernels);
  second_upload_ = device->make_stream(StreamUse::copies);
  while (info().gpu && decoding_streams_.size() < decoding_stream_count) next_decoding_stream();
}

void DeviceContext::bind() const {
  run_on(info().cores);
  device->bind();
}

void DeviceContext::drain() const noexcept {
  for (Stream* stream : {upload.get(), second_upload_.get(), download.get(), compute.get()})
    stream->drain();
  for (const auto& stream : decoding_streams_) stream->drain();
}

Stream& DeviceContext::upload_stream(int thread, bool decodes) const {
  const std::size_t turn = thread % (decodes ? 2 : 2 + decoding_streams_.size());
  if (turn >= 2) return *decoding_streams_[turn - 2];
  return turn == 0 ? *upload : *second_upload_;
}

Stream& DeviceContext::next_decoding_stream() {
  if (decoding_streams_.size() < decoding_stream_count)
    decoding_streams_.push_back(device->make_stream(StreamUse::decoding));
  return *decoding_streams_[decodings_++ % decoding_stream_count];
}

std::byte* DeviceContext::workspace(std::int64_t bytes) {
  if (bytes > workspace_bytes_) {
    free_workspace();
    workspace_ = memory_->allocate(bytes);
    workspace_bytes_ = bytes;
  }
  return workspace_.get();
}

void DeviceContext::free_workspace() {
  workspace_.reset();
  workspace_bytes_ = 0;
}

DeviceContexts open_device_contexts(const Devices& devices,
                                    const std::vector<std::shared_ptr<DeviceMemory>>& memories) {
  std::vector<std::future<DeviceContext>> opening;
  opening.reserve(devices.size());
  for (int i = 0; i < std::ssize(devices); ++i) {
    opening.push_back(std::async(std::launch::async,
                                 [&, i] { return DeviceContext(devices[i], i, memories[i]); }));
  }
  DeviceContexts device_contexts;
  for (std::future<DeviceContext>& device_context : opening)
    device_contexts.push_back(device_context.get());
  return device_contexts;
}

}  // namespace headrace::detail
