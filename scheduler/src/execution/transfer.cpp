#include "transfer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/profiler_range.hpp>
#include <headrace/detail/runs.hpp>

#include "planning/pieces.hpp"

namespace headrace::detail {
namespace {

EventPtr enqueue(Stage stage, Stream& stream, const Block& to, const ConstBlock& from,
                 const Box& part) {
  const ProfilerRange range(to_string(stage).c_str());
  return stream.copy(to, from, part);
}

}  // namespace

Transfer::Transfer(const Link& link, std::int64_t chunk, const Source& source, Port& port,
                   const Block& buffer, const Box& part)
    : link_(link), label_{Stage::upload, link.station.number, chunk}, buffer_(buffer) {
  if (link.station.info().staged) {
    for (const ConstBlock& block : source.pinned(part)) {
      copies_.push_back(enqueue(Stage::upload, *link.station.upload, buffer, block,
                                intersection(part, block.box)));
    }
    if (!copies_.empty()) return;
  }
  const Delegator* delegator =
      delegates(port.end()) ? dynamic_cast<const Delegator*>(&source) : nullptr;
  start_errands(part, &port.end(),
                [=, this, &source, &port](const Errand& errand, IoThread& thread) {
                  Port::Visit visit(port, errand.box, thread.scratch);
                  if (delegator && delegate(*delegator, thread, visit)) return;
                  for (std::size_t piece = errand.begin; piece < errand.end; ++piece)
                    load(source, piece, thread, visit);
                });
}

Transfer::Transfer(const Link& link, std::int64_t chunk, Sink& sink, Port& port,
                   const Block& buffer)
    : link_(link), label_{Stage::download, link.station.number, chunk}, buffer_(buffer) {
  if (link.station.info().staged) {
    for (const Block& block : sink.pinned(buffer.box)) {
      copies_.push_back(enqueue(Stage::download, link.download(), block, buffer,
                                intersection(buffer.box, block.box)));
    }
    if (!copies_.empty()) return;
  }
  start_errands(buffer.box, &port.end(),
                [this, &sink, &port](const Errand& errand, IoThread& thread) {
                  Port::Visit visit(port, errand.box, thread.scratch);
                  for (std::size_t piece = errand.begin; piece < errand.end; ++piece)
                    store(sink, piece, thread, visit);
                });
}

Transfer::Transfer(const Link& link, std::int64_t chunk, const Placed& to, const Placed& from,
                   const Box& part)
    : link_(link), label_{Stage::exchange, from.device, chunk}, buffer_(from.block) {
  const Route route = link.run.routes.between(from.device, to.device);
  const Station& sender = link.run.stations[from.device];
  link.run.recorder.add_exchange(from.device, to.device, route, size_of(part.shape, buffer_.dtype));
  if (route == Route::host) {
    label_ = {Stage::exchange, to.device, chunk, true};
    start_errands(part, nullptr, [this, to, from](const Errand& errand, IoThread& thread) {
      relay(to, from, errand.begin, thread);
    });
  } else if (sender.info().staged) {
    copies_ = {enqueue(Stage::exchange, *sender.download, to.block, buffer_, part)};
  } else {
    // The I/O threads are the CPU's copy engines.
    start_errands(part, nullptr, [this, to, &sender](const Errand& errand, IoThread& /*thread*/) {
      copies_[errand.begin] =
          enqueue(Stage::exchange, *sender.download, to.block, buffer_, errand.box);
    });
  }
}

Transfer::~Transfer() {
  link_.run.pool.wait(batch_);
  for (const EventPtr& copy : copies_) {
    if (copy) copy->wait();
  }
}

void Transfer::finish() {
  link_.run.pool.wait(batch_);
  for (const EventPtr& copy : copies_) {
    if (copy) link_.run.recorder.add_span(label_, link_.sharers, copy->result());
  }
  copies_.clear();
}

template <class Run>
void Transfer::start_errands(const Box& box, const End* end, Run run) {
  IoPool& pool = link_.run.pool;
  const Layout layout = end ? end->layout : Layout{};
  std::int64_t piece_bytes = pool.staging().slot_bytes;
  // Linux zeroes a new page just before it is filled, and a core's cache holds only one huge page.
  if (label_.stage == Stage::download && !layout.decoded_whole)
    piece_bytes = std::min(piece_bytes, huge_page_bytes);
  pieces_ = cut_into_pieces(box, layout, piece_bytes / size_of(buffer_.dtype));
  for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
    const Box& next = pieces_[piece];
    // Other threads would only wait while one decodes the storage chunk.
    if (piece > 0 && end && layout.decoded_whole &&
        end->covering(errands_.back().box).contains(next)) {
      errands_.back() = {hull(errands_.back().box, next), errands_.back().begin, piece + 1};
    } else {
      errands_.push_back({next, piece, piece + 1});
    }
  }
  copies_.resize(pieces_.size());
  batch_.tasks = errands_.size();
  batch_.key = end;
  batch_.threads = end ? end->threads : 0;
  batch_.node = &link_.station.info().cores;
  batch_.gives_way = layout.sharded;
  batch_.run = [this, run](std::size_t errand, IoThread& thread) {
    Failure& failure = link_.run.failure;
    if (failure) return;
    failure.guard([&] { link_.during(label_.chunk, [&] { run(errands_[errand], thread); }); });
  };
  pool.submit(batch_);
}

