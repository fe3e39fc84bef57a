#include "origin.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/align.hpp>
#include <headrace/memory.hpp>
#include <headrace/open.hpp>

namespace headrace::cli {

namespace {

AnyArray unpacked(const Request& request, const AnyArray& stored, const std::string& name,
                  const Packing& packing) {
  request.stored_as[name] = {stored.dtype(), packing};
  return unpack(stored, with_invalid(packing, stored.dtype(), request.invalid));
}

Packing packing_of(const Request& request, const Source& source) {
  return request.no_decode ? Packing{} : source.packing();
}

bool differs_from_attributes(const Source& source) try {
  const Packing packing = source.packing();
  return !packing.parts.empty() ||
         !packing.has_numbers_of(source.metadata().packing(source.dtype()));
} catch (const IoError&) {
  // A packing that cannot be applied is an error only where it is needed.
  return false;
}

/// No step of the command takes a struct, and a file would hold its bytes as an integer.
void require_no_records(const Source& source) {
  const Metadata metadata = source.metadata();
  const Attributes::Value* members = metadata.attributes.find("members");
  if (!is_struct(source.dtype()) || !members) return;
  std::vector<std::string> names(members->array.size());
  for (std::int64_t i = 0; std::string& name : names) name = members->array.text(i++);
  throw IoError(fmt::format("{}: its type is compound; add a slash and one of its members: {}",
                            source.name(), fmt::join(names, ", ")));
}

AnyArray stored_array(const Request& request, const std::string& location,
                      const std::shared_ptr<const Source>& source) {
  require_no_records(*source);
  if (!request.shared_members) {
    std::vector<std::string> named = request.companion_locations;
    if (request.locations.size() == 1 && !request.raw && !request.stack)
      named.push_back(request.locations[0]);
    request.shared_members = open_shared_members(named);
  }
  const auto shared = request.shared_members->find(location);
  return shared == request.shared_members->end() ? AnyArray(source) : shared->second;
}

const std::shared_ptr<const Source>& companion_at(const Request& request,
                                                  const std::string& location) {
  std::shared_ptr<const Source>& source = request.companions[location];
  if (!source) source = open_series({location}, {.destination = request.destination});
  return source;
}

}  // namespace

std::shared_ptr<const Source> open_locations(const Request& request) {
  // A further word may be a destination without its -o, or a value without its option.
  for (const std::string& location : std::span(request.locations).subspan(1)) {
    const std::string file = location.substr(0, location.find("::"));
    if (std::error_code unseen;
        std::filesystem::exists(file, unseen) || file.find_first_of("*?[~") != std::string::npos)
      continue;
    throw UsageError(fmt::format(
        "'{}' is neither an option nor a file of the series; a destination follows -o", location));
  }
  return open_series(request.locations, {request.raw, request.stack, request.destination});
}

bool keeps_stored_values(const Request& request) {
  return request.source_name && !request.is_packed_in_parts && !request.computes &&
         !request.ending && !request.table && !request.dtype && request.invalid.empty() &&
         (request.destination ? holds_attributes(*request.destination)
                              : request.plan || request.study);
}

AnyArray open_origin(const Request& request) {
  const std::shared_ptr<const Source> source = open_locations(request);
  request.source_name = source->name();
  AnyArray stored = stored_array(
      request, request.locations.size() == 1 && !request.stack ? request.locations[0] : "", source);
  if (request.no_decode || keeps_stored_values(request))
    request.is_packed_in_parts = differs_from_attributes(*source);
  // Values that stay as they are stored are not in the units of the series.
  if (request.is_packed_in_parts && request.no_decode)
    stored = stored.with_metadata(stored.metadata().compute(Meaning::changed));
  if (keeps_stored_values(request)) return stored;
  return unpacked(request, stored, source->name(), packing_of(request, *source));
}

AnyArray origin_in(const Request& request, const AnyArray& frames) {
  return unpacked(request, frames, "standard input", {});
}

AnyArray open_companion(const Request& request, const std::string& location) {
  const std::shared_ptr<const Source>& source = companion_at(request, location);
  AnyArray array = stored_array(request, location, source);
  // A mask of bool holds no numbers, and would be true wherever it became NaN.
  if (source->dtype() != DType::boolean)
    array = unpacked(request, array, source->name(), packing_of(request, *source));
  return request.by_position ? by_position(array) : array;
}

AnyArray open_labels(const Request& request, const std::string& location) {
  const std::shared_ptr<const Source>& source = companion_at(request, location);
  return unpack(AnyArray(source), packing_of(request, *source));
}

Runtime side_runtime(const Request& request) {
  RuntimeOptions options = request.runtime;
  options.devices = "cpu";
  options.decode = Decode::automatic;
  options.cluster = {};
  return Runtime(options);
}

HostArray values_of(const Request& request, const std::string& option, const AnyArray& array) {
  constexpr std::int64_t most = 1 << 24;
  if (array.shape().product() > most) {
    throw UsageError(fmt::format("{} has up to {} numbers, but its shape is {}", option, most,
                                 to_string(array.shape())));
  }
  toolkit::require_numbers(option, array);
  HostArray values(array.shape(), array.dtype());
  side_runtime(request).write(array, memory_sink(values.bytes(), array.dtype()));
  return values;
}

void require_invalid_values_held(const Request& request) {
  for (const long double value : request.invalid) {
    const auto holds = [value](const auto& source) {
      return can_be_missing(value, source.second.first, source.second.second);
    };
    if (request.stored_as.empty() || std::ranges::any_of(request.stored_as, holds)) continue;
    std::string types;
    for (const auto& [name, stored] : request.stored_as) {
      types += fmt::format("{}{} is stored as {}", types.empty() ? "" : ", and ", name,
                           to_string(stored.first));
    }
    throw UsageError(fmt::format("--invalid: {}, which cannot hold {}", types, value));
  }
}

}  // namespace headrace::cli
