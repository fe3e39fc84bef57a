#include "addressed_reader.hpp"

#include <algorithm>
#include <utility>

namespace headrace::io {
namespace {

class IndexedReader final : public AddressedReader {
 public:
  IndexedReader(ChunkFormat chunks, std::shared_ptr<const ChunkIndex> index,
                std::vector<InputFile> files, bool is_contiguous)
      : AddressedReader(std::move(chunks), std::ranges::all_of(files, &InputFile::is_held)),
        index_(std::move(index)),
        files_(std::move(files)),
        is_contiguous_(is_contiguous) {}

  [[nodiscard]] Layout layout() const override {
    if (is_contiguous_) return {};
    return layout_of(format(),
                     std::min(index_->longest(), codecs::room_for(format().plain_bytes())));
  }

  [[nodiscard]] Detached detached() const override {
    std::vector<InputFile> files;
    files.reserve(files_.size());
    for (const InputFile& file : files_) files.emplace_back(file.stamp());
    return {indexed_reader(format(), index_, std::move(files), is_contiguous_),
            std::ssize(std::as_bytes(std::span(index_->entries())))};
  }

 protected:
  [[nodiscard]] Locator locator() const override {
    return [this, latest = static_cast<const InputFile*>(nullptr),
            open = std::shared_ptr<const OpenFile>()](
               const Index& position) mutable -> std::optional<Located> {
      const ChunkIndex::Entry* entry = index_->find(position);
      if (!entry) return std::nullopt;
      if (const InputFile* file = &files_[entry->file]; std::exchange(latest, file) != file)
        open = file->open();
      return Located{open, entry->address, entry->bytes, entry->skipped};
    };
  }

 private:
  std::shared_ptr<const ChunkIndex> index_;
  std::vector<InputFile> files_;
  bool is_contiguous_;
};

}  // namespace

std::optional<FilePermit> AddressedReader::permit() const {
  if (are_files_held_) return std::nullopt;
  return std::make_optional<FilePermit>();
}

bool AddressedReader::read_part(const Index& position, const Placement& placement,
                                std::span<std::byte> scratch) const {
  if (!format().filters.empty()) return ChunkedReader::read_part(position, placement, scratch);
  const std::optional<FilePermit> held = permit();
  const std::optional<Located> chunk = locator()(position);
  if (chunk)
    chunk->file->reader.read(placement.runs, placement.to, chunk->address + placement.within,
                             scratch);
  return chunk.has_value();
}

ChunkedReader::Encoded AddressedReader::fetch(const Located& chunk,
                                              codecs::MutableBytes room) const {
  require_room(chunk.bytes);
  const std::byte* data = chunk.file->reader.fetch(chunk.address, chunk.bytes, room);
  return {{data, data + chunk.bytes}, chunk.skipped};
}

std::optional<ChunkedReader::Encoded> AddressedReader::get(const Index& position,
                                                           codecs::MutableBytes room) const {
  const std::optional<FilePermit> held = permit();
  const std::optional<Located> chunk = locator()(position);
  return chunk ? std::optional(fetch(*chunk, room)) : std::nullopt;
}

// Neighbours in the grid mostly follow each other in a file, and one long read is faster than many.
std::vector<std::optional<ChunkedReader::Encoded>> AddressedReader::get_for_batch(
    std::span<const Index> positions, codecs::MutableBytes room, BatchWriter& batch) const {
  const std::optional<FilePermit> held = permit();
  const Locator locate = locator();
  std::optional<Located> run = locate(positions[0]);
  if (!run) return {std::nullopt};
  require_room(run->bytes);
  std::byte* place = batch.room_for(run->bytes);
  if (!place) return {fetch(*run, room)};

  const std::byte* const end = place + batch.room_left();
  const auto read_run = [&] {
    run->file->reader.read(toolkit::Runs::one(run->bytes), place, run->address, room);
  };
  std::vector<std::optional<Encoded>> found{Encoded{{place, place + run->bytes}, run->skipped}};
  for (const Index& position : positions.subspan(1)) {
    const std::optional<Located> next = locate(position);
    if (!next) {
      found.emplace_back();
      continue;
    }
    require_room(next->bytes);
    const bool follows = next->file == run->file && next->address - run->bytes == run->address;
    const std::int64_t offset =
        follows ? run->bytes : round_up(run->bytes, BatchWriter::line_bytes);
    if (offset + next->bytes > end - place) break;
    found.emplace_back(Encoded{{place + offset, place + offset + next->bytes}, next->skipped});
    if (follows) {
      run->bytes += next->bytes;
    } else {
      read_run();
      place += offset;
      run = next;
    }
  }
  read_run();
  return found;
}

std::unique_ptr<ChunkedReader> indexed_reader(ChunkFormat format,
                                              std::shared_ptr<const ChunkIndex> index,
                                              std::vector<InputFile> files, bool is_contiguous) {
  return std::make_unique<IndexedReader>(std::move(format), std::move(index), std::move(files),
                                         is_contiguous);
}

}  // namespace headrace::io
