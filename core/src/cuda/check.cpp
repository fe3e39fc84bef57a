#include "check.hpp"

#include <fmt/format.h>

#include <headrace/detail/executor.hpp>
#include <headrace/error.hpp>

namespace headrace::detail {

bool succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

void check(cudaError_t status, std::string_view action) {
  if (succeeded(status)) return;
  const bool sticks = status == cudaErrorIllegalAddress || status == cudaErrorLaunchTimeout ||
                      status == cudaErrorAssert ||
                      (status >= cudaErrorHardwareStackError && status <= cudaErrorLaunchFailure);
  throw DeviceError(fmt::format(
      "could not {}: {} ({}){}", action, cudaGetErrorString(status), cudaGetErrorName(status),
      sticks ? "; a kernel has faulted, and this process cannot use the GPU again" : ""));
}

void check_launch(const Executor& executor) {
  if (executor.on_gpu()) check(cudaGetLastError(), "launch a kernel");
}

}  // namespace headrace::detail
