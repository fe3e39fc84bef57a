#pragma once

#include <exception>
#include <stop_token>
#include <string>

#include <headrace/detail/locate_errors.hpp>

namespace headrace::detail {

/// The first exception of a run, on any thread. All others look here, and stop.
class Failure {
 public:
  explicit operator bool() const { return stop_.stop_requested(); }
  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }

  void raise(std::exception_ptr error) {
    if (stop_.request_stop()) error_ = std::move(error);
  }

  template <class Body>
  void guard(const Body& body) noexcept {
    try {
      body();
    } catch (...) {
      raise(std::current_exception());
    }
  }

  /// It may be called only once no other thread can raise an error.
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::stop_source stop_;
  std::exception_ptr error_;
};

}  // namespace headrace::detail
