#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include <headrace/headrace.hpp>

#include "support/temporary_folder.hpp"

namespace headrace::test {

/// One of each way through the engine and the files.
struct JobKind {
  std::string name;
  std::function<AnyArray(Runtime&, const AnyArray&)> steps;
  RuntimeOptions runtime{.device_memory = 48 * KiB};
  SinkOptions output{};
  SinkOptions input{};
  std::string destination = "out.h5";
  std::string source = "in.h5";
  Shape shape{12, 32, 32};
  bool resumes = false;
  int stride = 1;  ///< A sweep takes one in so many operations, where thousands are alike.
};

inline std::ostream& operator<<(std::ostream& out, const JobKind& kind) { return out << kind.name; }

std::vector<JobKind> job_kinds();

/// A job's files: its input, and a destination that holds something else already.
class JobSite {
 public:
  explicit JobSite(JobKind kind);

  /// With its threads, its host budget and its scratch folder.
  [[nodiscard]] RuntimeOptions runtime_options() const;

  /// Writes the result, and computes its statistics too.
  Stats run(Runtime& runtime, RunOptions options = {}) const;

  [[nodiscard]] std::vector<double> result();
  [[nodiscard]] bool destination_is_as_it_was() const;

  /// All in the folder but the destination and a journal.
  [[nodiscard]] std::vector<std::string> other_files() const;
  [[nodiscard]] bool has_journal() const { return std::filesystem::exists(folder_ / "journal"); }

  /// Puts the destination back as it was, and removes its shards.
  void reset() const;

 private:
  [[nodiscard]] bool is_of_destination(const std::string& name) const;

  JobKind kind_;
  TemporaryFolder folder_;
  TemporaryFolder inputs_;
  TemporaryFolder original_;  ///< It has a copy of the folder as it was.
  std::filesystem::path destination_ = folder_ / kind_.destination;
  Runtime cpu_{{.devices = "cpu", .threads = 1}};
};

}  // namespace headrace::test
