#include "table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/tables.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace {
namespace tables {
namespace {

std::vector<Variable> coordinates_along_rows(const Metadata& metadata) {
  std::vector<Variable> columns;
  for (const Variable::Role role : {Variable::Role::coordinate, Variable::Role::auxiliary}) {
    for (const Variable& each : metadata.variables) {
      if (each.role == role && each.dimensions.size() == 1 && each.dimension_along(0))
        columns.push_back(centres_of(each));
    }
  }
  return columns;
}

Row cells_of(const Variable& variable) {
  Row cells;
  for (std::string& text : spelled(variable, Box::whole(variable.shape())))
    cells.push_back({std::move(text), !variable.dtype});
  return cells;
}

Row value_headings(const Metadata& metadata) {
  Row names;
  for (const Column& column : metadata.columns) names.push_back({column.name, true});
  if (!names.empty()) return names;
  if (metadata.rank() < 2) return {{metadata.name.empty() ? "value" : metadata.name, true}};
  if (const Variable* coordinate = metadata.coordinate(1)) return cells_of(centres_of(*coordinate));
  Row indices;
  for (std::int64_t i = 0; i < metadata.axes[1].length; ++i) indices.push_back({std::to_string(i)});
  return indices;
}

std::string in_columns(const HostArray& values, std::int64_t first, const Metadata& metadata) {
  std::vector<Row> rows;
  for_each_row(values, first, metadata, [&](const Row& row) { rows.push_back(row); });
  std::vector<std::size_t> widths(rows[0].size());
  // A header of indices alone would pass for a row of values.
  if (coordinates_along_rows(metadata).empty() && metadata.coordinate(1) == nullptr &&
      metadata.columns.empty())
    rows.erase(rows.begin());
  for (Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      row[i].text = toolkit::printable(row[i].text);
      widths[i] = std::max(widths[i], row[i].text.size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      text += fmt::format("{}{:>{}}", i == 0 ? "" : "  ", row[i].text, widths[i]);
    text += '\n';
  }
  return text;
}

std::string in_planes(const HostArray& values, std::int64_t first, const Metadata& metadata,
                      const std::string& heading) {
  if (metadata.rank() <= 2)
    return (heading.empty() ? "" : heading + '\n') + in_columns(values, first, metadata);
  const Axis& axis = metadata.axes[0];
  const Variable* coordinate = metadata.coordinate(0);
  const Row labels = coordinate ? cells_of(centres_of(*coordinate)) : Row();
  const std::int64_t stride = row_major_strides(metadata.shape())[0];
  const std::string name = axis.name.empty()
                               ? fmt::format("axis {}", values.shape().rank() - metadata.rank())
                               : axis.name;
  std::string text;
  for (std::int64_t i = 0; i < axis.length; ++i) {
    const std::string label = toolkit::printable(
        fmt::format("{} = {}", name, coordinate ? labels[i].text : std::to_string(i)));
    text += (i == 0 ? "" : "\n") +
            in_planes(values, first + i * stride, Metadata(metadata).pick(0, i),
                      heading.empty() ? label : fmt::format("{}, {}", heading, label));
  }
  return text;
}

}  // namespace

void for_each_row(const HostArray& values, std::int64_t first, const Metadata& metadata,
                  const std::function<void(const Row&)>& take) {
  Row header;
  std::vector<Row> columns;
  for (const Variable& coordinate : coordinates_along_rows(metadata)) {
    header.push_back({coordinate.name, true});
    columns.push_back(cells_of(coordinate));
  }
  const Row headings = value_headings(metadata);
  header.insert(header.end(), headings.begin(), headings.end());
  take(header);

  std::vector<HostArray> members;
  members.reserve(metadata.columns.size());
  for (const Column& column : metadata.columns) members.push_back(values_in(values, column));

  const std::int64_t count = metadata.rank() == 0 ? 1 : metadata.axes[0].length;
  Row row;
  for (std::int64_t i = 0; i < count; ++i) {
    row.clear();
    for (const Row& column : columns) row.push_back(column[i]);
    for (std::size_t j = 0; j < headings.size(); ++j)
      row.push_back({members.empty() ? values.spelled(first++) : members[j].spelled(i)});
    take(row);
  }
}

}  // namespace tables

HostArray values_in(const HostArray& table, const Column& column) {
  HostArray values(table.shape(), column.dtype);
  const std::int64_t pitch = size_of(table.dtype().value_or(DType{}));
  const std::int64_t width = size_of(column.dtype);
  for (std::int64_t i = 0; i < table.size(); ++i)
    std::copy_n(&table.bytes()[i * pitch + column.offset], width, &values.bytes()[i * width]);
  return values;
}

std::string to_text(const HostArray& values, const Metadata& metadata) {
  return tables::in_planes(values, 0, metadata, {});
}

}  // namespace headrace
