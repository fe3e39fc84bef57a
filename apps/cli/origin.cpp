#include "origin.hpp"

#include <cmath>

#include <fmt/format.h>

#include <headrace/location.hpp>
#include <headrace/unpack.hpp>

namespace headrace::cli {

namespace {

AnyArray unpacked(const Request& request, const AnyArray& stored, const std::string& name,
                  Packing packing) {
  for (const long double value : request.invalid) {
    if (!can_be_missing(value, stored.dtype(), packing)) {
      throw UsageError(fmt::format("--invalid: {} is stored as {}, which cannot hold {}", name,
                                   to_string(stored.dtype()), value));
    }
    if (!std::isnan(value)) packing.missing.push_back(value);
  }
  return unpack(stored, packing);
}

}  // namespace

Lineage open_origin(const Request& request, const std::string& location) {
  const std::shared_ptr<const Source> source = open_source(location, request.raw);
  Lineage lineage{AnyArray(source), {source, std::vector<std::optional<int>>()}};
  for (int axis = 0; axis < lineage.array.rank(); ++axis) lineage.heritage.axes->emplace_back(axis);

  lineage.heritage.as_stored = !request.computes && !request.ending && !request.dtype &&
                               request.invalid.empty() &&
                               (!request.destination || holds_attributes(*request.destination));
  if (lineage.heritage.as_stored) return lineage;

  lineage.array = unpacked(request, lineage.array, source->name(),
                           request.no_decode ? Packing{} : source->packing());
  return lineage;
}

Lineage origin_in(const Request& request, const AnyArray& frames) {
  return {unpacked(request, frames, "standard input", {})};
}

AnyArray open_companion(const Request& request, const std::string& location) {
  std::shared_ptr<const Source>& source = request.companions[location];
  if (!source) source = open_source(location);
  return unpack(AnyArray(source), request.no_decode ? Packing{} : source->packing());
}

}  // namespace headrace::cli
