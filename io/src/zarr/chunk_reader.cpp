#include "chunk_reader.hpp"

#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>

#include <fcntl.h>
#include <fmt/format.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/grid.hpp>
#include <headrace/units.hpp>

#include "byte_order.hpp"
#include "chunked/addressed_reader.hpp"
#include "codecs/framing.hpp"

namespace headrace::zarr {
namespace {

namespace fs = std::filesystem;
using Time = std::chrono::system_clock::time_point;

/// A storage chunk of strings has no size that is known before it is decoded.
constexpr std::int64_t max_text_chunk_bytes = 16 * MiB;

/// Returns no file if there is none of that name, which stands for the fill value.
detail::Descriptor open_if_present(const fs::path& path) {
  detail::Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno != ENOENT) detail::throw_system_error("open " + path.string());
  // Tools that fetch files on demand leave such links, and the values are not the fill value.
  if (std::error_code absent; !file && fs::is_symlink(path, absent))
    throw IoError(path.string() + " is a link that leads nowhere");
  if (file && !S_ISREG(file.status().st_mode))
    throw IoError(path.string() + " is not a regular file");
  return file;
}

struct Shard {
  std::shared_ptr<const io::OpenFile> file;  ///< It is null if the shard was never written.
  std::vector<std::uint64_t> index;
  std::uint64_t bytes = 0;
};

struct CachedShard {
  std::mutex opening;  ///< Many threads come to a shard at once, and each would read its index.
  io::CachedFile<Shard> open;
};

struct LatestShard {
  std::string key;
  std::shared_ptr<Shard> shard;
};

class ChunkReader final : public io::AddressedReader {
 public:
  ChunkReader(fs::path folder, const ArrayFormat& array, Time opened)
      : AddressedReader(array.chunks, false),
        folder_(std::move(folder)),
        array_(array),
        opened_(opened) {}

  /// Each storage chunk gets room for its worst case. A sample of their lengths would allow larger
  /// chunks in a small budget, but leave a dense part of a sparse array to the host's decoders.
  [[nodiscard]] Layout layout() const override {
    Layout layout = layout_of(format());
    if (const std::optional<Sharding>& sharding = array_.sharding) {
      const Shape chunks = toolkit::Grid(Box::whole(array_.shape), format().storage_chunk).counts();
      layout.host_bytes =
          sharding->index_bytes() *
          std::min(toolkit::Grid(Box::whole(chunks), sharding->counts).size(), io::max_idle_files);
    }
    return layout;
  }

  [[nodiscard]] Detached detached() const override {
    return {std::make_unique<ChunkReader>(folder_, array_, opened_)};
  }

 protected:
  [[nodiscard]] Locator locator() const override {
    return [this, latest = LatestShard()](const Index& position) mutable {
      return locate(position, latest);
    };
  }

 private:
  [[nodiscard]] std::optional<Located> locate(const Index& position, LatestShard& latest) const {
    const std::optional<Sharding>& sharding = array_.sharding;
    const std::string key = array_.key_of(sharding ? sharding->shard_of(position) : position);
    if (sharding && (!latest.shard || latest.key != key))
      latest = {key, find_shard(*sharding, key)};
    std::optional<Located> chunk =
        sharding ? locate_in(*latest.shard, key, sharding->entry_of(position)) : locate_file(key);
    if (!chunk || !format().filters.empty() || chunk->bytes == format().plain_bytes()) return chunk;
    throw IoError(
        fmt::format("{} has {} bytes for a storage chunk of {}; it is truncated or damaged", key,
                    chunk->bytes, format().plain_bytes()));
  }

  [[nodiscard]] std::optional<Located> locate_file(const std::string& key) const {
    detail::Descriptor file = open_if_present(folder_ / key);
    if (!file) return std::nullopt;
    const struct stat status = file.status();
    // A time that is still to come is that of another machine's clock, and says nothing.
    const Time written(std::chrono::seconds(status.st_mtim.tv_sec) +
                       std::chrono::nanoseconds(status.st_mtim.tv_nsec));
    if (written > opened_ && written <= Time::clock::now())
      throw IoError(key + " has changed since the store was opened; wait until it is complete");
    return Located{io::OpenFile::one_of_many(std::move(file)), 0, status.st_size};
  }

  [[nodiscard]] std::shared_ptr<Shard> open_shard(const Sharding& sharding,
                                                  const std::string& key) const {
    auto shard = std::make_shared<Shard>();
    const std::optional<Located> whole = locate_file(key);
    if (!whole) return shard;
    if (whole->bytes < sharding.index_bytes())
      throw IoError(fmt::format("the shard {} is too short for its index; it is truncated", key));
    *shard = {whole->file, std::vector<std::uint64_t>(ceil_div(sharding.index_bytes(), 8)),
              static_cast<std::uint64_t>(whole->bytes)};
    const auto index =
        std::as_writable_bytes(std::span(shard->index)).first(sharding.index_bytes());
    whole->file->owned.read(sharding.has_index_at_end ? whole->bytes - sharding.index_bytes() : 0,
                            index);
    try {
      if (sharding.has_checksum) codecs::crc32c.decode(index, {}, {});
    } catch (const IoError&) {
      throw IoError(fmt::format(
          "the index of the shard {} fails its checksum; it is truncated or damaged", key));
    }
    io::make_native({index.data(), DType::uint64, Box::whole({2 * sharding.counts.product()})},
                    sharding.big_endian);
    return shard;
  }

