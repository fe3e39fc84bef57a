#pragma once

#include "request.hpp"

namespace headrace::cli {

/// Has a job gather a small array, and returns what then prints it.
/// @throws UsageError, which asks for a destination, if the array is too large to print.
Request::Printer print_array(Job& job, const Request& request, const AnyArray& array);

/// The same for a table, which fails the run if it is too long.
Request::Printer print_table(Job& job, const Request& request, const AnyList& table);

}  // namespace headrace::cli
