#include "scratch_file.hpp"

namespace headrace::detail {

void ScratchFile::read(const Block& piece, std::span<std::byte> scratch) const {
  tiling_.for_each_part(piece.box, [&](const Box& part, const Box& tile, std::int64_t first) {
    stripes_.read(Runs::between(piece.box.shape, tile.shape, part.shape, piece.dtype),
                  piece.address_of(part.origin),
                  (first + tile.offset_of(part.origin)) * size_of(piece.dtype), scratch);
  });
}

void ScratchFile::write(const ConstBlock& piece, std::span<std::byte> scratch) const {
  tiling_.for_each_part(piece.box, [&](const Box& part, const Box& tile, std::int64_t first) {
    // Gathered, it takes one call instead of one for each row.
    const bool gathers =
        Runs::between(part.shape, piece.box.shape, part.shape, piece.dtype).counts.rank() > 0;
    if (gathers) copy_box({scratch.data(), piece.dtype, part}, piece, part);
    const std::byte* data = gathers ? scratch.data() : piece.address_of(part.origin);
    const std::int64_t offset = (first + tile.offset_of(part.origin)) * size_of(piece.dtype);
    const Runs runs = Runs::between(tile.shape, part.shape, part.shape, piece.dtype);
    runs.for_each([&](std::int64_t to, std::int64_t from) {
      stripes_.write(offset + to, {data + from, data + from + runs.bytes});
    });
  });
}

}  // namespace headrace::detail
