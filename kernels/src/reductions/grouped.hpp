#pragma once

#include <headrace/project.hpp>

#include "grouping.hpp"

namespace headrace::kernels {

/// Any statistic but a median or a percentile, for each group of an array that is not empty. The
/// groups are an axis in the place of the first reduced one.
/// @param inputs are the array, and weights that broadcast to it if it has any.
AnyArray grouped(std::vector<AnyArray> inputs, Statistic statistic, const Grouping& grouping,
                 DType dtype);

}  // namespace headrace::kernels
