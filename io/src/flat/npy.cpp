// A signature, a version, the length of a header, and that header, which is a Python dictionary.

#include "npy.hpp"

#include <cstring>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "flat_sink.hpp"
#include "flat_source.hpp"

namespace headrace {
namespace flat {
namespace {

constexpr std::string_view signature = "\x93NUMPY";
constexpr std::int64_t max_header_bytes = 64 * KiB;

std::string start_of(const detail::Descriptor& file, std::int64_t bytes) {
  std::string text(std::min<std::int64_t>(bytes, file.status().st_size), '\0');
  file.read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

[[noreturn]] void throw_malformed() { throw IoError("its .npy header is malformed"); }

/// Returns the text from the start of a key's value up to one of the characters that may end it.
std::string_view value_of(std::string_view header, std::string_view key, std::string_view ends) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw_malformed();
  const std::string_view rest = header.substr(colon + 1);
  return toolkit::trim(rest.substr(0, rest.find_first_of(ends)));
}

std::string kind_of(std::string_view type) {
  if (type.starts_with('[')) return "compound";
  switch (type.size() > 2 ? type[2] : 0) {
    case 'c': return "complex with long doubles";
    case 'S':
    case 'U': return "string";
    case 'O': return "object";
    case 'M':
    case 'm': return "time";
    default: return std::string(type);
  }
}

/// @param type is in quotes: a byte order, a kind and a size.
DType dtype_in(std::string_view type) {
  for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (type.size() >= 5 && type.substr(2, type.size() - 3) == detail::short_name(dtype))
      return dtype;
  }
  throw IoError(fmt::format("its type is {}, and only numbers can be read", kind_of(type)));
}

std::string description_of(DType dtype, const std::vector<Column>& columns = {}) {
  if (columns.empty())
    return fmt::format("'{}{}'", size_of(dtype) == 1 ? '|' : '<', detail::short_name(dtype));
  std::string fields;
  for (const Column& column : columns)
    fields += fmt::format("({:?}, {}), ", column.name, description_of(column.dtype));
  return '[' + fields + ']';
}

struct Contents {
  RawFormat format;
  bool column_major;
};

Contents contents_of(const detail::Descriptor& file) try {
  const std::string start = start_of(file, max_header_bytes);
  if (!start.starts_with(signature)) throw IoError("it is not a .npy file");
  if (start.size() < 12 || start[6] < 1 || start[6] > 3) throw_malformed();
  const std::size_t begin = start[6] == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, &start[8], begin - 8);
  const std::string_view header = std::string_view(start).substr(begin, length);

  const std::string_view type = value_of(header, "descr", ",}");
  Contents contents{{dtype_in(type), {}, type[1] == '>', static_cast<std::int64_t>(begin + length)},
                    value_of(header, "fortran_order", ",}") == "True"};
  for (std::string_view field : toolkit::fields_of_tuple(value_of(header, "shape", ")"))) {
    // Python 2 marked long integers.
    const auto extent = toolkit::to_integer(field.substr(0, field.find('L')));
    if (!extent) throw_malformed();
    contents.format.shape.push_back(*extent);
  }
  const std::int64_t end =
      contents.format.offset + size_of(contents.format.shape, contents.format.dtype);
  if (file.status().st_size < end)
    throw IoError(fmt::format("the file ends before byte {}; it is truncated", end));
  return contents;
} catch (const UsageError& limit) {
  throw IoError(limit.what());
}

}  // namespace

std::int64_t write_npy_header(const detail::Descriptor& file, const Metadata& metadata, DType dtype,
                              bool grown) {
  const Shape shape = metadata.shape();
  std::string header = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}",
                                   description_of(dtype, metadata.columns), fmt::join(shape, ", "),
                                   shape.rank() == 1 ? "," : "");
  // Elements that start on a page share none between the pieces of two threads.
  const std::int64_t offset = grown || size_of(shape, dtype) >= MiB
                                  ? detail::page_bytes
                                  : round_up(std::ssize(header) + 11, 64);
  const std::int64_t length = offset - 10;
  header = fmt::format("{}\x01{}{}{}{:<{}}\n", signature, '\0', static_cast<char>(length % 256),
                       static_cast<char>(length / 256), header, length - 1);
  file.write(0, std::as_bytes(std::span(header)));
  return offset;
}

bool is_npy(std::string_view start) { return start.starts_with(signature); }

DatasetInfo describe_npy(const std::filesystem::path& file) {
  DatasetInfo info;
  info.name = file.filename();
  const std::shared_ptr<Source> source = npy_source(file);
  info.shape.assign(source->shape().begin(), source->shape().end());
  info.type = to_string(source->dtype());
  info.layout = "contiguous";
  info.bytes = info.stored_bytes = size_of(source->shape(), source->dtype());
  info.direct = true;
  return info;
}

io::StoredSourcePtr open_npy(const std::filesystem::path& file, std::string_view slices) {
  detail::Descriptor opened = detail::open_regular_file(file);
  try {
    const auto [format, column_major] = contents_of(opened);
    return flat_source(file, std::move(opened), format, column_major, slices);
  } catch (Error& error) {
    error.locate(file);
    throw;
  }
}

}  // namespace flat

std::shared_ptr<Source> npy_source(const std::filesystem::path& file, std::string_view slices) {
  return flat::open_npy(file, slices);
}

std::shared_ptr<Sink> npy_sink(const std::filesystem::path& file, const SinkOptions& options) {
  return flat::flat_sink(file, options, "npy", flat::write_npy_header);
}

}  // namespace headrace
