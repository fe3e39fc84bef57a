#pragma once

#include <optional>
#include <string>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/error.hpp>

#include "library.hpp"

namespace headrace::hdf5 {

/// A driver through which libhdf5 uses a file that is open already, and need have no name.
///
/// libhdf5 crashes at exit if it once failed to close a file, so it is told that every write went
/// well. The first failure waits here, and nothing is written after it.
class Conduit {
 public:
  /// The Lock is held for all uses of it. It outlives what is opened through it.
  explicit Conduit(detail::DescriptorView file);
  Conduit(const Conduit&) = delete;
  Conduit& operator=(const Conduit&) = delete;

  /// Properties with which any name opens the file.
  [[nodiscard]] Handle access();

  /// @throws IoError, the first that there has been.
  void require_no_failure() const {
    if (failure_) throw IoError(*failure_);
  }

 private:
  struct Driver;

  detail::DescriptorView file_;
  Handle driver_;
  std::optional<std::string> failure_;  ///< Not the exception, to which each thread adds its place.
};

}  // namespace headrace::hdf5