  [[nodiscard]] std::shared_ptr<Shard> find_shard(const Sharding& sharding,
                                                  const std::string& key) const {
    std::unique_lock lock(mutex_);
    CachedShard& cached = shards_[key];
    lock.unlock();
    lock = std::unique_lock(cached.opening);
    return cached.open.get([&] { return open_shard(sharding, key); });
  }

  [[nodiscard]] static std::optional<Located> locate_in(const Shard& shard, const std::string& key,
                                                        std::int64_t entry) {
    if (!shard.file) return std::nullopt;
    const std::uint64_t address = shard.index[2 * entry];
    const std::uint64_t bytes = shard.index[2 * entry + 1];
    if (address == Sharding::absent && bytes == Sharding::absent) return std::nullopt;
    if (address > shard.bytes || bytes > shard.bytes - address)
      throw IoError(
          fmt::format("the index of the shard {} leads past its end; it is truncated", key));
    return Located{shard.file, static_cast<std::int64_t>(address),
                   static_cast<std::int64_t>(bytes)};
  }

  fs::path folder_;
  ArrayFormat array_;
  Time opened_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, CachedShard> shards_;
};

std::string utf8_of(codecs::Bytes letters, bool big_endian) {
  std::u32string text;
  while (letters.size() >= sizeof(char32_t)) {
    const auto letter = big_endian ? codecs::take_big_endian<std::uint32_t>(letters)
                                   : codecs::take_native<std::uint32_t>(letters);
    if (letter == 0) break;
    constexpr char32_t replacement = 0xfffd;
    text += letter > 0x10ffff || (letter >= 0xd800 && letter <= 0xdfff) ? replacement : letter;
  }
  return fs::path(text).string();
}

std::string take_text(codecs::Bytes& in, const ArrayFormat& format) {
  const bool varies = format.text == ArrayFormat::Text::varying;
  const codecs::Bytes bytes = codecs::take(
      in, varies ? codecs::take_native<std::uint32_t>(in) : format.chunks.element_bytes);
  if (format.text == ArrayFormat::Text::utf32) return utf8_of(bytes, format.big_endian);
  const std::string text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.substr(0, text.find('\0'));
}

HostArray read_texts(const fs::path& folder, const ArrayFormat& format, const Box& box) {
  const Shape& unit = format.chunks.storage_chunk;
  if (box.rank() > 1 || format.sharding)
    throw IoError("only lists of strings that are not in shards can be read");
  const codecs::Pipeline pipeline(format.chunks.filters, max_text_chunk_bytes);
  const std::int64_t scratch_bytes = codecs::Pipeline::scratch_bytes(max_text_chunk_bytes);
  const detail::Allocation pages = detail::allocate_pages(scratch_bytes);
  const std::span scratch(pages.get(), scratch_bytes);

  HostArray texts(box.shape, std::nullopt);
  const toolkit::Grid parts(box, unit, Index::filled(box.rank(), 0));
  for (std::int64_t number = 0, done = 0; number < parts.size(); done += parts[number++].size()) {
    const Box part = parts[number];
    const detail::Descriptor file = open_if_present(
        folder / format.key_of(box.rank() == 0 ? Index{} : Index{part.origin[0] / unit[0]}));
    if (!file) continue;
    const codecs::MutableBytes stored =
        codecs::first_of(pipeline.entrance(scratch), file.status().st_size);
    file.read(0, stored);
    codecs::Bytes plain = pipeline.decode(stored, 0, scratch, nullptr, 0);
    if (format.text == ArrayFormat::Text::varying) codecs::take_native<std::uint32_t>(plain);
    for (std::int64_t skipped = box.rank() == 0 ? 0 : part.origin[0] % unit[0]; skipped > 0;
         --skipped)
      take_text(plain, format);
    for (std::int64_t i = 0; i < part.size(); ++i) texts.set(done + i, take_text(plain, format));
  }
  return texts;
}

}  // namespace

std::unique_ptr<io::ArrayReader> chunk_reader(const fs::path& folder, const ArrayFormat& format) {
  return std::make_unique<ChunkReader>(fs::absolute(folder), format, Time::clock::now());
}

HostArray read_values(const fs::path& folder, const ArrayFormat& format, const Box& box) try {
  if (format.text != ArrayFormat::Text::none) return read_texts(folder, format, box);
  HostArray values(box.shape, format.dtype);
  if (box.empty()) return values;
  const std::unique_ptr<io::ArrayReader> reader = chunk_reader(folder, format);
  const std::int64_t scratch_bytes = std::max(reader->layout().scratch_bytes, 64 * KiB);
  const detail::Allocation pages = detail::allocate_pages(scratch_bytes);
  reader->read(io::Region::of(box), values.bytes().data(), std::span(pages.get(), scratch_bytes));
  io::make_native({values.bytes().data(), format.dtype, box}, format.big_endian);
  return values;
} catch (Error& error) {
  error.locate(folder.filename());
  throw;
}

}  // namespace headrace::zarr
