#pragma once

#include <cstdint>

namespace headrace::test {

/// Makes one operation fail: a system call of Headrace's own, an allocation, or whatever else asks
/// `is_due`. The linker sends those calls here.
class Injection {
 public:
  /// Counts operations on all threads while it lives. @param number from 0.
  explicit Injection(std::int64_t number);
  Injection(const Injection&) = delete;
  Injection& operator=(const Injection&) = delete;
  ~Injection();

  /// The kind of operation that failed. Null if its turn has not come.
  [[nodiscard]] static const char* struck();

  [[nodiscard]] static bool is_due(const char* operation);
};

/// How many of Headrace's own mappings exist.
std::int64_t open_mappings();

}  // namespace headrace::test
