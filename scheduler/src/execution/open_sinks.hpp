#pragma once

#include <deque>
#include <functional>

#include "execution/context/failure.hpp"
#include "planning/pass_plan.hpp"

namespace headrace::detail {

/// The sinks that have begun. Those that are not committed by its end are abandoned.
class OpenSinks {
 public:
  explicit OpenSinks(std::stop_token stop, Cluster cluster = {})
      : stop_(std::move(stop)), cluster_(std::move(cluster)) {}
  OpenSinks(const OpenSinks&) = delete;
  OpenSinks& operator=(const OpenSinks&) = delete;
  ~OpenSinks() {
    for (const auto& sink : sinks_) sink->abandon();
  }

  /// Says that the results are those of a feed that has ended.
  void mark_irreplaceable() { irreplaceable_ = true; }

  /// @param amend is given each delivery first.
  void begin(const PassPlan& pass, const std::function<void(Delivery&)>& amend = {}) {
    for (const PassGraph::Output& output : pass.graph.outputs) {
      Delivery delivery{pass.stored_shape(output), output.target.node->dtype, stop_};
      delivery.storage_chunk = output.endpoint.layout.storage_chunk;
      delivery.irreplaceable = irreplaceable_;
      if (!pass.graph.shares.empty())
        std::tie(delivery.cluster, delivery.shares) = std::pair(cluster_, pass.graph.shares);
      if (amend) amend(delivery);
      Sink& sink = *sinks_.emplace_back(output.target.sink);
      in(sink, [&] { sink.begin(delivery); });
    }
  }

  /// Returns the sinks' checkpoints, in the order in which they began.
  [[nodiscard]] std::vector<std::string> checkpoint(const std::stop_token& stop) const {
    std::vector<std::string> checkpoints;
    for (const auto& sink : sinks_)
      in(*sink, [&] { checkpoints.push_back(sink->checkpoint(stop)); });
    return checkpoints;
  }

  void finish() const {
    for (const auto& sink : sinks_) in(*sink, [&] { sink->finish(); });
    throw_if_stopped(stop_);
  }

  void commit() {
    for (; !sinks_.empty(); sinks_.pop_front())
      in(*sinks_.front(), [&] { sinks_.front()->commit(); });
  }

 private:
  template <class Body>
  static void in(const Sink& sink, const Body& body) {
    locate_errors<IoError>([&] { return sink.name(); }, body);
  }

  std::stop_token stop_;
  Cluster cluster_;
  bool irreplaceable_ = false;
  std::deque<std::shared_ptr<Sink>> sinks_;
};

}  // namespace headrace::detail
