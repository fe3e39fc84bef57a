#pragma once

#include <cstddef>
#include <deque>
#include <span>

#include "ghost_exchange.hpp"
#include "planning/schedule/pass_graph.hpp"
#include "storage/buffer_cache.hpp"
#include "storage/staging.hpp"

namespace headrace::detail {

/// The host memory of a source or a sink, for the length of a pass.
class EndpointBuffers {
 public:
  /// One I/O thread's work on a box: one piece, or all those that lie in one storage chunk. It
  /// sees to it that storage chunks which are decoded whole are asked for, and handed over, whole.
  class Visit {
   public:
    Visit(EndpointBuffers& endpoint_buffers, const Box& box, std::span<std::byte> thread_scratch);

    [[nodiscard]] std::span<std::byte> scratch() const { return scratch_; }

    void read(const Source& source, const Block& piece);
    void write(Sink& sink, const ConstBlock& piece);

   private:
    /// A storage chunk, decoded. It lasts until another is asked for.
    ConstBlock decoded(const Source& source, const Box& storage_chunk);

    EndpointBuffers& owner_;
    Box box_;
    BufferCache::Lease own_scratch_;
    std::span<std::byte> scratch_;
    BufferCache::Lease buffer_;
    std::int64_t key_ = 0;       ///< It numbers the storage chunk that was read into the buffer.
    std::int64_t gathered_ = 0;  ///< The elements that were written into it.
  };

  /// The end must outlive it.
  EndpointBuffers(const Endpoint& endpoint, const Staging& staging);

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  /// Has the source, which is a store that ranks share, be read through a ghost exchange.
  void borrow(std::unique_ptr<const GhostExchange> ghosts) { ghosts_ = std::move(ghosts); }

 private:
  const Endpoint& endpoint_;
  std::int64_t own_scratch_bytes_;
  BufferCache scratch_;
  BufferCache storage_chunks_;
  std::unique_ptr<const GhostExchange> ghosts_;
};

struct PassBuffers {
  PassBuffers(const PassGraph& graph, const Staging& staging);

  std::deque<EndpointBuffers> sources;  ///< Each vertex has one.
  std::deque<EndpointBuffers> sinks;    ///< Each output has one.
};

}  // namespace headrace::detail
