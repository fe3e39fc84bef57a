#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "failure.hpp"
#include "input_watch.hpp"
#include "io_pool.hpp"
#include "recorder.hpp"
#include "routes.hpp"
#include "storage/resources.hpp"

namespace headrace::detail {

/// What all threads of a run share.
struct RunContext {
  /// Calls `body(seat)` for each of the devices, on a thread that is bound to it, and waits. Either
  /// all are called or, if the run has failed, none. What they throw goes to `failure`.
  void on_each(const std::vector<int>& devices, const std::function<void(int seat)>& body) const;

  const Resources& resources;
  Stations& stations;
  const Routes& routes;
  IoPool& pool;
  Recorder& recorder;
  Failure& failure;
  InputWatch& inputs;
  Overlap overlap;
};

/// One device's part in a task.
struct Link {
  [[nodiscard]] Stream& download() const {
    return run.overlap == Overlap::both_ways ? *station.download : *station.upload;
  }

  [[nodiscard]] Stream& feed(const IoThread& thread) const {
    if (run.overlap != Overlap::both_ways) return *station.upload;
    return *station.feeds[thread.number % station.feeds.size()];
  }

  /// Waits for an operation of the device's, and adds it to the report.
  // NOLINTNEXTLINE(modernize-use-nodiscard): few callers need the time that it took.
  Clock::duration finish(Stage stage, std::int64_t number, const Event& event) const {
    const Interval interval = event.result();
    run.recorder.add_span({stage, station.number, number}, sharers, interval);
    return interval.end - interval.begin;
  }

  /// Runs `body`, and says in what it throws which chunk or step and which device it was for.
  template <class Body>
  void during(std::int64_t number, const Body& body) const {
    locate_errors<Error>(
        [&] { return unit + (" " + std::to_string(number)) + " on " + station.info().name; }, body);
  }

  const RunContext& run;
  Station& station;
  int sharers;       ///< The devices that take part.
  const char* unit;  ///< What the task counts: chunks or steps.
};

}  // namespace headrace::detail
