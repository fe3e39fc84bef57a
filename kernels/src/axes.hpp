#pragma once

#include <optional>
#include <string>
#include <vector>

#include <headrace/box.hpp>

namespace headrace::kernels {

/// Returns the axes in their given order, counted from the first, or else all of them.
/// @throws UsageError, naming the step, for an axis that is absent or named twice.
std::vector<int> checked_axes(const std::string& step, const std::optional<std::vector<int>>& axes,
                              int rank);

/// Orders the axes for a chain of steps that each need one of them whole. Those that a read brings
/// whole anyway come first. Of the rest the slowest leads, since short runs cost less to read than
/// to write, and the last pass then writes long ones.
std::vector<int> in_cheapest_order(std::vector<int> axes, const Shape& shape, const Shape& grain);

/// Multiplies the extents from axis `begin` up to `end`.
std::int64_t product_of(const Shape& shape, int begin, int end);

/// Puts other values in the place of those from axis `begin` up to `end`.
Index spliced(const Index& index, int begin, int end, const Index& others);
Box spliced(const Box& box, int begin, int end, const Box& others);

/// Keeps the axes from `begin` up to `end`.
Box only_axes(const Box& box, int begin, int end);

}  // namespace headrace::kernels
