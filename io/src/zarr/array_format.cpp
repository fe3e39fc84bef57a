#include "array_format.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "byte_order.hpp"

namespace headrace::zarr {
namespace {

constexpr std::int64_t max_chunks_in_shard = 1 << 22;
constexpr std::int64_t max_encoded_chunk_bytes = 4 * GiB;

[[noreturn]] void throw_malformed(std::string_view what, const Json& value) {
  throw IoError(fmt::format("its metadata is malformed: its {} is {:.200}", what, value.dump()));
}

[[noreturn]] void throw_unknown(std::string_view kind, const std::string& name) {
  throw IoError(fmt::format("it needs the {} '{:.200}', which Headrace cannot read", kind, name));
}

Shape extents_in(const Json& value, std::string_view what, std::int64_t least,
                 std::optional<int> rank = {}) {
  if (!value.is_array() || (rank && std::ssize(value) != *rank)) throw_malformed(what, value);
  Shape shape;
  for (const Json& extent : value) {
    if (!extent.is_number_integer() || extent.get<std::int64_t>() < least)
      throw_malformed(what, value);
    shape.push_back(extent);
  }
  size_of(shape, DType::uint8);
  return shape;
}

/// Version 3 names a codec or any other extension either alone, or with its configuration.
struct Extension {
  static Extension in(const Json& value) {
    if (value.is_string()) return {value, Json::object()};
    if (!field(value, "name").is_string()) throw_malformed("extension", value);
    return {value["name"], value.value("configuration", Json::object())};
  }