bool Transfer::delegates(const End& source) const {
  const Decode wish = link_.run.resources.decode;
  return wish != Decode::cpu &&
         source.delegation >= (wish == Decode::gpu ? Delegation::possible : Delegation::faster) &&
         link_.station.info().zero_copy;
}

bool Transfer::delegate(const Delegator& source, IoThread& thread, Port::Visit& visit) {
  if (!link_.run.pool.has_pinned(thread)) return false;
  const ProfilerRange range(to_string(Stage::read).c_str());
  const std::span<std::byte> slots = thread.whole_ring();
  // Waiting for the device is no part of reading.
  auto resumed = Clock::now();
  const auto pause = [&] {
    link_.run.recorder.add_span({Stage::read, thread.number, label_.chunk}, batch_.threads,
                                {resumed, Clock::now()});
  };
  const auto run = [&](std::function<void(const Executor&)> kernels) {
    pause();
    link_.finish(Stage::upload, label_.chunk, *link_.feed(thread).launch(std::move(kernels)));
    resumed = Clock::now();
  };
  if (visit.delegate(source, buffer_, {slots, run})) return true;
  pause();
  return false;
}

void Transfer::load(const Source& source, std::size_t piece, IoThread& thread, Port::Visit& visit) {
  const Box& box = pieces_[piece];
  Slot* slot = in_reach(box) ? nullptr : &thread.next_slot();
  const Block host{slot ? slot->data : buffer_.address_of(box.origin), buffer_.dtype, box};
  on_host(Stage::read, source.name(), box, thread, [&] { visit.read(source, host); });
  if (!slot) return;
  // The reader enqueues its own copy: slots come free too often to wake another thread for each.
  copies_[piece] = slot->upload = enqueue(Stage::upload, link_.feed(thread), buffer_, host, box);
}

void Transfer::store(Sink& sink, std::size_t piece, IoThread& thread, Port::Visit& visit) {
  const Box& box = pieces_[piece];
  Slot* slot = in_reach(box) ? nullptr : &thread.next_slot();
  const Block host{slot ? slot->data : buffer_.address_of(box.origin), buffer_.dtype, box};
  if (slot) {
    link_.finish(Stage::download, label_.chunk,
                 *enqueue(Stage::download, link_.download(), host, buffer_, box));
  }
  on_host(Stage::write, sink.name(), box, thread, [&] { visit.write(sink, host); });
}

void Transfer::relay(const Placed& to, const Placed& from, std::size_t piece, IoThread& thread) {
  const Stations& stations = link_.run.stations;
  const Box& box = pieces_[piece];
  Slot& slot = thread.next_slot();
  const Block host{slot.data, buffer_.dtype, box};
  link_.run.recorder.add_span(
      {Stage::exchange, from.device, label_.chunk}, link_.sharers,
      enqueue(Stage::exchange, *stations[from.device].download, host, from.block, box)->result());
  copies_[piece] = slot.upload =
      enqueue(Stage::exchange, *stations[to.device].upload, to.block, host, box);
}

template <class Body>
void Transfer::on_host(Stage stage, const std::string& owner, const Box& box,
                       const IoThread& thread, const Body& body) const {
  const ProfilerRange range(to_string(stage).c_str());
  const auto begin = Clock::now();
  locate_errors<IoError>(
      [&] { return fmt::format("could not {} {} of {}", to_string(stage), to_string(box), owner); },
      body);
  link_.run.recorder.add_span({stage, thread.number, label_.chunk}, batch_.threads,
                              {begin, Clock::now()});
}

bool Transfer::in_reach(const Box& box) const {
  return !link_.station.info().staged &&
         Runs::between(buffer_.box.shape, box.shape, box.shape, buffer_.dtype).counts.rank() == 0;
}

void finish_all(std::list<Transfer>& transfers) {
  for (Transfer& transfer : transfers) transfer.finish();
  transfers.clear();
}

}  // namespace headrace::detail
