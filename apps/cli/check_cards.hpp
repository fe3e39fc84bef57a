#pragma once

#include <filesystem>

#include "request.hpp"

namespace headrace::cli {

struct CardCheck {
  Shape shape{512, 512, 512};
  std::filesystem::path plot{"scaling.svg"};
};

/// Examines the machine, runs the same jobs on each card, on each pair and on all together, and
/// measures how one of them scales.
/// @throws DeviceError, once all results are printed, if one differs from that of the first card.
void check_cards(const Request& request, const CardCheck& check);

}  // namespace headrace::cli
