// The runtime's calls for errors, devices and peer access.

#include <cstring>
#include <map>
#include <utility>

#include "machine.hpp"

using namespace headrace::stand_in;

namespace {

#define HEADRACE_NAMED(status, words) \
  {                                   \
    status, { #status, words }        \
  }

/// The names and words are the real runtime's.
std::pair<const char*, const char*> texts_of(cudaError_t status) {
  static const std::map<cudaError_t, std::pair<const char*, const char*>> texts{
      HEADRACE_NAMED(cudaErrorMemoryAllocation, "out of memory"),
      HEADRACE_NAMED(cudaErrorInsufficientDriver,
                     "CUDA driver version is insufficient for CUDA runtime version"),
      HEADRACE_NAMED(cudaErrorDevicesUnavailable,
                     "CUDA-capable device(s) is/are busy or unavailable"),
      HEADRACE_NAMED(cudaErrorNoDevice, "no CUDA-capable device is detected"),
      HEADRACE_NAMED(cudaErrorInvalidDevice, "invalid device ordinal"),
      HEADRACE_NAMED(cudaErrorNoKernelImageForDevice,
                     "no kernel image is available for execution on the device"),
      HEADRACE_NAMED(cudaErrorLaunchTimeout, "the launch timed out and was terminated"),
      HEADRACE_NAMED(cudaErrorSystemDriverMismatch,
                     "system has unsupported display driver / cuda driver combination")};
  const auto found = texts.find(status);
  return found != texts.end() ? found->second : std::pair("cudaErrorUnknown", "unknown error");
}

cudaError_t status_of_driver() {
  const std::string& driver = machine().driver;
  if (driver == "absent" || driver == "old") return cudaErrorInsufficientDriver;
  if (driver == "mismatched") return cudaErrorSystemDriverMismatch;
  return driver == "unloaded" || machine().cards.empty() ? cudaErrorNoDevice : cudaSuccess;
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) { return texts_of(error).first; }
const char* cudaGetErrorString(cudaError_t error) { return texts_of(error).second; }
cudaError_t cudaPeekAtLastError() { return last_error(); }
cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  const auto lock = lock_machine();
  *driverVersion = machine().driver == "old" ? 11040 : CUDART_VERSION;
  if (machine().driver == "absent") *driverVersion = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const auto lock = lock_machine();
  if (status_of_driver() == cudaSuccess) *count = static_cast<int>(machine().cards.size());
  return noted(status_of_driver());
}

cudaError_t cudaSetDevice(int device) {
  const auto lock = lock_machine();
  const cudaError_t status = machine().open(device);
  if (status == cudaSuccess) selected_card() = device;
  return noted(status);
}

cudaError_t cudaGetDevice(int* device) {
  *device = selected_card().value_or(0);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  *prop = {};
  std::strcpy(prop->name, "stand-in");
  // No real bus has this domain.
  prop->pciDomainID = 0xfffe;
  prop->pciBusID = device;
  prop->asyncEngineCount = 2;
  prop->multiProcessorCount = 100;
  prop->canUseHostPointerForRegisteredMem = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  const auto lock = lock_machine();
  const Card& card = machine().cards.at(device);
  switch (attr) {
    case cudaDevAttrKernelExecTimeout: *value = card.display ? 1 : 0; break;
    case cudaDevAttrComputeCapabilityMajor: *value = card.pascal ? 6 : 9; break;
    case cudaDevAttrComputeCapabilityMinor: *value = card.pascal ? 1 : 0; break;
    default: return noted(cudaErrorNotSupported);
  }
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned /*flags*/) {
  const auto lock = lock_machine();
  require(peerDevice != current_card(), "a GPU is not its own peer");
  PeerRoute& route = machine().cards[current_card()].routes[peerDevice];
  if (route.fault == "absent") return noted(cudaErrorPeerAccessUnsupported);
  return noted(std::exchange(route.enabled, true) ? cudaErrorPeerAccessAlreadyEnabled
                                                  : cudaSuccess);
}

cudaError_t cudaDeviceDisablePeerAccess(int peerDevice) {
  const auto lock = lock_machine();
  PeerRoute& route = machine().cards[current_card()].routes[peerDevice];
  return noted(std::exchange(route.enabled, false) ? cudaSuccess : cudaErrorPeerAccessNotEnabled);
}
