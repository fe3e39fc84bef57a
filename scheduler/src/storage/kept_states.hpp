#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include <headrace/detail/step_state.hpp>
#include <headrace/kept_state.hpp>

#include "resources.hpp"

namespace headrace::detail {

/// The states behind a KeptState, one for each device that has used it. Any thread may call it.
class KeptStates {
 public:
  explicit KeptStates(std::int64_t bytes) : bytes_(bytes) {}
  KeptStates(const KeptStates&) = delete;
  KeptStates& operator=(const KeptStates&) = delete;
  ~KeptStates();

  /// Returns what a device has yet to be charged.
  [[nodiscard]] std::int64_t bytes_due(const Resources& resources, int device);

  /// Calls `body` with a device's state, which no other thread uses meanwhile.
  void use(const Resources& resources, int device, const std::function<void(StepState&)>& body);

 private:
  struct Entry {
    Meter::Charge charge;
    std::mutex mutex;
    StepState state;
  };

  std::int64_t bytes_;
  std::mutex mutex_;
  std::map<std::shared_ptr<Device>, Entry> entries_;
};

}  // namespace headrace::detail
