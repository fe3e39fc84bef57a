#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <headrace/options.hpp>
#include <headrace/report.hpp>

#include "device_context.hpp"

namespace headrace::detail {

/// The best way from one device to another, and whether a better one had to be given up.
struct Path {
  Route route;
  bool corrupts = false;  ///< Whether peer copies succeed, but deliver wrong bytes.
};

/// Enables peer access where there is any, and sends a test pattern through it. It may change the
/// thread's GPU.
/// @param room what may be allocated on each device meanwhile.
Path find_path(const DeviceContext& from, const DeviceContext& to, std::int64_t room);

/// The way that exchanges take, for each direction between a runtime's devices.
class Routes {
 public:
  explicit Routes(Exchange mode) : mode_(mode) {}

  /// Finds all paths, the first time that it is called.
  /// @throws DeviceError if peer copies are demanded, and two GPUs have none.
  void survey(const DeviceContexts& device_contexts, std::int64_t room);

  /// It may be called only after a survey.
  [[nodiscard]] Route between(int from, int to) const { return routes_[from][to]; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  [[nodiscard]] Route choose(const DeviceContext& from, const DeviceContext& to, std::int64_t room);

  Exchange mode_;
  std::vector<std::vector<Route>> routes_;
  std::vector<std::string> warnings_;
};

}  // namespace headrace::detail
