#include "rank_exchange.hpp"

#include <headrace/detail/network.hpp>

namespace headrace::detail {
namespace {

/// Calls `visit(message, store, block)` with the place in a mailbox of each store's part of each
/// message.
template <class Visit>
void for_each_block(const std::vector<Split::Message>& messages,
                    const std::shared_ptr<Store>& mailbox, RankExchange::Stores stores,
                    const Visit& visit) {
  if (messages.empty()) return;
  std::byte* next = mailbox->parts()[0].block.data;
  for (const Split::Message& message : messages) {
    for (const Store* store : stores) {
      const Block block{next, store->dtype(), message.part};
      visit(message, *store, block);
      next += block.bytes();
    }
  }
}

std::span<std::byte> bytes_for(int rank, const std::vector<Split::Message>& messages,
                               const std::shared_ptr<Store>& mailbox, RankExchange::Stores stores) {
  std::span<std::byte> bytes;
  for_each_block(messages, mailbox, stores,
                 [&](const Split::Message& message, const Store& /*store*/, const Block& block) {
                   if (message.rank == rank)
                     bytes = {bytes.empty() ? block.data : bytes.data(),
                              block.data + block.bytes()};
                 });
  return bytes;
}

}  // namespace

RankExchange::RankExchange(const RunContext& run, const IterationState& state)
    : run_(run),
      state_(state),
      outgoing_(state.split().messages(state.iteration().boundary, true)),
      incoming_(state.split().messages(state.iteration().boundary, false)) {}

void RankExchange::download(const WorkerContext& context, std::int64_t step, int slab,
                            Stores stores) const {
  for_each_block(outgoing_, state_.outbox, stores,
                 [&](const Split::Message& message, const Store& store, const Block& host) {
                   if (message.slab != slab) return;
                   Block own = store.parts()[slab].block;
                   own.box.origin[state_.split().axis] += message.shift;
                   context.finish(Stage::exchange, step,
                                  *context.device_context.download->copy(host, own, host.box));
                 });
}

void RankExchange::send_and_receive(Stores stores) const {
  const Cluster& cluster = run_.resources.cluster;
  if (cluster.size() == 1) return;
  // A rank that has failed would never answer, so all meet first. Nothing after that throws.
  cluster.gather();
  for (int distance = 1; distance < cluster.size(); ++distance) {
    const int to = (cluster.rank() + distance) % cluster.size();
    const int from = (cluster.rank() + cluster.size() - distance) % cluster.size();
    const std::span<std::byte> received = bytes_for(from, incoming_, state_.inbox, stores);
    cluster.network()->send_and_receive(to, bytes_for(to, outgoing_, state_.outbox, stores), from,
                                        received);
    run_.recorder.add_exchange(std::ssize(received));
  }
}

void RankExchange::upload(const WorkerContext& context, std::int64_t step, int slab,
                          Stores stores) const {
  for_each_block(incoming_, state_.inbox, stores,
                 [&](const Split::Message& message, const Store& store, const Block& host) {
                   if (message.slab == slab)
                     context.finish(Stage::exchange, step,
                                    *context.device_context.upload->copy(store.parts()[slab].block,
                                                                         host, host.box));
                 });
}

}  // namespace headrace::detail
