#pragma once

#include <optional>

#include "chunking.hpp"

namespace headrace::detail {

/// Which of a pass's coding is left to the devices, as far as they can do it.
struct Coding {
  bool decodes;
  bool encodes;
};

/// Returns the graph with each endpoint's coding placed and priced. It returns nothing if the
/// devices are to do something for which no endpoint suits.
std::optional<PassGraph> with_coding(PassGraph graph, const Machine& machine, Coding coding);

}  // namespace headrace::detail
