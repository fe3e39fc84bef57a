#include <algorithm>
#include <cmath>

#include <headrace/detail/calendar.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/grid.hpp>
#include <headrace/variable.hpp>

#include "attribute_rules.hpp"
#include "packing.hpp"
#include "variable_steps.hpp"

namespace headrace {
namespace {

template <class Real>
long double scaled_in(long double value, const Packing::Scaling& scaling) {
  // The product is rounded before the offset is added, as it is on the devices.
  const volatile Real product = static_cast<Real>(value) * static_cast<Real>(scaling.scale);
  return product + static_cast<Real>(scaling.offset);
}

long double unpacked_number(long double stored, DType dtype, const Packing& packing) {
  const auto with_sign = [&](long double number) {
    return packing.flips_sign ? detail::with_other_sign(number, dtype) : number;
  };
  const long double value = with_sign(stored);
  if (std::ranges::count(packing.missing, stored) > 0 || value < packing.valid_min ||
      value > packing.valid_max) {
    return NAN;
  }
  if (!packing.scaling) return value;
  return packing.scaling->dtype == DType::float32 ? scaled_in<float>(value, *packing.scaling)
                                                  : scaled_in<double>(value, *packing.scaling);
}

}  // namespace

Variable Variable::coordinate(std::string name, int axis, HostArray values) {
  if (values.shape().rank() != 1)
    throw UsageError("the coordinate " + name + " must be a list, with one axis");
  Variable variable{std::move(name), Role::coordinate, {{values.size(), axis}}};
  return detail::holding(std::move(variable), std::move(values));
}

Shape Variable::shape() const {
  Shape shape;
  for (const Dimension& dimension : dimensions) shape.push_back(dimension.length);
  return shape;
}

std::optional<int> Variable::dimension_along(int axis) const {
  const auto found = std::ranges::find(dimensions, std::optional(axis), &Dimension::axis);
  if (found == dimensions.end()) return std::nullopt;
  return static_cast<int>(found - dimensions.begin());
}

Variable unpacked(const Variable& variable) {
  if (!variable.dtype) return variable;
  const DType stored = *variable.dtype;
  const Packing packing = detail::packing_in(variable.attributes, stored);
  Variable result = variable;
  detail::forget_packing(result.attributes);
  if (packing.empty()) return result;
  result.dtype = packing.scaling ? packing.scaling->dtype : real_for(stored);
  result.read = [read = variable.read, stored, packing, dtype = result.dtype](const Box& box) {
    const HostArray part = read(box);
    HostArray values(box.shape, dtype);
    for (std::int64_t i = 0; i < values.size(); ++i)
      values.set(i, unpacked_number(part.number(i), stored, packing));
    return values;
  };
  return result;
}

bool is_longitude(const Variable& variable) {
  const std::string units = variable.attributes.text("units").value_or("");
  return units.starts_with("degree") && (units.ends_with("east") || units.ends_with('E'));
}

Variable centres_of(const Variable& variable) {
  if (!variable.holds_edges) return variable;
  Variable result = unpacked(variable);
  result.holds_edges = false;
  --result.dimensions[0].length;
  if (result.dtype && result.dtype != DType::float32) result.dtype = DType::float64;
  result.read = [read = result.read, dtype = result.dtype](const Box& box) {
    const HostArray edges = read({box.origin, {box.shape[0] + 1}});
    HostArray centres(box.shape, dtype);
    for (std::int64_t i = 0; i < centres.size(); ++i) {
      // A bin between two strings goes by the first.
      dtype ? centres.set(i, (edges.number(i) + edges.number(i + 1)) / 2)
            : centres.copy(i, edges, i);
    }
    return centres;
  };
  return result;
}

std::vector<std::string> spelled(const Variable& variable, const Box& box) {
  const HostArray values = unpacked(variable).read(box);
  if (const auto times = detail::TimeScale::of(variable); times) {
    if (auto dates = times->spelled(values)) return std::move(*dates);
  }
  std::vector<std::string> texts(values.size());
  for (std::int64_t i = 0; i < values.size(); ++i) texts[i] = values.spelled(i);
  return texts;
}

std::vector<Box> blocks_of(const Shape& shape) {
  if (shape.product() == 0) return {};
  Shape cell = shape;
  std::int64_t room = 1 << 18;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    cell[axis] = std::min(shape[axis], room);
    room = cell[axis] == shape[axis] ? room / cell[axis] : 1;
  }
  const toolkit::Grid grid(Box::whole(shape), cell);
  std::vector<Box> blocks(grid.size());
  for (std::int64_t i = 0; i < grid.size(); ++i) blocks[i] = grid[i];
  return blocks;
}

}  // namespace headrace
