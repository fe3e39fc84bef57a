#pragma once

#include <cstddef>
#include <cstdint>

#include <headrace/portable.hpp>

namespace headrace::kernels {

/// Forward transforms of a batch of complex lines, in place. It belongs to the GPU that is current
/// when it is made. The first one loads cuFFT, so that a program starts without that.
class CufftPlan {
 public:
  struct Settings {
    std::int64_t length;
    std::int64_t batch;
    std::int64_t real_bytes;
    /// From one element of a line to the next. It is 1 if the lines follow each other, or `batch`.
    std::int64_t stride;
  };

  /// @throws DeviceError
  explicit CufftPlan(const Settings& settings);
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan();

  [[nodiscard]] std::int64_t work_bytes() const { return static_cast<std::int64_t>(work_bytes_); }

  /// @throws DeviceError
  void enqueue(CudaStream stream, void* lines, void* work) const;

 private:
  int handle_ = 0;
  bool is_double_;
  std::size_t work_bytes_ = 0;
};

}  // namespace headrace::kernels
