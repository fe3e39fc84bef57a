#include "kept_states.hpp"

#include <thread>

#include <headrace/error.hpp>

namespace headrace {

KeptState::KeptState(std::int64_t bytes) : states_(std::make_shared<detail::KeptStates>(bytes)) {
  if (bytes < 0)
    throw UsageError("a kept state takes 0 bytes or more, not " + std::to_string(bytes));
}

namespace detail {

KeptStates::~KeptStates() {
  for (auto& entry : entries_) {
    try {
      // Binding is for good, and this thread may be the user's.
      std::thread([&entry] {
        try {
          entry.first->bind();
        } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a lost GPU holds nothing.
        }
        entry.second.state.clear();
      }).join();
    } catch (const std::exception&) {
      entry.second.state.clear();
    }
  }
}

std::int64_t KeptStates::bytes_due(const Resources& resources, int device) {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(resources.devices[device]) ? 0 : bytes_;
}

void KeptStates::use(const Resources& resources, int device,
                     const std::function<void(StepState&)>& body) {
  std::unique_lock finding(mutex_);
  Entry& entry = entries_[resources.devices[device]];
  if (entry.charge.use_count() == 0)
    entry.charge = resources.device_memories[device]->set_aside(bytes_);
  finding.unlock();
  const std::scoped_lock lock(entry.mutex);
  body(entry.state);
}

}  // namespace detail
}  // namespace headrace
