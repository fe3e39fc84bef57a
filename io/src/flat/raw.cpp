#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "flat_source.hpp"

namespace headrace {
namespace {

Shape shape_for(RawFormat format, std::int64_t bytes) {
  if (format.offset < 0 || format.gap < 0 || format.offset > bytes || format.gap > bytes)
    throw IoError(fmt::format(
        "its {} bytes cannot hold such headers; check --raw-offset and --raw-gap", bytes));
  const std::string past_headers = format.offset + format.gap > 0 ? " besides its headers" : "";
  bytes -= format.offset;
  Shape& shape = format.shape;
  if (shape.rank() > 0 && shape[0] == RawFormat::any_count) {
    shape[0] = 1;
    const std::int64_t frame = size_of(shape, format.dtype) + format.gap;
    if (frame == 0 || bytes % frame != 0) {
      throw IoError(fmt::format(
          "its {} bytes are no whole number of frames of {} bytes; check --raw", bytes, frame));
    }
    shape[0] = bytes / frame;
  }
  bytes -= size_of({shape.rank() > 0 ? shape[0] : 1, format.gap}, DType::uint8);
  if (size_of(shape, format.dtype) == bytes) return shape;
  throw IoError(fmt::format("it has {} bytes{}, but {} {} takes {}; check --raw", bytes,
                            past_headers, to_string(shape), to_string(format.dtype),
                            size_of(shape, format.dtype)));
}

/// Steps convert to real numbers alone, and so `parse_dtype` knows no others.
DType parse_element_type(std::string_view text) {
  const std::string name = toolkit::lower_case(toolkit::trim(text));
  for (const DType dtype : {DType::complex64, DType::complex128}) {
    if (name == to_string(dtype) || name == detail::short_name(dtype)) return dtype;
  }
  return parse_dtype(text);
}

}  // namespace

RawFormat parse_raw_format(std::string_view text) {
  const auto malformed = [&] {
    return UsageError(
        fmt::format("'{}' is not a type and a shape, such as uint16:512,2048,2048", text));
  };
  const std::vector<std::string_view> fields = toolkit::split(text, ':');
  if (fields.size() != 2) throw malformed();
  const bool has_order = fields[0].starts_with('<') || fields[0].starts_with('>');
  RawFormat format{
      parse_element_type(fields[0].substr(has_order ? 1 : 0)), {}, fields[0].starts_with('>')};
  for (const std::string_view field : toolkit::fields_of_tuple(fields[1])) {
    const bool any = field == "?" && format.shape.rank() == 0;
    const std::int64_t extent = toolkit::to_integer(field).value_or(-1);
    if (extent < 0 && !any) throw malformed();
    format.shape.push_back(any ? RawFormat::any_count : extent);
  }
  return format;
}

std::shared_ptr<Source> raw_source(const std::filesystem::path& file, const RawFormat& format,
                                   std::string_view slices) {
  return flat::open_raw(file, format, slices);
}

io::StoredSourcePtr flat::open_raw(const std::filesystem::path& file, const RawFormat& format,
                                   std::string_view slices) {
  detail::Descriptor opened = detail::open_regular_file(file);
  try {
    RawFormat known = format;
    known.shape = shape_for(format, opened.status().st_size);
    return flat_source(file, std::move(opened), known, false, slices);
  } catch (Error& error) {
    error.locate(file);
    throw;
  }
}

}  // namespace headrace
