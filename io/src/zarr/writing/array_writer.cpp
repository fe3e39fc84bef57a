#include "array_writer.hpp"

#include <algorithm>
#include <numeric>

#include <blosc.h>

#include <headrace/units.hpp>

#include "atomic_folder.hpp"
#include "chunked/storage_layout.hpp"
#include "codecs/framing.hpp"

namespace headrace::zarr {
namespace {

/// Past so many storage chunks an array is stored in shards, and in about so many unless those
/// would be small.
constexpr std::int64_t many_files = 1024;

/// Writes to one file take turns, so shards are kept small enough for a chunk to span several.
constexpr std::int64_t least_shard_bytes = 16 * MiB;
constexpr std::int64_t most_chunks_in_shard = 1 << 16;

/// A device makes a zlib stream of shuffled bytes. Of the codecs that all readers of Zarr have,
/// only Blosc holds that.
bool is_zlib_in_blosc(const Compression& compression) {
  return io::device_format(compression) == io::DeviceFormat::zlib;
}

/// Adds to `format` the filters that the host runs, and returns their codecs as a document has
/// them.
Json add_filters(ArrayFormat& format, const Compression& compression) {
  using enum Compression::Method;
  Json list = Json::array();
  const auto item = static_cast<unsigned>(format.chunks.element_bytes);
  const auto add = [&](const codecs::Codec& codec, std::vector<unsigned> parameters) {
    format.chunks.filters.push_back({codec.id, codec.name, std::move(parameters)});
  };
  const auto list_codec = [&](const char* name, Json configuration) {
    if (format.version == 2) configuration["id"] = name;
    list.push_back(format.version == 2 ? configuration
                                       : Json{{"name", name}, {"configuration", configuration}});
  };
  const auto list_blosc = [&](const char* compressor, int level, int shuffle) {
    Json configuration{
        {"cname", compressor}, {"clevel", level}, {"shuffle", shuffle}, {"blocksize", 0}};
    if (format.version == 3)
      configuration.update(
          {{"shuffle", shuffle == BLOSC_SHUFFLE ? "shuffle" : "bitshuffle"}, {"typesize", item}});
    list_codec("blosc", configuration);
  };

  const auto level =
      static_cast<unsigned>(compression.level.value_or(compression.method == gzip ? 4 : 3));
  if (is_zlib_in_blosc(compression)) {
    add(codecs::shuffle, {item});
    add(codecs::deflate, {level});
    list_blosc("zlib", 4, BLOSC_SHUFFLE);
  } else if (compression.method == gzip) {
    add(codecs::gzip, {level});
    list_codec("gzip", {{"level", level}});
  } else if (compression.method == zstd) {
    // Version 2 has room for one codec, so the frame has the checksum there.
    add(codecs::zstd, {level, format.version == 2 ? 1U : 0U});
    list_codec("zstd", format.version == 2 ? Json{{"level", level}}
                                           : Json{{"level", level}, {"checksum", false}});
  } else if (compression.method != none) {
    const int shuffle = compression.method == lz4 ? BLOSC_SHUFFLE : BLOSC_BITSHUFFLE;
    add(codecs::blosc, {0, 0, item, 0, 5, static_cast<unsigned>(shuffle), BLOSC_LZ4});
    list_blosc("lz4", 5, shuffle);
  }
  if (format.version == 3 && compression.method != none && compression.method != gzip) {
    add(codecs::crc32c, {});
    list.push_back({{"name", "crc32c"}});
  }
  return list;
}

std::optional<Sharding> sharding_for(const Delivery& delivery, const Shape& unit,
                                     const Storage& storage) {
  const bool grows = is_open_ended(delivery.shape);
  const Shape grid = toolkit::Grid(Box::whole(io::at_its_longest(delivery.shape)), unit).counts();
  const std::int64_t chunks = grid.product();
  if (storage.version == 2 || chunks == 0 || (!storage.shards && chunks <= many_files))
    return std::nullopt;
  std::int64_t wanted =
      std::max(least_shard_bytes / size_of(unit, delivery.dtype), grows ? 1 : chunks / many_files);
  if (storage.shards) wanted = ceil_div(chunks, *storage.shards);
  wanted = std::min(wanted, most_chunks_in_shard);

  Sharding sharding{grid};
  for (int axis = grid.rank() - 1; axis >= 0; --axis) {
    std::int64_t cuts = 0;
    for (const Box& share : delivery.shares) cuts = std::gcd(cuts, share.origin[axis] / unit[axis]);
    std::int64_t& count = sharding.counts[axis];
    count = std::clamp<std::int64_t>(wanted, 1, grid[axis]);
    if (!grows || axis > 0) count = ceil_div(grid[axis], ceil_div(grid[axis], count));
    while (cuts % count != 0) --count;
    wanted /= count;
  }
  return sharding.counts.product() > 1 ? std::optional(sharding) : std::nullopt;
}

ArrayFormat format_for(const Delivery& delivery, const Shape& unit, const Storage& storage,
                       Json& codecs) {
  ArrayFormat format{.version = storage.version,
                     .shape = delivery.shape,
                     .dtype = delivery.dtype,
                     .chunks = {unit, size_of(delivery.dtype)},
                     .sharding = sharding_for(delivery, unit, storage),
                     .has_key_prefix = storage.version == 3,
                     .separator = storage.version == 3 || storage.has_nested_keys ? '/' : '.'};
  codecs = add_filters(format, storage.compression);
  return format;
}

Json to_list(const Index& index) { return std::vector(index.begin(), index.end()); }

}  // namespace

std::optional<io::DeviceFormat> Storage::device_format() const {
  if (is_zlib_in_blosc(compression)) return io::DeviceFormat::zlib;
  // In version 2 the frame has a checksum of the plain bytes, which is too serial for a device.
  if (io::device_format(compression) == io::DeviceFormat::zstd && version == 3)
    return io::DeviceFormat::bare_zstd;
  return std::nullopt;
}

Node array_node(const ArrayFormat& format, const Json& codecs) {
  const bool is_text = format.text != ArrayFormat::Text::none;
  const std::string separator(1, format.separator);
  Node node{
      format.version, true, {{"zarr_format", format.version}, {"shape", to_list(format.shape)}}};
  if (format.version == 2) {
    const char order = size_of(format.dtype) == 1 ? '|' : '<';
    node.document.update(
        {{"chunks", to_list(format.chunks.storage_chunk)},
         {"dtype", is_text ? "|O" : order + std::string(detail::short_name(format.dtype))},
         {"compressor", codecs.empty() ? Json() : codecs[0]},
         {"filters", is_text ? Json::array({{{"id", "vlen-utf8"}}}) : Json()},
         {"order", "C"},
         {"dimension_separator", separator},
         {"fill_value", nullptr}});
    return node;
  }

  const Json bytes{{"name", "bytes"}, {"configuration", {{"endian", "little"}}}};
  Json all = Json::array(
      {is_text ? Json{{"name", "vlen-utf8"}, {"configuration", Json::object()}} : bytes});
  all.insert(all.end(), codecs.begin(), codecs.end());
  Shape outer = format.chunks.storage_chunk;
  if (const std::optional<Sharding>& sharding = format.sharding) {
    all = Json::array({{{"name", "sharding_indexed"},
                        {"configuration",
                         {{"chunk_shape", to_list(outer)},
                          {"codecs", all},
                          {"index_codecs", Json::array({bytes, {{"name", "crc32c"}}})},
                          {"index_location", "end"}}}}});
    outer = format.chunks.origin_of(sharding->counts);
  }
  Json zero = format.dtype == DType::boolean ? Json(false) : Json(0);
  if (is_complex(format.dtype)) zero = {0.0, 0.0};
  node.document.update(
      {{"node_type", "array"},
       {"data_type", is_text ? "string" : to_string(format.dtype)},
       {"chunk_grid", {{"name", "regular"}, {"configuration", {{"chunk_shape", to_list(outer)}}}}},
       {"chunk_key_encoding", {{"name", "default"}, {"configuration", {{"separator", separator}}}}},
       {"fill_value", is_text ? Json("") : zero},
       {"codecs", all}});
  return node;
}

ArrayWriter::ArrayWriter(std::filesystem::path folder, const Delivery& delivery,
                         const Shape& storage_chunk, const Storage& storage)
    : folder_(std::move(folder)),
      format_(format_for(delivery, storage_chunk, storage, codecs_)),
      frames_as_blosc_(is_zlib_in_blosc(storage.compression)),
      chunks_(format_.chunks, delivery, std::bind_front(&ArrayWriter::put, this)) {}

void ArrayWriter::write_from_device(std::span<const EncodedChunk> chunks) {
  if (frames_as_blosc_) return chunks_.write_encoded(chunks);
  // The only other format is a zstd frame, which still lacks its checksum.
  std::vector<std::byte> room;
  for (EncodedChunk chunk : chunks) {
    room.resize(chunk.bytes.size() + sizeof(std::uint32_t));
    chunk.bytes = codecs::crc32c.encode(chunk.bytes, room, {});
    chunks_.write_encoded({&chunk, 1});
  }
}

void ArrayWriter::put(std::span<const EncodedChunk> chunks) {
  for (auto [position, bytes] : chunks) {
    for (int axis = 0; axis < position.rank(); ++axis)
      position[axis] /= format_.chunks.storage_chunk[axis];
    std::vector<std::byte> framed;
    if (frames_as_blosc_) {
      framed = codecs::as_blosc_buffer(bytes, format_.chunks.plain_bytes(),
                                       static_cast<int>(format_.chunks.element_bytes));
      bytes = framed;
    }
    if (format_.sharding) {
      put_in_shard(*format_.sharding, position, bytes);
    } else {
      write_file(format_.key_of(position), 0, bytes);
    }
  }
}

void ArrayWriter::put_in_shard(const Sharding& sharding, const Index& position,
                               codecs::Bytes bytes) {
  const Index place = sharding.shard_of(position);
  const std::string key = format_.key_of(place);
  std::unique_lock lock(mutex_);
  OpenShard& shard = shards_[key];
  if (shard.index.empty()) {
    shard.index.assign(2 * sharding.counts.product(), Sharding::absent);
    const toolkit::Grid shards(Box::whole(chunks_.storage_chunks().counts()), sharding.counts);
    shard.missing = shards[shards.number_of(place)].size();
  }
  const std::int64_t address = std::exchange(shard.bytes, shard.bytes + std::ssize(bytes));
  lock.unlock();
  write_file(key, address, bytes);

  // The entry follows the bytes, so that a salvage lists no storage chunk that failed.
  lock.lock();
  shard.index[2 * sharding.entry_of(position)] = address;
  shard.index[2 * sharding.entry_of(position) + 1] = bytes.size();
  if (--shard.missing > 0) return;
  lock.unlock();
  end_shard(key, shard);
  lock.lock();
  shards_.erase(key);
}

void ArrayWriter::write_file(const std::string& key, std::int64_t offset,
                             codecs::Bytes bytes) const {
  const detail::Descriptor file = io::open_to_write(folder_ / key);
  file.write(offset, bytes);
  io::require_written(file);
}

void ArrayWriter::end_shard(const std::string& key, const OpenShard& shard) const {
  const codecs::Bytes index = std::as_bytes(std::span(shard.index));
  std::vector<std::byte> room(index.size() + sizeof(std::uint32_t));
  write_file(key, shard.bytes, codecs::crc32c.encode(index, room, {}));
}

void ArrayWriter::close(std::int64_t length) {
  if (is_open_ended(format_.shape)) chunks_.truncate(length);
  chunks_.close();
  for (const auto& [key, shard] : shards_) end_shard(key, shard);
  shards_.clear();
  if (is_open_ended(format_.shape)) format_.shape[0] = length;
}

}  // namespace headrace::zarr
