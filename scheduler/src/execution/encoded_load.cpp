#include "encoded_load.hpp"

#include <algorithm>

#include <headrace/units.hpp>

#include "planning/schedule/pieces.hpp"
#include "transfer.hpp"

namespace headrace::detail {
namespace {

/// Each upload costs some calls of the driver, which threads make one at a time. So a task takes up
/// to this many decoded bytes, which at a high ratio still make a short upload.
constexpr std::int64_t most_task_bytes = 16 * MiB;

std::vector<Box> boxes_for(const Endpoint& source, const Box& part, const Staging& staging) {
  // Storage chunks without filters leave some of a staging buffer free. Their tasks would otherwise
  // take the thread's other one, and it would then wait for each upload.
  const std::int64_t most =
      source.layout.decoded_whole ? most_task_bytes : staging.buffer_bytes / 8 * 7;
  const std::int64_t shared_out =
      size_of(part.shape, source.dtype) / (std::int64_t{2} * source.threads);
  const std::int64_t elements = std::min(shared_out, most) / size_of(source.dtype);
  return cut_into_pieces(part, source.layout,
                         std::max(elements, source.layout.storage_chunk.product()));
}

}  // namespace

class EncodedLoad::ThreadUploader final : public Uploader {
 public:
  ThreadUploader(EncodedLoad& load, IoThread& thread) : load_(load), thread_(thread) {}

  /// Waiting for the link is no part of reading.
  std::span<std::byte> next_buffer() override {
    pause();
    buffer_ = &thread_.next_buffer();
    resumed_ = Clock::now();
    return {buffer_->data, buffer_->data + load_.context_.run.pool.staging().buffer_bytes};
  }

  std::byte* allocate(std::int64_t bytes) override {
    const auto taken = static_cast<std::size_t>(round_up(bytes, 16));
    const std::scoped_lock lock(load_.mutex_);
    std::span<std::byte>& area = load_.free_area_;
    return taken <= area.size() ? std::exchange(area, area.subspan(taken)).data() : nullptr;
  }

  void upload(std::byte* to, std::span<const std::byte> from) override {
    buffer_->upload =
        copy_bytes(load_.context_.upload_for(thread_), to, from.data(), std::ssize(from));
    const std::scoped_lock lock(load_.mutex_);
    load_.uploads_.push_back(buffer_->upload);
  }

  void pause() const { load_.tasks_.record(Stage::read, thread_, resumed_); }

 private:
  EncodedLoad& load_;
  IoThread& thread_;
  StagingBuffer* buffer_ = nullptr;
  Clock::time_point resumed_ = Clock::now();
};

EncodedLoad::EncodedLoad(const WorkerContext& context, std::int64_t chunk, const Source& source,
                         EndpointBuffers& endpoint_buffers, std::unique_ptr<DeviceDecoder> decoder,
                         const Block& buffer, const Box& part, std::span<std::byte> area)
    : context_(context),
      chunk_(chunk),
      source_(source),
      endpoint_buffers_(endpoint_buffers),
      decoder_(std::move(decoder)),
      buffer_(buffer),
      part_(part),
      stream_(context.device_context.next_decoding_stream()),
      boxes_(boxes_for(endpoint_buffers.endpoint(), part, context.run.pool.staging())),
      unfinished_(boxes_.size()),
      free_area_(area),
      tasks_(context, chunk) {
  tasks_.start(boxes_.size(), &endpoint_buffers.endpoint(),
               [this](std::size_t task, IoThread& thread) {
                 upload(boxes_[task], thread);
                 if (--unfinished_ == 0) launch(thread);
               });
}

EncodedLoad::~EncodedLoad() {
  tasks_.wait();
  for (const EventPtr& upload : uploads_) upload->wait();
  if (kernels_) kernels_->wait();
}

void EncodedLoad::upload(const Box& box, IoThread& thread) {
  const EndpointBuffers::Visit visit(endpoint_buffers_, box, thread.scratch);
  ThreadUploader uploader(*this, thread);
  const bool sent = decoder_->upload(box, uploader, visit.scratch());
  uploader.pause();
  const std::scoped_lock lock(mutex_);
  if (!sent) given_up_.push_back(box);
}

void EncodedLoad::launch(IoThread& thread) {
  ThreadUploader uploader(*this, thread);
  corrupt_ = decoder_->finish(uploader);
  for (const EventPtr& upload : uploads_) context_.finish(Stage::upload, chunk_, *upload);
  if (!corrupt_) return;
  kernels_ =
      stream_.launch([this](const Executor& executor) { decoder_->launch(executor.stream); });
}

bool EncodedLoad::has_decoded() {
  if (!kernels_) return false;
  context_.finish(Stage::decode, chunk_, *kernels_);
  std::uint32_t corrupt = 0;
  // The decoding stream may have a later chunk's kernels by now, but the compute stream is idle.
  static_cast<void>(copy_bytes(*context_.device_context.compute,
                               reinterpret_cast<std::byte*>(&corrupt),
                               reinterpret_cast<const std::byte*>(corrupt_), sizeof corrupt)
                        ->result());
  return corrupt == 0;
}

void EncodedLoad::finish() {
  tasks_.wait();
  if (context_.run.failure) return;
  if (!has_decoded()) given_up_ = {part_};
  std::list<Transfer> transfers;
  for (const Box& box : given_up_)
    transfers.emplace_back(context_, chunk_, source_, endpoint_buffers_, buffer_, box);
  finish_all(transfers);
}

}  // namespace headrace::detail
