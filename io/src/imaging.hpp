#pragma once

// The attributes in which imaging programs describe axes: Fiji's `element_size_um`, and the
// `axistags` of VIGRA and ilastik.

#include <cstdint>
#include <string_view>

#include <headrace/metadata.hpp>

namespace headrace::io {

/// Moves what they say to the axes, which carry it through the steps. One that does not suit the
/// array stays an attribute.
void read_imaging_attributes(Metadata& metadata);

/// Sets them from what the axes carry.
void write_imaging_attributes(Metadata& metadata);

/// Sets the distance between an axis's neighbours, in "um" for any unit of length and in "s" for
/// any of time. It does nothing for another unit, or unless the distance is positive.
void set_spacing(Axis& axis, double distance, std::string_view unit);

/// They are in the order in which OME-Zarr wants them.
enum class AxisRole : std::uint8_t { time, channel, space };

/// Tells by the axis's name. One that has none is of space.
AxisRole role_of(const Axis& axis);

}  // namespace headrace::io
