#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace headrace {

/// `exchange` is any copy between devices' memories, also out of an array that a device holds
/// itself. `decode` is a device's decoding. Its encoding counts as `compute`, and the host's coding
/// as `read` and `write`.
enum class Stage : std::uint8_t { read, upload, compute, download, write, exchange, decode };

inline constexpr std::array stages{Stage::read,  Stage::upload,   Stage::compute, Stage::download,
                                   Stage::write, Stage::exchange, Stage::decode};

std::string to_string(Stage stage);

/// The way that an exchange took. `local` is within one card, or between CPU devices.
enum class Route : std::uint8_t { local, peer, host };

std::string to_string(Route route);

/// How long something took, and how busy each stage was meanwhile.
struct Timing {
  double seconds = 0;
  /// By stage: the time that its threads or devices worked, divided by their number.
  std::array<double, stages.size()> busy_seconds{};

  /// The shortest time that a device took to decode a chunk. More devices would not shorten that.
  double decode_latency_seconds = 0;

  [[nodiscard]] double busy(Stage stage) const {
    return busy_seconds[static_cast<std::size_t>(stage)];
  }

  /// The busiest stage. Reading and writing share their threads, so they are weighed together.
  [[nodiscard]] Stage bottleneck() const;
};

/// What a run did. Its `seconds` go from planning to the last commit.
struct Report : Timing {
  struct Device {
    std::string name;
    std::int64_t chunks = 0;
    std::int64_t peak_bytes = 0;
  };

  /// What one device sent to another. Both are given by their places in `devices`.
  struct Traffic {
    int from;
    int to;
    Route route;
    std::int64_t bytes;
  };

  /// One operation, timed in seconds from the start of the run.
  struct Span {
    Stage stage;
    int track;           ///< The I/O thread that read or wrote, or else the device.
    std::int64_t chunk;  ///< For an iteration on the devices, it is the step.
    double begin;
    double end;
    bool incoming = false;  ///< Whether it is the second half of an exchange through the host.
  };

  double startup_seconds = 0;  ///< The wait, before `seconds`, for CUDA's contexts and for pinning.
  std::int64_t passes = 0;
  std::int64_t chunks = 0;
  std::int64_t steps = 0;           ///< The steps that all iterations have taken.
  std::int64_t resumed_chunks = 0;  ///< Earlier runs did these, and `chunks` leaves them out.
  std::int64_t resumed_steps = 0;   ///< The same for `steps`.
  std::int64_t bytes_read = 0;      ///< It leaves out what lay in the devices' own memory.
  /// The part of `bytes_read` that a slow device read in vain, since another took its chunks over.
  std::int64_t bytes_taken_over = 0;
  std::int64_t bytes_written = 0;
  std::int64_t exchange_bytes = 0;  ///< Sent from one device to another.
  std::int64_t array_bytes = 0;     ///< Rates are given for this: each result's largest array.
  std::int64_t peak_host_bytes = 0;
  int ranks = 1;  ///< Counts are of all of them, peaks the highest, and times this one's.

  std::int64_t frames = 0;  ///< How many came from a Feed.
  /// A delay lasts from a frame's push until the results that it completes are written.
  double mean_delay_seconds = 0;
  double max_delay_seconds = 0;
  std::vector<Device> devices;
  std::vector<Traffic> exchanges;
  std::vector<Timing> pass_timings;  ///< For each pass of the plan that ran, over all its times.
  std::vector<std::string> warnings;
  std::vector<Span> timeline;  ///< It is empty without `RunOptions::trace`.
};

/// Adds a later run of the same runtime. Times and counts add up, peaks are the higher one, and
/// each warning stands once.
Report& operator+=(Report& report, const Report& later);

inline Report operator+(Report report, const Report& later) { return report += later; }

/// One line, with the rate and the bottleneck.
std::ostream& operator<<(std::ostream& out, const Report& report);

std::string to_json(const Report& report);

/// The timeline in the Trace Event format, which Perfetto opens.
std::string to_trace(const Report& report);

}  // namespace headrace
