#include "result_printing.hpp"

#include <algorithm>
#include <iostream>

#include <fmt/format.h>

#include <headrace/tables.hpp>

#include "json_values.hpp"

namespace headrace::cli {
namespace {

constexpr std::int64_t most_printed = 1000;

Json table_as_json(const HostArray& rows, const Metadata& metadata) {
  Json columns = Json::object();
  for (const Column& column : metadata.columns)
    columns[column.name] = as_json(values_in(rows, column));
  return columns;
}

Json result_as_json(const HostArray& values, const Metadata& metadata) {
  if (!metadata.columns.empty()) return table_as_json(values, metadata);
  Json names = Json::array();
  for (const Axis& axis : metadata.axes)
    names.push_back(axis.name.empty() ? Json() : Json(axis.name));
  Json coordinates = Json::object();
  Json units = Json::object();
  for (const Variable& each : metadata.variables) {
    const bool is_list = each.role == Variable::Role::auxiliary && each.dimensions.size() == 1;
    if (each.role != Variable::Role::coordinate && !is_list) continue;
    coordinates[each.name] = as_json(unpacked(each).read(Box::whole(each.shape())));
    if (const auto text = each.attributes.text("units")) units[each.name] = *text;
  }
  return {{"shape", std::vector(values.shape().begin(), values.shape().end())},
          {"dtype", to_string(values.dtype().value_or(DType{}))},
          {"axes", names},
          {"coordinates", coordinates},
          {"coordinate_units", units},
          {"values", as_json(values)}};
}

template <class Result>
Request::Printer print_result(Job& job, const Request& request, const Result& result) {
  if (!request.printed) request.printed = std::make_shared<Request::Printed>();
  job.write(result, collecting_sink(
                        "standard output", [printed = request.printed](const HostArray& values,
                                                                       const Metadata& metadata) {
                          printed->text = to_text(values, metadata);
                          printed->json = as_text(result_as_json(values, metadata), -1) + '\n';
                        }));
  return [printed = request.printed](bool json) {
    std::cout << (json ? printed->json : printed->text);
  };
}

}  // namespace

Request::Printer print_array(Job& job, const Request& request, const AnyArray& array) {
  if (is_complex(array.dtype())) {
    throw UsageError(
        "the result is complex; save it with -o FILE, or print it with then calc 'abs(x)', "
        "'real(x)' or 'imag(x)'");
  }
  // An empty array still has a row for each element of its other axes.
  std::int64_t count = 1;
  for (const std::int64_t extent : array.shape())
    count =
        std::min(count * std::clamp<std::int64_t>(extent, 1, most_printed + 1), most_printed + 1);
  if (count > most_printed) {
    throw UsageError(
        fmt::format("only results of up to {} elements are printed; say where this one "
                    "goes with -o FILE::DATASET, or end with 'then stats'",
                    most_printed));
  }
  return print_result(job, request, array);
}

Request::Printer print_table(Job& job, const Request& request, const AnyList& table) {
  return print_result(job, request, table.then([](const AnyArray& rows) {
    if (rows.shape()[0] <= most_printed) return rows;
    throw UsageError(fmt::format(
        "the table has {} rows, and only up to {} are printed; say where it goes with -o FILE.csv",
        rows.shape()[0], most_printed));
  }));
}

}  // namespace headrace::cli
