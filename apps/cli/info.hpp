#pragma once

#include "request.hpp"

namespace headrace::cli {

void print_info(const Request& request);

}  // namespace headrace::cli
