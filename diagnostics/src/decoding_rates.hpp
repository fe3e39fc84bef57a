#pragma once

#include <headrace/checkup.hpp>
#include <headrace/detail/device.hpp>

namespace headrace::detail {

/// Bytes a second with which a card is given an array that is stored with shuffle and gzip.
struct DecodingRates {
  double on_card = 0;
  double on_host = 0;
};

/// Times jobs that read such an array from memory, and do nothing with it.
DecodingRates measure_decoding(const std::shared_ptr<Device>& card, const CheckupOptions& options);

}  // namespace headrace::detail
