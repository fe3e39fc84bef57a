#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include <headrace/checkup.hpp>
#include <headrace/detail/device.hpp>

namespace headrace::detail {

/// `examine_machine`, for devices that are open already.
Checkup examine_devices(const Devices& devices, const CheckupOptions& options);

/// The part of a checkup that devices share: the cores, the memory, the links to the host, and the
/// disk if a folder is given.
Checkup examine_shared_resources(const Devices& devices,
                                 const std::optional<std::filesystem::path>& folder,
                                 std::int64_t file_bytes);

}  // namespace headrace::detail
