#pragma once

#include <headrace/array.hpp>

/// Convolves each row of the last axis with the Ram-Lak kernel, taking zeros beyond its ends.
headrace::Array<float> ramp_filter(const headrace::Array<float>& sinograms);
