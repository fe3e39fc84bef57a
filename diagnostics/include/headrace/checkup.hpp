#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <headrace/options.hpp>
#include <headrace/report.hpp>

namespace headrace {

struct CheckupOptions {
  /// They are named as for a runtime. Each card among them is measured once.
  std::string devices{"all"};
  /// Where a file of up to `file_bytes` is written and read. It has no name, and is gone
  /// afterwards.
  std::filesystem::path folder{"."};
  std::int64_t file_bytes{std::int64_t{1} << 30};
  /// A request ends the checkup with `Cancelled`.
  std::stop_token stop{};
  /// With `host`, no peer copy is tried, and the checkup has no peerings.
  Exchange exchange{Exchange::automatic};
};

/// What a machine can do. Rates are in bytes a second.
struct Checkup {
  /// A PCIe link.
  struct Link {
    int generation;
    int width;

    friend bool operator==(const Link&, const Link&) = default;
  };

  struct Gpu {
    std::string name;
    /// Under load, and the best that the card and its slot allow. Unknown in most virtual machines.
    std::optional<Link> link{};
    std::optional<Link> card_link{};
    std::optional<Link> slot_link{};
    int copy_engines = 0;
    double pageable = 0;  ///< An upload.
    /// These need pinned memory, and are 0 if the system refuses it.
    double upload = 0;
    double download = 0;
    double zero_copy = 0;  ///< A kernel that reads the host's memory, where one can.
    double two_way = 0;    ///< The rate in each direction while both are in use.
    /// How fast it is given an array that is stored with shuffle and gzip, if it decodes that
    /// itself and if all of the host's cores do.
    double gzip = 0;
    double gzip_on_host = 0;
    int ordinal = 0;  ///< Its number in a list of devices.
  };

  /// Copies from one GPU to another, or within one. Both are given by their places in `gpus`.
  struct Peering {
    int from;
    int to;
    Route route;
    bool corrupts;  ///< Whether peer copies failed the test pattern, and so are not used.
    double rate;
  };

  struct Folder {
    std::filesystem::path path;
    std::int64_t free_bytes = 0;
    double cached_write = 0;
    double cached_read = 0;
    double disk_write = 0;
    double disk_read = 0;
    std::string problem{};  ///< Why the rates are 0, if they are.
  };

  int cores = 0;
  std::int64_t available_memory = 0;
  double memory_rate = 0;  ///< What all cores read and write between them in copies.
  std::string why_no_gpu;  ///< It is empty if there is a GPU.
  /// Sentences about a driver, a card or a peer route that could not be used, and so not measured.
  std::vector<std::string> faults;
  std::vector<Gpu> gpus;
  std::vector<Peering> peerings;
  double all_uploading = 0;  ///< The sum, with all GPUs at once.
  Folder folder;

  /// What `all_uploading` would be if the GPUs did not hinder each other. They upload equal
  /// amounts, so the slowest sets the time.
  [[nodiscard]] double uploading_apart() const;

  /// What is wrong or holds jobs back, in plain words.
  [[nodiscard]] std::vector<std::string> findings() const;
};

/// Measures for a few seconds, during which the machine should be idle.
/// @throws what a Runtime does, IoError if the folder does not exist.
Checkup examine_machine(const CheckupOptions& options = {});

std::ostream& operator<<(std::ostream& out, const Checkup& checkup);
std::string to_json(const Checkup& checkup);

}  // namespace headrace