  std::string name;
  Json configuration;
};

void set_type(ArrayFormat& format, const std::string& name) {
  for (int number = 0; number <= static_cast<int>(DType::complex128); ++number) {
    format.dtype = static_cast<DType>(number);
    format.chunks.element_bytes = size_of(format.dtype);
    if (name == to_string(format.dtype) ||
        (format.version == 2 && name == detail::short_name(format.dtype)))
      return;
  }
  throw_unknown("data type", name);
}

void set_text(ArrayFormat& format, ArrayFormat::Text text, std::int64_t bytes) {
  if (bytes < 1 || bytes > 64 * KiB) throw_malformed("length of a string", bytes);
  format.text = text;
  format.chunks.element_bytes = bytes;
}

void set_fill(ArrayFormat& format, const Json& value) {
  HostArray fill(Shape{}, format.dtype);
  const bool is_pair = is_complex(format.dtype) && !value.is_null();
  if (is_pair && (!value.is_array() || value.size() != 2)) throw_malformed("fill_value", value);
  DType part_type = format.dtype;
  if (is_complex(format.dtype))
    part_type = format.dtype == DType::complex64 ? DType::float32 : DType::float64;

  for (std::size_t i = 0; i < (is_pair ? 2U : 1U) && !value.is_null(); ++i) {
    const Json& own = is_pair ? value[i] : value;
    HostArray part(Shape{}, part_type);
    const std::string text = own.is_string() ? own.get<std::string>() : "";
    if (std::uint64_t bits = 0; text.starts_with("0x")) {
      const char* end = text.data() + text.size();
      if (std::from_chars(text.data() + 2, end, bits, 16).ptr != end)
        throw_malformed("fill_value", value);
      std::memcpy(part.bytes().data(), &bits, part.bytes().size());
    } else if (const std::optional<long double> number = number_in(own)) {
      part.set(0, *number);
    } else {
      throw_malformed("fill_value", value);
    }
    std::ranges::copy(part.bytes(), &fill.bytes()[i * part.bytes().size()]);
  }
  if (!value.is_null()) format.fill = fill;
  io::make_native({fill.bytes().data(), format.dtype, {}}, format.big_endian);
  format.chunks.fill.assign(fill.bytes().begin(), fill.bytes().end());
}

/// The parameters are those of HDF5's filter, by which a device knows whether it can take it.
std::vector<unsigned> blosc_parameters(const Json& configuration, std::int64_t element_bytes) {
  constexpr std::array<std::string_view, 6> compressors{"blosclz", "lz4",  "lz4hc",
                                                        "snappy",  "zlib", "zstd"};
  const std::string name = configuration.value("cname", "lz4");
  const auto* compressor = std::ranges::find(compressors, name);
  if (compressor == compressors.end()) throw_unknown("Blosc compressor", name);
  const Json& shuffle = field(configuration, "shuffle");
  const Json& item_bytes = field(configuration, "typesize");
  return {0,
          0,
          item_bytes.is_number_unsigned() ? item_bytes.get<unsigned>()
                                          : static_cast<unsigned>(element_bytes),
          0,
          0,
          shuffle == 0 || shuffle == "noshuffle" ? 0U : 1U,
          static_cast<unsigned>(compressor - compressors.begin())};
}

void add_filter(ArrayFormat& format, const std::string& name, const Json& configuration) {
  constexpr std::size_t max_filters = 16;
  const std::string bare = name.substr(name.starts_with("numcodecs.") ? name.find('.') + 1 : 0);
  const auto add = [&](const codecs::Codec& codec, std::vector<unsigned> parameters = {}) {
    if (format.chunks.filters.size() == max_filters)
      throw IoError(fmt::format("it has more codecs than the limit of {}", max_filters));
    format.chunks.filters.push_back({codec.id, bare, std::move(parameters)});
  };
  if (bare == "vlen-utf8" && format.text == ArrayFormat::Text::varying) return;
  if (bare == "gzip") return add(codecs::gzip);
  if (bare == "zlib") return add(codecs::deflate);
  if (bare == "zstd") return add(codecs::zstd);
  if (bare == "lz4") return add(codecs::sized_lz4);
  if (bare == "blosc")
    return add(codecs::blosc, blosc_parameters(configuration, format.chunks.element_bytes));
  if (bare == "shuffle") return add(codecs::shuffle, {configuration.value("elementsize", 4U)});
  if (bare == "fletcher32") return add(codecs::fletcher32);
  if (bare == "crc32c" && field(configuration, "location") != "start") return add(codecs::crc32c);
  throw_unknown("codec", name);
}

void set_separator(ArrayFormat& format, const Json& value, char absent) {
  if (!value.is_null() && value != "/" && value != ".") throw_malformed("separator", value);
  format.separator = value.is_null() ? absent : value.get<std::string>()[0];
}

std::vector<int> axes_of(const Shape& shape) {
  std::vector<int> axes(shape.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void parse_version_2(ArrayFormat& format, const Json& document) {
  using enum ArrayFormat::Text;
  const Json& type = field(document, "dtype");
  if (!type.is_string()) throw_unknown("data type", "compound");
  const std::string name = type;
  const std::string code = name.substr(name.find_first_of("<>|") == 0 ? 1 : 0);
  const std::int64_t letters = std::clamp<std::int64_t>(
      toolkit::to_integer(code.substr(code.empty() ? 0 : 1)).value_or(0), 0, MiB);
  format.big_endian = name.starts_with('>');
  if (code == "O") {
    set_text(format, varying, 1);
  } else if (code.starts_with('S') || code.starts_with('U')) {
    set_text(format, code[0] == 'S' ? bytes : utf32, code[0] == 'S' ? letters : 4 * letters);
  } else {
    set_type(format, code);
  }

  format.chunks.storage_chunk =
      extents_in(field(document, "chunks"), "chunks", 1, format.shape.rank());
  const Json& order = field(document, "order");
  if (order != "C" && order != "F") throw_malformed("order", order);
  format.chunks.order = axes_of(format.shape);
  if (order == "F") std::ranges::reverse(format.chunks.order);
  format.has_key_prefix = false;
  set_separator(format, field(document, "dimension_separator"), '.');
  for (const Json& filter : field(document, "filters")) add_filter(format, filter.at("id"), filter);
  if (const Json& compressor = field(document, "compressor"); !compressor.is_null())
    add_filter(format, compressor.at("id"), compressor);
}

bool is_big_endian(const Extension& bytes) {
  const Json& endian = field(bytes.configuration, "endian");
  if (!endian.is_null() && endian != "big" && endian != "little") throw_malformed("endian", endian);
  return endian == "big";
}

void parse_codecs(ArrayFormat& format, const Json& list);

/// The shape of the storage chunks within a shard is given in the order of any transposes before.
void parse_sharding(ArrayFormat& format, const Json& configuration) {
  if (format.sharding) throw_unknown("codec", "sharding_indexed within a shard");
  const Json& given = field(configuration, "chunk_shape");
  const Shape inner = extents_in(given, "shards' chunk_shape", 1, format.shape.rank());
  Sharding sharding{.counts = inner, .order = format.chunks.order, .has_checksum = false};
  for (int place = 0; const int axis : sharding.order) {
    std::int64_t& extent = format.chunks.storage_chunk[axis];
    if (extent % inner[place] != 0) throw_malformed("shards' chunk_shape", given);
    sharding.counts[axis] = extent / inner[place];
    extent = inner[place++];
  }
  if (sharding.counts.product() > max_chunks_in_shard)
    throw IoError(
        fmt::format("a shard has more storage chunks than the limit of {}", max_chunks_in_shard));

  const Json& location = field(configuration, "index_location");
  if (!location.is_null() && location != "start" && location != "end")
    throw_malformed("index_location", location);
  sharding.has_index_at_end = location != "start";
  for (const Json& each : configuration.at("index_codecs")) {
    const Extension codec = Extension::in(each);
    if (codec.name == "bytes") {
      sharding.big_endian = is_big_endian(codec);
    } else if (codec.name != "crc32c" || std::exchange(sharding.has_checksum, true)) {
      throw_unknown("index codec", codec.name);
    }
  }
  format.sharding = sharding;
  parse_codecs(format, configuration.at("codecs"));
}

void add_transpose(ArrayFormat& format, const Json& given) {
  const std::vector<int> before = format.chunks.order;
  const Shape order = extents_in(given, "transpose", 0, format.shape.rank());
  if (!std::ranges::is_permutation(order, axes_of(format.shape)))
    throw_malformed("transpose", given);
  for (int place = 0; place < order.rank(); ++place)
    format.chunks.order[place] = before[order[place]];
}

/// Transposes come first, then one codec that makes bytes of the elements, and then those of bytes.
void parse_codecs(ArrayFormat& format, const Json& list) {
  if (!list.is_array()) throw_malformed("codecs", list);
  bool has_bytes = false;
  bool has_shards = false;
  for (const Json& each : list) {
    const auto [name, configuration] = Extension::in(each);
    if (has_shards) throw_unknown("codec", name + " around whole shards");
    if (has_bytes) {
      add_filter(format, name, configuration);
      continue;
    }
    has_bytes = name != "transpose";
    has_shards = name == "sharding_indexed";
    if (name == "transpose") {
      add_transpose(format, field(configuration, "order"));
    } else if (has_shards) {
      parse_sharding(format, configuration);
    } else if (name == "bytes") {
      format.big_endian = is_big_endian({name, configuration});
    } else if (name != "vlen-utf8" || format.text != ArrayFormat::Text::varying) {
      throw_unknown("codec", name);
    }
  }
  if (!has_bytes) throw_malformed("codecs", list);
}

void require_no_extension(const Json& document) {
  constexpr std::string_view known =
      " zarr_format node_type shape data_type chunk_grid chunk_key_encoding fill_value codecs"
      " dimension_names storage_transformers ";
  for (const auto& [name, value] : document.items()) {
    if (known.find(' ' + name + ' ') == std::string_view::npos &&
        field(value, "must_understand") != false)
      throw_unknown("extension", name);
  }
  for (const Json& transformer : field(document, "storage_transformers")) {
    if (field(transformer, "must_understand") != false)
      throw_unknown("storage transformer", Extension::in(transformer).name);
  }
}

void parse_version_3(ArrayFormat& format, const Json& document) {
  using enum ArrayFormat::Text;
  require_no_extension(document);
  const Extension type = Extension::in(field(document, "data_type"));
  if (type.name == "string") {
    set_text(format, varying, 1);
  } else if (type.name == "fixed_length_utf32" || type.name == "null_terminated_bytes") {
    set_text(format, type.name[0] == 'f' ? utf32 : bytes, type.configuration.at("length_bytes"));
  } else {
    set_type(format, type.name);
  }

  const Extension grid = Extension::in(field(document, "chunk_grid"));
  if (grid.name != "regular") throw_unknown("chunk grid", grid.name);
  format.chunks.storage_chunk =
      extents_in(field(grid.configuration, "chunk_shape"), "chunk_shape", 1, format.shape.rank());
  format.chunks.order = axes_of(format.shape);

  const Extension keys = Extension::in(field(document, "chunk_key_encoding"));
  if (keys.name != "default" && keys.name != "v2") throw_unknown("chunk key encoding", keys.name);
  format.has_key_prefix = keys.name == "default";
  set_separator(format, field(keys.configuration, "separator"), format.has_key_prefix ? '/' : '.');
  parse_codecs(format, field(document, "codecs"));
}

}  // namespace

Index Sharding::shard_of(Index position) const {
  for (int axis = 0; axis < position.rank(); ++axis) position[axis] /= counts[axis];
  return position;
}

std::int64_t Sharding::entry_of(const Index& position) const {
  std::int64_t entry = 0;
  for (int place = 0; place < position.rank(); ++place) {
    const int axis = order.empty() ? place : order[place];
    entry = entry * counts[axis] + position[axis] % counts[axis];
  }
  return entry;
}

std::string ArrayFormat::key_of(const Index& position) const {
  if (position.rank() == 0) return has_key_prefix ? "c" : "0";
  const std::string between(1, separator);
  return fmt::format("{}{}", has_key_prefix ? 'c' + between : "", fmt::join(position, between));
}

std::optional<long double> number_in(const Json& value) {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_string()) return std::nullopt;
  std::string_view word = value.get_ref<const std::string&>();
  if (word.starts_with(bare_word_mark)) word.remove_prefix(1);
  if (word == "NaN") return NAN;
  if (word == "Infinity" || word == "-Infinity") return word[0] == '-' ? -HUGE_VALL : HUGE_VALL;
  return std::nullopt;
}

ArrayFormat parse_array_format(const Node& node) {
  ArrayFormat format{.version = node.version};
  with_metadata_errors([&] {
    format.shape = extents_in(field(node.document, "shape"), "shape", 0);
    (node.version == 2 ? parse_version_2 : parse_version_3)(format, node.document);
    if (format.text == ArrayFormat::Text::none)
      set_fill(format, field(node.document, "fill_value"));
    size_of(format.shape, format.dtype);
    const std::int64_t bytes =
        size_of({format.chunks.storage_chunk.product(), format.chunks.element_bytes}, DType::uint8);
    if (!format.chunks.filters.empty() && bytes > max_encoded_chunk_bytes) {
      throw IoError(fmt::format("an encoded storage chunk of it holds {}, and the limit is {}",
                                format_bytes(bytes), format_bytes(max_encoded_chunk_bytes)));
    }
  });
  return format;
}

}  // namespace headrace::zarr
