#include "ghost_exchange.hpp"

#include <algorithm>
#include <cstring>

#include <headrace/detail/network.hpp>

#include "planning/schedule/pieces.hpp"

namespace headrace::detail {

/// A piece that one rank wants of another. It fits a staging buffer of either.
struct GhostExchange::Request {
  int from;
  int to;
  std::size_t copy;  ///< Among those of the rank that wants it.
  Box box;
};

GhostExchange::GhostExchange(const RunContext& run, const Store& store, const GhostPlan& plan)
    : store_(store), plan_(plan) {
  const Cluster& cluster = run.resources.cluster;
  const std::vector<Box>& shares = store.site().shares;
  const std::int64_t limit =
      least(cluster, run.pool.staging().buffer_bytes) / size_of(store.dtype());
  const Site::Place place = plan.spills ? Site::Place::scratch : Site::Place::host;

  std::vector<Request> requests;
  for (int owner = 0; owner < std::ssize(shares); ++owner) {
    for (const Box& box : plan.boxes) {
      const Box part = intersection(box, shares[owner]);
      if (owner == cluster.rank() || part.empty()) continue;
      const Layout rows{.offset = Index::filled(part.rank(), 0)};
      for (const Box& piece : cut_into_pieces(part, rows, limit))
        requests.push_back({owner, cluster.rank(), copies_.size(), piece});
      copies_.emplace_back("a halo of " + store.name(), store.shape(), store.dtype(),
                           Site{.place = place, .held = part});
      copies_.back().open(run.resources);
    }
  }

  const std::string own(reinterpret_cast<const char*>(requests.data()),
                        requests.size() * sizeof(Request));
  requests.clear();
  for (const std::string& bytes : cluster.gather(own)) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Request))
      std::memcpy(&requests.emplace_back(), &bytes[at], sizeof(Request));
  }

  IoPool::Batch batch{.tasks = 1,
                      .run =
                          [&](std::size_t, IoThread& thread) {
                            run.failure.guard([&] { send_and_receive(run, requests, thread); });
                          },
                      .node = &run.device_contexts[0].info().cores};
  run.pool.submit(batch);
  run.pool.wait(batch);
}

void GhostExchange::send_and_receive(const RunContext& run, const std::vector<Request>& requests,
                                     IoThread& thread) const {
  Network& network = *run.resources.cluster.network();
  const int own = network.rank();
  const std::span<std::byte> staging_buffers = thread.whole_ring();
  const auto next_between = [&](auto after, int from, int to) {
    return std::find_if(after, requests.end(),
                        [=](const Request& each) { return each.from == from && each.to == to; });
  };
  const auto block_for = [&](auto request, std::size_t staging_buffer) {
    return Block{&staging_buffers[staging_buffer * staging_buffers.size() / 2], store_.dtype(),
                 request == requests.end() ? Box::whole({0}) : request->box};
  };

  const Clock::time_point began = Clock::now();
  for (int distance = 1; distance < network.size(); ++distance) {
    const int to = (own + distance) % network.size();
    const int from = (own + network.size() - distance) % network.size();
    auto given = next_between(requests.begin(), own, to);
    auto taken = next_between(requests.begin(), from, own);
    while (given != requests.end() || taken != requests.end()) {
      const Block sent = block_for(given, 0);
      const Block received = block_for(taken, 1);
      if (given != requests.end()) {
        run.failure.guard([&] { store_.read(sent, thread.scratch); });
        given = next_between(given + 1, own, to);
      }
      network.send_and_receive(to, {sent.data, sent.data + sent.bytes()}, from,
                               {received.data, received.data + received.bytes()});
      if (taken != requests.end()) {
        run.failure.guard([&] { copies_[taken->copy].write(received, thread.scratch); });
        run.recorder.add_exchange(received.bytes());
        taken = next_between(taken + 1, from, own);
      }
    }
  }
  run.failure.guard(
      [&] { run.recorder.add_span({Stage::exchange, 0, 0}, 1, {began, Clock::now()}); });
}

void GhostExchange::read(const Block& piece, std::span<std::byte> scratch) const {
  if (std::ranges::none_of(plan_.boxes, [&](const Box& box) { return box.contains(piece.box); }))
    throw KernelError("a step's input_box asks more for a chunk than for a box around that");
  if (store_.bytes() > 0) store_.read(piece, scratch);
  for (const Store& copy : copies_) copy.read(piece, scratch);
}

}  // namespace headrace::detail
