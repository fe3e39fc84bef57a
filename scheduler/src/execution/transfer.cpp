#include "transfer.hpp"

#include <algorithm>

#include <headrace/detail/assertion.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/profiler_range.hpp>
#include <headrace/toolkit/runs.hpp>

namespace headrace::detail {
namespace {

EventPtr enqueue(Stage stage, Stream& stream, const Block& to, const ConstBlock& from,
                 const Box& part) {
  const ProfilerRange range(to_string(stage).c_str());
  return stream.copy(to, from, part);
}

}  // namespace

Transfer::Transfer(const WorkerContext& context, std::int64_t chunk, const Source& source,
                   EndpointBuffers& endpoint_buffers, const Block& buffer, const Box& part)
    : context_(context),
      label_{Stage::upload, context.device_context.number, chunk},
      buffer_(buffer) {
  if (context.device_context.info().staged) {
    for (const ConstBlock& block : source.pinned(part)) {
      copies_.push_back(enqueue(Stage::upload, *context.device_context.upload, buffer, block,
                                intersection(part, block.box)));
    }
    if (!copies_.empty()) return;
  }
  start_tasks(part, &endpoint_buffers.endpoint(),
              [this, &source, &endpoint_buffers](const IoTask& task, IoThread& thread) {
                EndpointBuffers::Visit visit(endpoint_buffers, task.box, thread.scratch);
                for (std::size_t piece = task.begin; piece < task.end; ++piece)
                  load(source, piece, thread, visit);
              });
}

Transfer::Transfer(const WorkerContext& context, std::int64_t chunk, Sink& sink,
                   EndpointBuffers& endpoint_buffers, const Block& buffer)
    : context_(context),
      label_{Stage::download, context.device_context.number, chunk},
      buffer_(buffer) {
  if (context.device_context.info().staged) {
    for (const Block& block : sink.pinned(buffer.box)) {
      copies_.push_back(enqueue(Stage::download, context.download(), block, buffer,
                                intersection(buffer.box, block.box)));
    }
    if (!copies_.empty()) return;
  }
  start_tasks(buffer.box, &endpoint_buffers.endpoint(),
              [this, &sink, &endpoint_buffers](const IoTask& task, IoThread& thread) {
                EndpointBuffers::Visit visit(endpoint_buffers, task.box, thread.scratch);
                for (std::size_t piece = task.begin; piece < task.end; ++piece)
                  write(sink, piece, thread, visit);
              });
}

Transfer::Transfer(const WorkerContext& context, std::int64_t chunk, const Placed& to,
                   const Placed& from, const Box& part)
    : context_(context), label_{Stage::exchange, from.device, chunk}, buffer_(from.block) {
  const Route route = context.run.routes.between(from.device, to.device);
  const DeviceContext& sender = context.run.device_contexts[from.device];
  context.run.recorder.add_exchange(from.device, to.device, route,
                                    size_of(part.shape, buffer_.dtype));
  if (route == Route::host) {
    label_ = {Stage::exchange, to.device, chunk, true};
    start_tasks(part, nullptr, [this, to, from](const IoTask& task, IoThread& thread) {
      relay(to, from, task.begin, thread);
    });
  } else if (sender.info().staged) {
    copies_ = {enqueue(Stage::exchange, *sender.download, to.block, buffer_, part)};
  } else {
    // The I/O threads are the CPU's copy engines.
    start_tasks(part, nullptr, [this, to, &sender](const IoTask& task, IoThread& /*thread*/) {
      copies_[task.begin] = enqueue(Stage::exchange, *sender.download, to.block, buffer_, task.box);
    });
  }
}

Transfer::~Transfer() {
  io_.wait();
  for (const EventPtr& copy : copies_) {
    if (copy) copy->wait();
  }
}

void Transfer::finish() {
  io_.wait();
  for (const EventPtr& copy : copies_) {
    if (copy) context_.run.recorder.add_span(label_, context_.sharers, copy->result());
  }
  copies_.clear();
}

template <class Run>
void Transfer::start_tasks(const Box& box, const Endpoint* endpoint, Run run) {
  const Layout layout = endpoint ? endpoint->layout : Layout{};
  std::int64_t piece_bytes = context_.run.pool.staging().buffer_bytes;
  // Linux zeroes a new page just before it is filled, and a core's cache holds only one huge page.
  if (label_.stage == Stage::download && !layout.decoded_whole)
    piece_bytes = std::min(piece_bytes, huge_page_bytes);
  pieces_ = cut_into_pieces(box, layout, piece_bytes / size_of(buffer_.dtype));
  tasks_ = tasks_for(pieces_, endpoint);
  copies_.resize(pieces_.size());
  io_.start(tasks_.size(), endpoint,
            [this, run](std::size_t task, IoThread& thread) { run(tasks_[task], thread); });
}

void Transfer::load(const Source& source, std::size_t piece, IoThread& thread,
                    EndpointBuffers::Visit& visit) {
  const Box& box = pieces_[piece];
  StagingBuffer* staging_buffer = in_reach(box) ? nullptr : &thread.next_buffer();
  const Block host{staging_buffer ? staging_buffer->data : buffer_.address_of(box.origin),
                   buffer_.dtype, box};
  HEADRACE_ASSERT(buffer_.box.contains(box) &&
                  host.bytes() <= context_.run.pool.staging().buffer_bytes);
  io_.call(Stage::read, source.name(), box, thread, [&] { visit.read(source, host); });
  if (!staging_buffer) return;
  // The reader enqueues its own copy: staging buffers come free too often to wake another thread
  // for each.
  copies_[piece] = staging_buffer->upload =
      enqueue(Stage::upload, context_.upload_for(thread), buffer_, host, box);
}

void Transfer::write(Sink& sink, std::size_t piece, IoThread& thread,
                     EndpointBuffers::Visit& visit) {
  const Box& box = pieces_[piece];
  StagingBuffer* staging_buffer = in_reach(box) ? nullptr : &thread.next_buffer();
  const Block host{staging_buffer ? staging_buffer->data : buffer_.address_of(box.origin),
                   buffer_.dtype, box};
  if (staging_buffer) {
    context_.finish(Stage::download, label_.chunk,
                    *enqueue(Stage::download, context_.download(), host, buffer_, box));
  }
  io_.call(Stage::write, sink.name(), box, thread, [&] { visit.write(sink, host); });
}

void Transfer::relay(const Placed& to, const Placed& from, std::size_t piece, IoThread& thread) {
  const DeviceContexts& device_contexts = context_.run.device_contexts;
  const Box& box = pieces_[piece];
  StagingBuffer& staging_buffer = thread.next_buffer();
  const Block host{staging_buffer.data, buffer_.dtype, box};
  context_.run.recorder.add_span(
      {Stage::exchange, from.device, label_.chunk}, context_.sharers,
      enqueue(Stage::exchange, *device_contexts[from.device].download, host, from.block, box)
          ->result());
  copies_[piece] = staging_buffer.upload =
      enqueue(Stage::exchange, *device_contexts[to.device].upload, to.block, host, box);
}

bool Transfer::in_reach(const Box& box) const {
  return !context_.device_context.info().staged &&
         Runs::between(buffer_.box.shape, box.shape, box.shape, buffer_.dtype).counts.rank() == 0;
}

}  // namespace headrace::detail
