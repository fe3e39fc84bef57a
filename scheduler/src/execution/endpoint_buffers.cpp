#include "endpoint_buffers.hpp"

#include <headrace/toolkit/grid.hpp>

#include "planning/io_budget.hpp"

namespace headrace::detail {

EndpointBuffers::EndpointBuffers(const Endpoint& endpoint, const Staging& staging)
    : endpoint_(endpoint),
      own_scratch_bytes_(own_scratch_bytes(endpoint, staging)),
      scratch_(endpoint.threads, own_scratch_bytes_),
      storage_chunks_(endpoint.buffers, endpoint.buffer_bytes()) {}

EndpointBuffers::Visit::Visit(EndpointBuffers& endpoint_buffers, const Box& box,
                              std::span<std::byte> thread_scratch)
    : owner_(endpoint_buffers),
      box_(box),
      own_scratch_(endpoint_buffers.own_scratch_bytes_ > 0 ? endpoint_buffers.scratch_.borrow()
                                                           : nullptr),
      scratch_(own_scratch_ ? own_scratch_->bytes : thread_scratch) {}

void EndpointBuffers::Visit::read(const Source& source, const Block& piece) {
  if (owner_.ghosts_) return owner_.ghosts_->read(piece, scratch_);
  const Endpoint& endpoint = owner_.endpoint_;
  const Box cover = endpoint.layout.decoded_whole ? endpoint.covering(piece.box) : piece.box;
  if (cover == piece.box) return source.read(piece, scratch_);
  const Grid storage_chunks(cover, endpoint.layout.storage_chunk, endpoint.layout.offset);
  for (std::int64_t i = 0; i < storage_chunks.size(); ++i) {
    const ConstBlock whole = decoded(source, storage_chunks[i]);
    copy_box(piece, whole, intersection(piece.box, whole.box));
  }
}

ConstBlock EndpointBuffers::Visit::decoded(const Source& source, const Box& storage_chunk) {
  const std::int64_t key = Box::whole(source.shape()).offset_of(storage_chunk.origin);
  if (!buffer_ || key != key_) {
    // A thread may hold only one.
    buffer_.reset();
    buffer_ = owner_.storage_chunks_.find(key, !box_.contains(storage_chunk), [&](std::byte* data) {
      source.read({data, source.dtype(), storage_chunk}, scratch_);
    });
    key_ = key;
  }
  return {buffer_->bytes.data(), source.dtype(), storage_chunk};
}

void EndpointBuffers::Visit::write(Sink& sink, const ConstBlock& piece) {
  if (piece.box == box_) return sink.write(piece, scratch_);
  if (!buffer_) buffer_ = owner_.storage_chunks_.borrow();
  const Block whole{buffer_->bytes.data(), piece.dtype, box_};
  copy_box(whole, piece, piece.box);
  gathered_ += piece.box.size();
  if (gathered_ == box_.size()) sink.write(whole, scratch_);
}

PassBuffers::PassBuffers(const PassGraph& graph, const Staging& staging) {
  for (const PassGraph::Vertex& vertex : graph.vertices)
    sources.emplace_back(vertex.endpoint, staging);
  for (const PassGraph::Output& output : graph.outputs)
    sinks.emplace_back(output.endpoint, staging);
}

}  // namespace headrace::detail
