#include "addressed_reader.hpp"

#include <algorithm>
#include <utility>

namespace headrace::io {
namespace {

class IndexedReader final : public AddressedReader {
 public:
  IndexedReader(ChunkFormat chunks, std::shared_ptr<const ChunkIndex> index,
                std::vector<InputFile> files, bool is_contiguous)
      : AddressedReader(
            std::move(chunks),
            {.are_held = std::ranges::all_of(files, &InputFile::is_held), .are_shared = true}),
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
  [[nodiscard]] std::optional<Located> locate(const Index& position) const override {
    const ChunkIndex::Entry* entry = index_->find(position);
    if (!entry) return std::nullopt;
    return Located{files_[entry->file].open(), entry->address, entry->bytes, entry->skipped};
  }

 private:
  std::shared_ptr<const ChunkIndex> index_;
  std::vector<InputFile> files_;
  bool is_contiguous_;
};

}  // namespace

std::optional<FilePermit> AddressedReader::permit() const {
  if (files_.are_held) return std::nullopt;
  return std::make_optional<FilePermit>();
}

bool AddressedReader::read_part(const Index& position, const Placement& placement,
                                std::span<std::byte> scratch) const {
  if (!format().filters.empty()) return ChunkedReader::read_part(position, placement, scratch);
  const std::optional<FilePermit> held = permit();
  const std::optional<Located> chunk = locate(position);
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
  const std::optional<Located> chunk = locate(position);
  return chunk ? std::optional(fetch(*chunk, room)) : std::nullopt;
}

// Neighbours in the grid mostly follow each other in a file, and one long read is faster than many.
std::vector<std::optional<ChunkedReader::Encoded>> AddressedReader::get_for_batch(
    std::span<const Index> positions, codecs::MutableBytes room, BatchWriter& batch) const {
  const std::optional<FilePermit> held = permit();
  const std::optional<Located> first = locate(positions[0]);
  if (!first) return {std::nullopt};
  require_room(first->bytes);
  std::byte* place = batch.room_for(first->bytes);
  if (!place) return {fetch(*first, room)};

  const std::size_t most = batch.room_left();
  std::int64_t bytes = first->bytes;
  std::vector<std::optional<Encoded>> run{Encoded{{place, place + bytes}, first->skipped}};
  while (files_.are_shared && run.size() < positions.size()) {
    const std::optional<Located> next = locate(positions[run.size()]);
    if (!next || next->file != first->file || next->address - bytes != first->address ||
        next->bytes < 0 || std::cmp_greater(next->bytes, most - bytes))
      break;
    require_room(next->bytes);
    run.emplace_back(Encoded{{place + bytes, place + bytes + next->bytes}, next->skipped});
    bytes += next->bytes;
  }
  first->file->reader.read(toolkit::Runs::one(bytes), place, first->address, room);
  return run;
}

std::unique_ptr<ChunkedReader> indexed_reader(ChunkFormat format,
                                              std::shared_ptr<const ChunkIndex> index,
                                              std::vector<InputFile> files, bool is_contiguous) {
  return std::make_unique<IndexedReader>(std::move(format), std::move(index), std::move(files),
                                         is_contiguous);
}

}  // namespace headrace::io
