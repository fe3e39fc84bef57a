#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include <headrace/cluster.hpp>
#include <headrace/index.hpp>

namespace headrace {

/// How bytes get from one device's memory to another's.
enum class Exchange : std::uint8_t {
  automatic,  ///< Peer to peer where that passes a test pattern, and otherwise through the host.
  peer,       ///< The same, but two GPUs that would need the host are an error.
  host,       ///< Through pinned host memory, even within one card.
};

/// Where the storage chunks of compressed files are decoded.
enum class Decode : std::uint8_t {
  automatic,  ///< A GPU decodes where that is faster.
  cpu,
  gpu,  ///< A GPU decodes wherever it can. A runtime without one is an error.
};

/// The hardware that a Runtime may use. Budgets are in bytes.
struct RuntimeOptions {
  /// `all` (every GPU, else the CPU), `cpu`, a GPU's number, or several of these with commas.
  /// A name that is repeated makes several devices of one, and `0/4` is four disjoint shares of
  /// GPU 0's multiprocessors. `all` leaves out a card that is busy, full or not compiled for.
  std::string devices{"all"};
  /// The budget of each device. By default it is the device's share of the memory that is free, and
  /// on a GPU it is never more.
  std::optional<std::int64_t> device_memory{};
  /// The budget for all else that a run allocates. By default it is half of what is available to
  /// the process.
  std::optional<std::int64_t> host_memory{};
  /// The part of the host budget that may be pinned. With none, copies are from pageable memory.
  std::optional<std::int64_t> pinned_memory{};
  /// The threads that read and write. By default, one for each core.
  std::optional<int> threads{};
  /// Where arrays that fit neither budget are kept. By default, a temporary folder on a disk.
  std::optional<std::filesystem::path> scratch{};
  Exchange exchange{Exchange::automatic};
  Decode decode{Decode::automatic};

  /// The ranks that share every job, of which each makes a runtime and gives it the same jobs.
  /// Those on one machine deal out its GPUs and cores, and divide its default budgets.
  Cluster cluster{};
};

/// What a device does at once. Less than `both_ways` serves only to measure what overlap is worth.
enum class Overlap : std::uint8_t {
  none,       ///< One chunk at a time.
  one_way,    ///< Kernels beside one copy, as on a card with one copy engine.
  both_ways,  ///< Kernels beside an upload and a download.
};

/// The totals are the most that the run may do, or 0 if an iteration or a feed has no limit.
struct Progress {
  std::int64_t chunks_done;
  std::int64_t chunks;
  /// Each pass or step counts the largest array that it reads or writes.
  std::int64_t bytes_done;
  std::int64_t bytes;
};

/// Lets a job that was stopped, in whatever way, go on from its last checkpoint.
struct Resume {
  /// Holds the journal and the unfinished outputs, so it is on their file system. It is made if it
  /// is absent, and removed once the job is done.
  std::filesystem::path folder;
  /// Stands for your kernels' code, for what they point to, and for arrays in memory. A job needs
  /// one if it has a kernel that holds more than plain values and has no signature of its own.
  std::string signature{};
  /// The time from the end of one checkpoint to the start of the next. Unless it is 0, an iteration
  /// waits longer if it would otherwise spend more than a fifth of its time on them.
  std::chrono::duration<double> interval{1.0};
};

/// The settings of one run.
struct RunOptions {
  /// Overrides the planner. Extents past the array's are cut to it.
  std::optional<Shape> chunk_shape{};
  Overlap overlap{Overlap::both_ways};
  /// Whether the report keeps a timeline.
  bool trace{false};
  /// Called after each chunk or step, from the devices' threads, one call at a time.
  std::function<void(const Progress&)> on_progress{};
  /// Called with each of the report's warnings as it arises, one call at a time.
  std::function<void(const std::string&)> on_warning{};
  /// A request ends the run with `Cancelled`, and its sinks are abandoned.
  std::stop_token stop{};
  std::optional<Resume> resume{};
};

}  // namespace headrace
