#pragma once

#include "planning/schedule/schedule.hpp"

namespace headrace::detail {

/// What chunks move, in bytes and in separate runs of bytes.
struct Traffic {
  double read = 0;
  double read_encoded = 0;  ///< The part of `read` that crosses the link before it is decoded.
  double coding = 0;        ///< The cost of decoding and encoding, wherever they are done.
  double read_runs = 0;
  double written = 0;
  double write_runs = 0;
  double memory_runs = 0;
  double written_to_memory = 0;      ///< Part of `written`.
  double written_in_short_runs = 0;  ///< So is this.
  double merged = 0;                 ///< Partial results, which one thread at a time adds up.
  double on_device = 0;
  double stepped = 0;  ///< What the launches of temporal blocks add to that.

  /// Adds a chunk that follows `previous`, if any, on its device.
  void add(const PassGraph& graph, const Schedule& schedule, const Schedule* previous);

  /// The time that it takes, in units of the time to read and upload one byte.
  [[nodiscard]] double cost(bool on_gpu) const;

  /// The part of that which is spent off the device.
  [[nodiscard]] double transfer_cost() const;
};

}  // namespace headrace::detail
