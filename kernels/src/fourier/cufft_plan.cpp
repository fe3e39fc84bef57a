#include "cufft_plan.hpp"

#include <string>

#include <cufft.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <headrace/error.hpp>

namespace headrace::kernels {
namespace {

void* open_cufft() {
  const std::string name = fmt::format("libcufft.so.{}", CUFFT_VER_MAJOR);
  if (void* library = dlopen(name.c_str(), RTLD_LAZY)) return library;
  throw DeviceError(fmt::format(
      "a GPU needs cuFFT for this ({}); add its folder to LD_LIBRARY_PATH, or use --devices cpu",
      dlerror()));
}

void* symbol(const char* name) {
  static void* const library = open_cufft();
  if (void* function = dlsym(library, name)) return function;
  throw DeviceError(fmt::format("cuFFT lacks {}", name));
}

#define HEADRACE_CUFFT(function) reinterpret_cast<decltype(&(function))>(symbol(#function))

void check_cufft(cufftResult status, const char* action) {
  if (status == CUFFT_SUCCESS) return;
  throw DeviceError(fmt::format("cuFFT could not {} ({})", action,
                                status == CUFFT_ALLOC_FAILED
                                    ? "out of memory"
                                    : fmt::format("error {}", static_cast<int>(status))));
}

}  // namespace

CufftPlan::CufftPlan(const Settings& settings) : is_double_(settings.real_bytes == 8) {
  constexpr const char* action = "plan a transform";
  check_cufft(HEADRACE_CUFFT(cufftCreate)(&handle_), action);
  try {
    check_cufft(HEADRACE_CUFFT(cufftSetAutoAllocation)(handle_, 0), action);
    long long length = settings.length;
    const long long distance = settings.stride == 1 ? length : 1;
    check_cufft(HEADRACE_CUFFT(cufftMakePlanMany64)(handle_, 1, &length, &length, settings.stride,
                                                    distance, &length, settings.stride, distance,
                                                    is_double_ ? CUFFT_Z2Z : CUFFT_C2C,
                                                    settings.batch, &work_bytes_),
                action);
  } catch (const DeviceError&) {
    HEADRACE_CUFFT(cufftDestroy)(handle_);
    throw;
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library that made the plan has this function.
CufftPlan::~CufftPlan() { HEADRACE_CUFFT(cufftDestroy)(handle_); }

void CufftPlan::enqueue(CudaStream stream, void* lines, void* work) const {
  constexpr const char* action = "start a transform";
  check_cufft(HEADRACE_CUFFT(cufftSetStream)(handle_, stream), action);
  if (work) check_cufft(HEADRACE_CUFFT(cufftSetWorkArea)(handle_, work), action);
  auto* const narrow = static_cast<cufftComplex*>(lines);
  auto* const wide = static_cast<cufftDoubleComplex*>(lines);
  check_cufft(is_double_ ? HEADRACE_CUFFT(cufftExecZ2Z)(handle_, wide, wide, CUFFT_FORWARD)
                         : HEADRACE_CUFFT(cufftExecC2C)(handle_, narrow, narrow, CUFFT_FORWARD),
              action);
}

}  // namespace headrace::kernels
