#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <sys/stat.h>

namespace headrace::io {

/// How a file stood at one moment, or that there was none.
class Stamp {
 public:
  explicit Stamp(const std::filesystem::path& file);

  /// Differs for another file, and after any change to this one.
  [[nodiscard]] std::string signature() const;

  /// A file that has only lost its name is still whole for those who have it open.
  /// @throws IoError if it has been written to since.
  void verify() const;

 private:
  std::filesystem::path file_;
  std::optional<struct stat> status_;
};

}  // namespace headrace::io
