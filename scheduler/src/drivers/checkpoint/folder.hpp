#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <headrace/detail/file/descriptor.hpp>

#include "record.hpp"

namespace headrace::detail {

/// The files from which a job goes on: its record, a folder for each sink, and iterations' states.
/// Only one run has them at a time. Failures are thrown as IoError.
class JournalFolder {
 public:
  /// Makes the folder if it is absent.
  /// @throws JournalError if it holds anything else, or another run has it.
  explicit JournalFolder(const std::filesystem::path& path);
  JournalFolder(const JournalFolder&) = delete;
  JournalFolder& operator=(const JournalFolder&) = delete;

  /// Removes the folder, unless it has a record.
  ~JournalFolder();

  [[nodiscard]] std::filesystem::path of_sink(std::size_t sink) const;
  [[nodiscard]] std::filesystem::path of_state(std::size_t iteration, std::int64_t steps,
                                               int field = 0) const;

  /// Lists all that the sinks keep, for a record. Their names then last through a crash.
  [[nodiscard]] std::vector<std::string> sinks_files() const;

  /// Whether all files that a record rests on are there.
  [[nodiscard]] bool bears_out(const Record& record) const;

  [[nodiscard]] std::optional<Record> load() const;

  /// After a crash at any moment, either it or the one before is there.
  void save(const Record& record) const;

  /// Removes all that a record does not rest on.
  void tidy(const Record& record) const;

  void drop_record() const;

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace headrace::detail
