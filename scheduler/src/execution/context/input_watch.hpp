#pragma once

#include <atomic>
#include <memory>
#include <set>

#include <headrace/detail/device.hpp>

#include "failure.hpp"
#include "graph/traversal.hpp"

namespace headrace::detail {

/// Tells the sources of a job that its run begins, and notices one that changes under it.
class InputWatch {
 public:
  explicit InputWatch(const std::vector<Target>& targets) {
    for (const Node* node : nodes_of(targets)) {
      if (node->source()) sources_.insert(node->source().get());
    }
    for (const Source* source : sources_)
      locate_errors<IoError>([&] { return source->name(); }, [&] { source->begin(); });
  }

  /// @throws IoError
  void verify() const {
    for (const Source* source : sources_)
      locate_errors<IoError>([&] { return source->name(); }, [&] { source->verify(); });
  }

  /// The same, unless that was done just now. Any thread may call it.
  void glance() {
    Clock::time_point due = due_;
    const Clock::time_point now = Clock::now();
    if (now < due || !due_.compare_exchange_strong(due, Clock::time_point::max())) return;
    verify();
    // Thousands of files on a network take their time.
    due_ =
        now + std::max<Clock::duration>(std::chrono::milliseconds(250), 20 * (Clock::now() - now));
  }

 private:
  std::set<const Source*> sources_;
  std::atomic<Clock::time_point> due_{};
};

}  // namespace headrace::detail
