#include "encoded_write.hpp"

#include <algorithm>
#include <cstring>

#include <headrace/detail/host_memory.hpp>

namespace headrace::detail {

EncodedWrite::EncodedWrite(const WorkerContext& context, std::int64_t chunk, const Sink& sink,
                           DeviceEncoder& encoder, EndpointBuffers& endpoint_buffers,
                           const Box& box, const std::byte* encoded)
    : context_(context),
      chunk_(chunk),
      sink_(sink),
      encoder_(encoder),
      endpoint_buffers_(endpoint_buffers),
      storage_chunks_(box, endpoint_buffers.endpoint().layout.storage_chunk),
      bytes_(encoded + storage_chunks_.size() * sizeof(std::int64_t)),
      offsets_(storage_chunks_.size() + 1),
      firsts_{0},
      tasks_(context, chunk) {
  // The download stream has earlier chunks' pieces queued, but the compute stream is idle.
  context.finish(
      Stage::download, chunk,
      *copy_bytes(*context.device_context.compute, reinterpret_cast<std::byte*>(&offsets_[1]),
                  encoded, bytes_ - encoded));
  // As with plain pieces, a core's cache holds only one huge page of the file.
  const std::int64_t task_bytes =
      std::min(context.run.pool.staging().buffer_bytes, huge_page_bytes);
  for (std::int64_t number = 1; number < storage_chunks_.size(); ++number) {
    if (offsets_[number + 1] - offsets_[firsts_.back()] > task_bytes) firsts_.push_back(number);
  }
  firsts_.push_back(storage_chunks_.size());
  tasks_.start(firsts_.size() - 1, &endpoint_buffers.endpoint(),
               [this](std::size_t task, IoThread& thread) {
                 write(firsts_[task], firsts_[task + 1], thread);
               });
}

void EncodedWrite::write(std::int64_t first, std::int64_t end, IoThread& thread) {
  const Box box = hull(storage_chunks_[first], storage_chunks_[end - 1]);
  const EndpointBuffers::Visit visit(endpoint_buffers_, box, thread.scratch);
  const std::byte* host =
      download(offsets_[first], offsets_[end] - offsets_[first], thread, visit.scratch());
  std::vector<EncodedChunk> chunks;
  for (std::int64_t number = first; number < end; ++number) {
    chunks.push_back({storage_chunks_[number].origin,
                      {host + (offsets_[number] - offsets_[first]),
                       host + (offsets_[number + 1] - offsets_[first])}});
  }
  tasks_.call(Stage::write, sink_.name(), box, thread, [&] { encoder_.store(chunks); });
}

const std::byte* EncodedWrite::download(std::int64_t begin, std::int64_t bytes, IoThread& thread,
                                        std::span<std::byte> scratch) {
  const std::int64_t most = context_.run.pool.staging().buffer_bytes;
  if (bytes > std::ssize(scratch))
    throw UsageError(sink_.name() +
                     ": an encoded storage chunk is longer than its layout's scratch");
  std::byte* staging = thread.next_buffer().data;
  for (std::int64_t done = 0; done < bytes; done += most) {
    const std::int64_t count = std::min(bytes - done, most);
    context_.finish(Stage::download, chunk_,
                    *copy_bytes(context_.download(), staging, bytes_ + begin + done, count));
    if (bytes > most) std::memcpy(&scratch[done], staging, count);
  }
  return bytes > most ? scratch.data() : staging;
}

}  // namespace headrace::detail
