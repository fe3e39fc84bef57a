#include "storage_layout.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/signature.hpp>
#include <headrace/units.hpp>

#include "codecs/pipeline.hpp"
#include "device_codecs/decoding/tasks.hpp"

namespace headrace::io {
namespace {

/// LZ4 takes little more at once, and older versions of libhdf5 take 4 GiB.
constexpr std::int64_t max_storage_chunk_bytes = GiB;

/// Whole rows and planes, as far as they go: they lie in one run in a chunk.
Shape default_storage_chunk(const Shape& shape, std::int64_t elements) {
  Shape unit = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    unit[axis] = ceil_div(shape[axis], ceil_div(shape[axis], std::max<std::int64_t>(elements, 1)));
    elements = unit[axis] == shape[axis] ? elements / unit[axis] : 1;
  }
  return unit;
}

/// zstd allocates its tables itself. Scratch of their size, which is never touched, puts them in
/// the budget. Up to the default level they are about 1 MiB.
std::int64_t encoder_bytes(const Compression& compression, std::int64_t plain_bytes) {
  const int level =
      compression.method == Compression::Method::zstd ? compression.level.value_or(0) : 0;
  if (level <= 3) return 0;
  const std::int64_t most = level <= 19 ? 90 * MiB : 700 * MiB;
  return std::min(
      (level <= 12 ? 8 : 20) * static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(plain_bytes)),
      most);
}

Shape checked_storage_chunk(const Shape& asked, const Shape& shape) {
  const bool positive = std::ranges::all_of(asked, [](std::int64_t extent) { return extent > 0; });
  if (positive && asked.rank() == shape.rank())
    return intersection(Box::whole(asked), Box::whole(shape)).shape;
  throw UsageError(
      fmt::format("the storage chunk {} needs a positive extent for each axis; there are {}",
                  to_string(asked), shape.rank()));
}

}  // namespace

Shape at_its_longest(Shape shape) {
  if (!is_open_ended(shape)) return shape;
  shape[0] = 1;
  shape[0] = (std::int64_t{1} << 53) / std::max<std::int64_t>(shape.product(), 1);
  return shape;
}

std::optional<DeviceFormat> device_format(const Compression& compression) {
  // A level is a request for that level of the CPU's encoder.
  if (compression.level) return std::nullopt;
  switch (compression.method) {
    case Compression::Method::gzip: return DeviceFormat::zlib;
    case Compression::Method::zstd: return DeviceFormat::zstd;
    case Compression::Method::bitshuffle_lz4: return DeviceFormat::bitshuffle_lz4;
    default: return std::nullopt;
  }
}

std::optional<device_codecs::Encoding> device_encoding(std::optional<DeviceFormat> format,
                                                       const Shape& storage_chunk, DType dtype) {
  const std::int64_t bytes = size_of(storage_chunk, dtype);
  if (!format || bytes < KiB || size_of(dtype) > 8 || bytes > device_codecs::max_plain_bytes)
    return std::nullopt;
  return device_codecs::Encoding(*format, storage_chunk, static_cast<int>(size_of(dtype)));
}

Layout layout_for(const Shape& array, DType dtype, const SinkOptions& options, bool is_extendible,
                  std::optional<DeviceFormat> format) {
  const auto& asked = options.storage_chunk;
  const bool grows = is_open_ended(array);
  if (!asked && !grows && !is_extendible && options.compression.method == Compression::Method::none)
    return {};
  const Shape shape = at_its_longest(array);
  if (grows && shape.product() == 0) throw UsageError("an array that grows has no empty frames");
  if (shape.product() == 0) return {};
  const Shape unit =
      asked ? checked_storage_chunk(*asked, shape)
            : default_storage_chunk(shape, options.default_storage_chunk_bytes / size_of(dtype));
  if (unit.rank() == 0) return {};
  const std::int64_t bytes = size_of(unit, dtype);
  if (bytes > max_storage_chunk_bytes) {
    throw UsageError(fmt::format("a storage chunk of {} takes {}, and the limit is {}",
                                 to_string(unit), format_bytes(bytes),
                                 format_bytes(max_storage_chunk_bytes)));
  }
  // A pass may leave one layer of storage chunks unfinished while it finishes another.
  Shape layers = shape;
  layers[0] = grows && unit[0] > 1 ? 2 * unit[0] : 0;
  for (int axis = 1; axis < unit.rank(); ++axis) layers[axis] = round_up(shape[axis], unit[axis]);
  const auto encoding = grows ? std::nullopt : device_encoding(format, unit, dtype);
  return {.storage_chunk = unit,
          .decoded_whole = true,
          .host_bytes = size_of(layers, dtype),
          .scratch_bytes =
              codecs::Pipeline::scratch_bytes(bytes) + encoder_bytes(options.compression, bytes),
          .may_shrink = !asked,
          .device_costs = encoding ? std::optional(encoding->costs()) : std::nullopt};
}

Shape storage_chunk_for(const Delivery& delivery, const SinkOptions& options, bool is_extendible) {
  if (delivery.storage_chunk.rank() > 0) return delivery.storage_chunk;
  return layout_for(delivery.shape, delivery.dtype, options, is_extendible).storage_chunk;
}

std::string signature_of_storage(const SinkOptions& options) {
  const bool by_default =
      !options.storage_chunk && options.compression.method != Compression::Method::none;
  return signature_of(options.storage_chunk, by_default ? options.default_storage_chunk_bytes : 0,
                      options.compression.method, options.compression.level, options.shards,
                      options.heritage.as_stored);
}

}  // namespace headrace::io
