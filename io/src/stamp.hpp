#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <sys/stat.h>

namespace headrace::io {

/// How a file stood at one moment, or that there was none.
class Stamp {
 public:
  /// Whether a writer is adding to the file, and leaves the values that it already holds alone.
  enum class Appends : std::uint8_t { no, yes };

  explicit Stamp(const std::filesystem::path& file, Appends appends = Appends::no);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] std::int64_t bytes() const { return status_ ? status_->st_size : 0; }
  [[nodiscard]] bool allows_appends() const { return appends_ == Appends::yes; }

  /// Differs for another file, and after any change to this one unless it allows appends.
  [[nodiscard]] std::string signature() const;

  /// A file that has only lost its name is still whole for those who have it open.
  /// @throws IoError if it has been written to since, or has shrunk if it allows appends.
  void verify() const;

  /// The same for a file that is opened again.
  /// @throws IoError also if its name is gone, or is now another file's.
  void verify_by_name() const;

 private:
  std::filesystem::path file_;
  Appends appends_;
  std::optional<struct stat> status_;
};

using Stamps = std::vector<Stamp>;

}  // namespace headrace::io
