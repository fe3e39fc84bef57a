#include <algorithm>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

#include "backends.hpp"
#include "check.hpp"
#include "gpu_stream.hpp"
#include "on_gpu.hpp"
#include "partition.hpp"
#include "probe.hpp"

namespace headrace::detail {
namespace {

DeviceInfo describe(int ordinal) {
  cudaDeviceProp gpu{};
  // A card that does not answer is refused when it is opened, so that `all` can leave it out.
  const bool answers = succeeded(cudaGetDeviceProperties(&gpu, ordinal));
  const std::string name = fmt::format("gpu {} ({})", ordinal, answers ? gpu.name : "unknown");
  const std::string bus = fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.0",
                                      gpu.pciDomainID, gpu.pciBusID, gpu.pciDeviceID);
  return {.name = name,
          .card = name,
          .gpu = true,
          .staged = true,
          .copy_engines = gpu.asyncEngineCount,
          .multiprocessors = gpu.multiProcessorCount,
          .zero_copy = gpu.canUseHostPointerForRegisteredMem != 0,
          .bus = bus,
          .cores = cores_near(bus),
          .ordinal = ordinal};
}

/// It is 0 if the card does not answer.
int attribute_of(int ordinal, cudaDeviceAttr attribute) {
  int value = 0;
  return succeeded(cudaDeviceGetAttribute(&value, attribute, ordinal)) ? value : 0;
}

/// What it says about a card that opening it has failed with this status.
std::string condition_of(int ordinal, cudaError_t status) {
  switch (status) {
    case cudaErrorDevicesUnavailable:
    case cudaErrorDeviceAlreadyInUse: return "is busy";
    case cudaErrorMemoryAllocation: return "is full";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
      return fmt::format("has the architecture sm_{}{}, which this build lacks",
                         attribute_of(ordinal, cudaDevAttrComputeCapabilityMajor),
                         attribute_of(ordinal, cudaDevAttrComputeCapabilityMinor));
    default: return "cannot be opened";
  }
}

class GpuDevice final : public Device {
 public:
  /// @param partition is null for the whole card.
  GpuDevice(int ordinal, DeviceInfo info, std::shared_ptr<Partition> partition, int share)
      : ordinal_(ordinal),
        info_(std::move(info)),
        partition_(std::move(partition)),
        share_(share) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  void bind() const override { check(cudaSetDevice(ordinal_), "open " + info_.name); }

  void require_usable() const override {
    const cudaError_t status = call_on_gpu(ordinal_, load_probe_kernel);
    if (status == cudaSuccess) return;
    if (peer_copy_is_stuck()) throw_stuck_peer_copy();
    throw DeviceError(
        fmt::format("{} {}: {}", info_.card, condition_of(ordinal_, status), reason_for(status)));
  }

  /// A tenth stays free for the code and stacks of kernels that are not loaded yet.
  [[nodiscard]] std::int64_t available_memory() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(call_on_gpu(ordinal_, [&] { return cudaMemGetInfo(&free, &total); }),
          "query the memory of " + info_.card);
    return static_cast<std::int64_t>(free - free / 10);
  }

  Allocation allocate(std::int64_t bytes) override {
    bind();
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), "allocate " + format_bytes(bytes));
    return {static_cast<std::byte*>(data), [ordinal = ordinal_](std::byte* block) {
              call_on_gpu(ordinal, [&] { return cudaFree(block); });
            }};
  }

  /// Copies stay out of a share's green context, since they need none of its multiprocessors.
  std::unique_ptr<Stream> make_stream(StreamUse use) override {
    bind();
    const bool confined = partition_ && use != StreamUse::copies;
    // Copies launch only short kernels, and the driver is slow to answer this question.
    const bool has_watchdog =
        use == StreamUse::kernels && attribute_of(ordinal_, cudaDevAttrKernelExecTimeout) != 0;
    return adopt_gpu_stream(ordinal_, confined ? partition_->create_stream(share_) : create(use),
                            events_, has_watchdog);
  }

  Pinning pin(const void* data, std::int64_t bytes) override {
    bind();
    return detail::pin(data, bytes);
  }

  bool enable_peer(const Device& peer) override {
    const auto* other = dynamic_cast<const GpuDevice*>(&peer);
    if (other == nullptr) return false;
    bind();
    // It fails for a pair without peer access, and past a card's limit of eight peers.
    const cudaError_t status = cudaDeviceEnablePeerAccess(other->ordinal_, 0);
    return succeeded(status) || status == cudaErrorPeerAccessAlreadyEnabled;
  }

  void disable_peer(const Device& peer) override {
    bind();
    succeeded(cudaDeviceDisablePeerAccess(dynamic_cast<const GpuDevice&>(peer).ordinal_));
  }

 private:
  static cudaStream_t create(StreamUse use) {
    int lowest = 0;
    int highest = 0;
    cudaStream_t stream = nullptr;
    check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "create a stream");
    // A lower number is a higher priority.
    const int priority = std::max(lowest - static_cast<int>(use), highest);
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
          "create a stream");
    return stream;
  }

  int ordinal_;
  DeviceInfo info_;
  std::shared_ptr<Partition> partition_;
  int share_;
  std::shared_ptr<EventPool> events_ = std::make_shared<EventPool>(ordinal_);
};

}  // namespace

Devices open_gpu(int ordinal, int shares, bool implicit) {
  const auto partition = shares > 1 ? std::make_shared<Partition>(ordinal, shares) : nullptr;
  DeviceInfo info = describe(ordinal);
  info.implicit = implicit;
  info.multiprocessors /= shares;
  Devices devices;
  for (int share = 0; share < shares; ++share) {
    if (partition) info.name = fmt::format("share {} of {} of {}", share + 1, shares, info.card);
    devices.push_back(std::make_shared<GpuDevice>(ordinal, info, partition, share));
  }
  return devices;
}

}  // namespace headrace::detail
