#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <tuple>

#include <headrace/detail/device.hpp>
#include <headrace/options.hpp>
#include <headrace/report.hpp>

#include "coverage.hpp"

namespace headrace::detail {

/// Gathers a run's report from all of its threads, and tells the caller how far it has come.
class Recorder {
 public:
  /// What a span was for.
  struct Label {
    Stage stage;
    int track;
    std::int64_t chunk;
    bool incoming = false;
  };

  /// @param report holds the devices' names. @param progress holds the totals.
  Recorder(Report report, const Progress& progress, Clock::time_point start,
           const RunOptions& options)
      : report_(std::move(report)), start_(start), options_(options), progress_(progress) {}

  /// Runs one pass, and counts its time and its spans with the earlier ones of the same `task`.
  void time_pass(const void* task, const std::function<void()>& pass);

  /// What overlaps an earlier span of the same stage and track is left out.
  /// @param sharers how many threads or devices could have done this stage's work side by side.
  void add_span(const Label& label, int sharers, Interval interval);

  void warn(std::string warning);
  void add_bytes(std::int64_t read, std::int64_t written);
  void add_taken_over(std::int64_t read);
  void add_exchange(int from, int to, Route route, std::int64_t bytes);

  /// Counts what another rank has sent.
  void add_exchange(std::int64_t bytes);

  /// @param bytes what it counts for in the progress.
  void add_chunk(int device, double bytes);
  void add_progress(double bytes);

  /// Adds what a nested job has done. Its time is part of this run's, and its passes of no plan.
  void add_nested(Report nested);

  [[nodiscard]] Clock::time_point start() const { return start_; }
  [[nodiscard]] bool traces() const { return options_.trace; }

  Report finish() &&;

 private:
  [[nodiscard]] double seconds_at(Clock::time_point time) const;
  void announce(double bytes);

  std::mutex mutex_;
  Report report_;
  Clock::time_point start_;
  const RunOptions& options_;
  std::map<const void*, std::size_t> timing_of_task_;
  std::map<std::pair<int, int>, Report::Traffic> exchanges_;
  std::map<std::tuple<Stage, int, bool>, Coverage> tracks_;

  std::mutex progress_mutex_;  ///< Apart, so that a slow callback holds up no I/O thread.
  Progress progress_;
  double bytes_done_ = 0;
};

}  // namespace headrace::detail
