#include "port.hpp"

#include <headrace/detail/grid.hpp>

#include "planning/allowance.hpp"

namespace headrace::detail {

Port::Port(const End& end, const Staging& staging)
    : end_(end),
      own_scratch_bytes_(own_scratch_bytes(end, staging)),
      scratch_(end.threads, own_scratch_bytes_),
      storage_chunks_(end.buffers, end.buffer_bytes()) {}

Port::Visit::Visit(Port& port, const Box& box, std::span<std::byte> thread_scratch)
    : port_(port),
      box_(box),
      own_scratch_(port.own_scratch_bytes_ > 0 ? port.scratch_.borrow() : nullptr),
      scratch_(own_scratch_ ? own_scratch_->bytes : thread_scratch) {}

bool Port::Visit::delegate(const Delegator& source, const Block& buffer, const Uplink& uplink) {
  // The rest of a storage chunk that is cut waits, decoded, for the box that needs it.
  const End& end = port_.end_;
  if (end.layout.decoded_whole && end.covering(box_) != box_) return false;
  return source.delegate(buffer, box_, uplink, scratch_);
}

void Port::Visit::read(const Source& source, const Block& piece) {
  if (port_.loan_) return port_.loan_->read(piece, scratch_);
  const End& end = port_.end_;
  const Box cover = end.layout.decoded_whole ? end.covering(piece.box) : piece.box;
  if (cover == piece.box) return source.read(piece, scratch_);
  const Grid storage_chunks(cover, end.layout.storage_chunk, end.layout.offset);
  for (std::int64_t i = 0; i < storage_chunks.size(); ++i) {
    const ConstBlock whole = decoded(source, storage_chunks[i]);
    copy_box(piece, whole, intersection(piece.box, whole.box));
  }
}

ConstBlock Port::Visit::decoded(const Source& source, const Box& storage_chunk) {
  const std::int64_t key = Box::whole(source.shape()).offset_of(storage_chunk.origin);
  if (!buffer_ || key != key_) {
    // A thread may hold only one.
    buffer_.reset();
    buffer_ = port_.storage_chunks_.find(key, !box_.contains(storage_chunk), [&](std::byte* data) {
      source.read({data, source.dtype(), storage_chunk}, scratch_);
    });
    key_ = key;
  }
  return {buffer_->bytes.data(), source.dtype(), storage_chunk};
}

void Port::Visit::write(Sink& sink, const ConstBlock& piece) {
  if (piece.box == box_) return sink.write(piece, scratch_);
  if (!buffer_) buffer_ = port_.storage_chunks_.borrow();
  const Block whole{buffer_->bytes.data(), piece.dtype, box_};
  copy_box(whole, piece, piece.box);
  gathered_ += piece.box.size();
  if (gathered_ == box_.size()) sink.write(whole, scratch_);
}

Ports::Ports(const Graph& graph, const Staging& staging) {
  for (const Graph::Vertex& vertex : graph.vertices) sources.emplace_back(vertex.end, staging);
  for (const Graph::Output& output : graph.outputs) sinks.emplace_back(output.end, staging);
}

}  // namespace headrace::detail
