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
    for_each_stored_run({data, piece.dtype, part}, tile,
                        [&](std::int64_t offset, std::span<const std::byte> bytes) {
                          stripes_.write(first * size_of(piece.dtype) + offset, bytes);
                        });
  });
}

}  // namespace headrace::detail
