#pragma once

#include <string>

#include <headrace/array.hpp>
#include <headrace/host_array.hpp>

namespace headrace::kernels {

/// Makes an array of a few numbers that a step has worked out on the host. It owns them.
AnyArray array_of(std::string name, HostArray values);

}  // namespace headrace::kernels
