#pragma once

// Checks that a source or a sink keeps the rules in <headrace/source.hpp> and <headrace/sink.hpp>.
// Headrace's own formats all pass them, and they serve in the tests of yours too. Each throws an
// Error that names the first rule that is broken.

#include <functional>
#include <memory>
#include <optional>

#include <headrace/host_array.hpp>
#include <headrace/sink.hpp>
#include <headrace/source.hpp>

namespace headrace {

/// Reads a source in seeded random pieces, on several threads unless its layout is serial, and with
/// no more scratch than it asks for.
/// @param expected has all of its values.
void check_source(const Source& source, const HostArray& expected);

/// Writes values to new sinks in seeded random pieces. One is abandoned and must leave nothing, and
/// one must show nothing before it commits.
/// @param read_back returns what the destination holds, or nothing if it holds no array.
void check_sink(const std::function<std::shared_ptr<Sink>()>& make_sink, const HostArray& values,
                const std::function<std::optional<HostArray>()>& read_back);

}  // namespace headrace
