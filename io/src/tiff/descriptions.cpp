#include "descriptions.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/error.hpp>

#include "imaging.hpp"

namespace headrace::tiff {
namespace {

/// Returns which of time, depth and channels each axis before a page's is, or nothing if there are
/// two of a kind.
std::optional<std::string> letters_of_pages(const Metadata& metadata) {
  const int leading = metadata.rank() - (has_colours(metadata.axes) ? 3 : 2);
  if (leading < 0 || leading > 3) return std::nullopt;
  std::string letters = leading == 1 ? "z" : std::string("tzc").substr(0, leading);
  for (int axis = 0; axis < leading; ++axis) {
    if (metadata.axes[axis].name.empty()) continue;
    letters[axis] = std::string_view("tcz")[static_cast<int>(io::role_of(metadata.axes[axis]))];
  }
  const auto is_repeated = [&](char letter) { return std::ranges::count(letters, letter) > 1; };
  if (std::ranges::any_of(letters, is_repeated)) return std::nullopt;
  return letters;
}

std::string in_upper_case(std::string letters) {
  for (char& letter : letters) letter = static_cast<char>(letter - 'a' + 'A');
  return letters;
}

std::string_view ome_type_of(DType dtype) {
  static const std::map<DType, std::string_view> names{
      {DType::int8, "int8"},         {DType::int16, "int16"},
      {DType::int32, "int32"},       {DType::uint8, "uint8"},
      {DType::uint16, "uint16"},     {DType::uint32, "uint32"},
      {DType::float32, "float"},     {DType::float64, "double"},
      {DType::complex64, "complex"}, {DType::complex128, "double-complex"}};
  const auto name = names.find(dtype == DType::boolean ? DType::uint8 : dtype);
  if (name != names.end()) return name->second;
  throw UsageError(fmt::format("OME-TIFF has no {}; convert it with --dtype", to_string(dtype)));
}

}  // namespace

bool has_colours(const std::vector<Axis>& axes) {
  return axes.size() >= 3 && axes.back().name == "s" &&
         (axes.back().length == 3 || axes.back().length == 4);
}

double spacing_in(const Axis& axis, const char* unit) {
  return axis.spacing.contains(unit) ? axis.spacing.at(unit) : 0;
}

std::optional<std::string> imagej_description(const Metadata& metadata, DType dtype) {
  const std::optional<std::string> letters = letters_of_pages(metadata);
  const auto place_in_order = [](char letter) { return std::string_view("tzc").find(letter); };
  const bool has_type = dtype == DType::uint8 || dtype == DType::uint16 || dtype == DType::int16 ||
                        dtype == DType::float32;
  const bool has_sizes = std::ranges::any_of(
      metadata.axes, [](const Axis& axis) { return spacing_in(axis, "um") > 0; });
  if (!letters || !std::ranges::is_sorted(*letters, {}, place_in_order) || !has_type ||
      has_colours(metadata.axes) || std::ranges::count(metadata.shape(), 1) > 0 ||
      (!has_sizes && (letters->empty() || letters == "z")))
    return std::nullopt;

  std::string text = has_sizes ? "unit=micron\n" : "";
  std::int64_t pages = 1;
  for (int number = 0; const char letter : *letters) {
    const Axis& axis = metadata.axes[number++];
    pages *= axis.length;
    if (letter == 'c') text += fmt::format("channels={}\n", axis.length);
    if (letter == 'z') text += fmt::format("slices={}\n", axis.length);
    if (letter == 't') text += fmt::format("frames={}\n", axis.length);
    if (letter == 'z' && spacing_in(axis, "um") > 0)
      text += fmt::format("spacing={}\n", spacing_in(axis, "um"));
    if (letter == 't' && spacing_in(axis, "s") > 0)
      text += fmt::format("finterval={}\n", spacing_in(axis, "s"));
  }
  return fmt::format("ImageJ=1.11a\nimages={}\nhyperstack=true\nmode=grayscale\n{}", pages, text);
}

std::string ome_description(const Metadata& metadata, DType dtype) {
  const std::optional<std::string> letters = letters_of_pages(metadata);
  if (!letters) {
    throw UsageError(
        "OME-TIFF has planes, after at most one axis each of time, depth and channels; end the "
        "name "
        "in .tif alone");
  }
  // OME-XML names the axis that changes fastest first, and always has all five.
  std::string order = in_upper_case(*letters + "yx");
  std::map<char, Axis> axes;
  for (int number = 0; const char letter : order) axes[letter] = metadata.axes[number++];
  std::ranges::reverse(order);
  for (const char letter : std::string_view("ZCT")) {
    if (axes.try_emplace(letter, Axis{1}).second) order += letter;
  }

  const std::int64_t samples = has_colours(metadata.axes) ? metadata.axes.back().length : 1;
  std::string sizes;
  for (const auto& [letter, axis] : axes) {
    sizes += fmt::format(R"( Size{}="{}")", letter, axis.length * (letter == 'C' ? samples : 1));
    if (letter >= 'X' && spacing_in(axis, "um") > 0)
      sizes += fmt::format(R"( PhysicalSize{}="{}")", letter, spacing_in(axis, "um"));
    if (letter == 'T' && spacing_in(axis, "s") > 0)
      sizes += fmt::format(R"( TimeIncrement="{}")", spacing_in(axis, "s"));
  }
  // Channels need no elements of their own unless they have several samples.
  std::string channels;
  for (std::int64_t number = 0; samples > 1 && number < axes['C'].length; ++number)
    channels +=
        fmt::format(R"(<Channel ID="Channel:0:{}" SamplesPerPixel="{}"/>)", number, samples);
  return fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>)"
      R"(<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">)"
      R"(<Pixels ID="Pixels:0" DimensionOrder="{}" Type="{}" Interleaved="{}"{}>{})"
      R"(<TiffData IFD="0" PlaneCount="{}"/></Pixels></Image></OME>)",
      order, ome_type_of(dtype), samples > 1, sizes, channels,
      axes['Z'].length * axes['C'].length * axes['T'].length);
}

std::string tifffile_description(const Metadata& metadata) {
  std::string letters;
  for (const std::string& name : metadata.axis_names()) {
    if (name.size() == 1 && std::string_view("tzcyxs").find(name) != std::string_view::npos)
      letters += name;
  }
  const bool has_names = !letters.empty() && std::ssize(letters) == metadata.rank();
  return fmt::format(R"({{"shape": [{}]{}}})", fmt::join(metadata.shape(), ", "),
                     has_names ? fmt::format(R"(, "axes": "{}")", in_upper_case(letters)) : "");
}

}  // namespace headrace::tiff
