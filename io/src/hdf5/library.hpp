#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <hdf5.h>

#include <headrace/index.hpp>

namespace headrace::hdf5 {

/// Held around every use of libhdf5, which may not be thread-safe. It also keeps the library from
/// printing its error stack, and then restores the program's own setting. It may be nested.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Why the last call failed, from the bottom of the error stack, where the cause is.
std::string last_error();

/// @throws IoError with `last_error`.
[[noreturn]] void throw_error(std::string_view action);

template <class Status>
Status check(Status status, std::string_view action) {
  if (static_cast<std::int64_t>(status) < 0) throw_error(action);
  return status;
}

/// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  /// Takes what a call returned, which is no identifier if it failed.
  explicit Handle(hid_t id) : id_(id) {}
  /// @throws IoError if the call failed.
  Handle(hid_t id, std::string_view action) : id_(check(id, action)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept;
  ~Handle();

  operator hid_t() const { return id_; }
  [[nodiscard]] bool valid() const { return id_ >= 0; }

  /// Closes it now. Closing a file writes to it, so a failure must not pass in silence.
  void close(std::string_view action);

 private:
  hid_t id_ = H5I_INVALID_HID;
};

inline std::vector<hsize_t> dimensions(const Index& index) { return {index.begin(), index.end()}; }

/// Runs one of libhdf5's iterations, which `start(callback, data)` begins, and calls `body` with
/// the callback's arguments. What `body` throws ends the iteration and is thrown again here, since
/// an exception that passed through libhdf5 would leave its objects open and its own lock held.
template <class Start, class Body>
herr_t iterate(const Start& start, const Body& body) {
  std::exception_ptr failure;
  auto guarded = [&](auto... arguments) -> herr_t {
    try {
      body(arguments...);
      return H5_ITER_CONT;
    } catch (...) {
      failure = std::current_exception();
      return H5_ITER_STOP;
    }
  };
  const auto callback = [](auto... arguments) -> herr_t {
    void* data = std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
    return (*static_cast<decltype(guarded)*>(data))(arguments...);
  };
  const herr_t status = start(callback, &guarded);
  if (failure) std::rethrow_exception(failure);
  return status;
}

/// The text that `get(buffer, size)` gives, which returns its length.
template <class Get>
std::string text_from(const Get& get) {
  std::string text(check(get(nullptr, 0), "read a name"), '\0');
  check(get(text.data(), text.size() + 1), "read a name");
  return text;
}

}  // namespace headrace::hdf5
