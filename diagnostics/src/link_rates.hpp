#pragma once

#include <cstdint>
#include <stop_token>

#include <headrace/checkup.hpp>
#include <headrace/detail/device.hpp>

namespace headrace::detail {

enum class Links : std::uint8_t { to_host, to_host_and_peers };

/// Sets a checkup's GPUs and joint upload, and its peerings if asked. It changes the thread's GPU.
/// @param cards are staged, and no two are the same hardware.
void measure_links(const Devices& cards, Links links, const std::stop_token& stop,
                   Checkup& checkup);

}  // namespace headrace::detail
