#include "merge_tree.hpp"

#include <algorithm>

#include "node.hpp"

namespace headrace::detail {

MergeTree::MergeTree(Reducer reducer, std::function<void(const Partial&)> deliver)
    : Sink("the result of " + reducer.partials->name),
      reducer_(std::move(reducer)),
      deliver_(std::move(deliver)) {}

void MergeTree::begin(const Delivery& delivery) {
  arrived_.assign(delivery.shape[0], false);
  arriving_.clear();
  waiting_.clear();
  total_ = reducer_.identity;
  cluster_ = delivery.cluster;
  if (delivery.folder.empty()) return;
  spool_ = std::make_unique<Spool>(delivery);
  spool_->replay(delivery.shape[0], delivery.shape[1],
                 [&](std::int64_t chunk, std::span<const std::byte> row) {
                   if (row.size() != reducer_.identity.size())
                     throw JournalError("its spool is of another reduction");
                   climb(chunk, {row.begin(), row.end()});
                 });
}

void MergeTree::write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t chunk = piece.box.origin[0];
  if (arrived_[chunk]) return;
  Row& row = arriving_[chunk];
  row.bytes.resize(reducer_.identity.size());
  std::copy_n(piece.data, piece.bytes(), row.bytes.begin() + piece.box.origin[1]);
  row.filled += piece.bytes();
  if (row.filled < std::ssize(row.bytes)) return;
  if (spool_) spool_->append(chunk, row.bytes);
  climb(chunk, std::move(arriving_.extract(chunk).mapped().bytes));
}

void MergeTree::finish() {
  spool_.reset();
  if (std::ranges::find(arrived_, false) != arrived_.end())
    throw JournalError("its spool lacks chunks that were done");
  if (const auto earlier = std::exchange(earlier_, std::nullopt))
    total_ = reducer_.merge(*earlier, total_);
  const Cluster cluster = std::exchange(cluster_, {});
  if (cluster.size() == 1) return;
  const std::string own(reinterpret_cast<const char*>(total_.data()), total_.size());
  total_ = reducer_.identity;
  for (const std::string& total : cluster.gather(own)) {
    const auto bytes = std::as_bytes(std::span(total));
    total_ = reducer_.merge(total_, {bytes.begin(), bytes.end()});
  }
}

void MergeTree::climb(std::int64_t chunk, Partial partial) {
  arrived_[chunk] = true;
  const std::int64_t chunks = std::ssize(arrived_);
  for (int level = 0; std::int64_t{1} << level < chunks; ++level) {
    const std::int64_t place = chunk >> level;
    if ((place ^ 1) << level >= chunks) continue;
    const auto sibling = waiting_.extract({level, place ^ 1});
    if (!sibling) {
      waiting_[{level, place}] = std::move(partial);
      return;
    }
    partial = place % 2 == 0 ? reducer_.merge(partial, sibling.mapped())
                             : reducer_.merge(sibling.mapped(), partial);
  }
  total_ = std::move(partial);
}

}  // namespace headrace::detail
