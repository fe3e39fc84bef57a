#include "scratch_file.hpp"

#include <cstdlib>
#include <string>

#include <fcntl.h>
#include <unistd.h>

namespace headrace::detail {
namespace {

/// `O_TMPFILE` would save a call, but network file systems lack it.
Descriptor create_nameless(const std::filesystem::path& folder) {
  std::string name = folder / ".headrace-XXXXXX";
  const std::string action = "create a file in " + folder.string();
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw_system_error(action);
  unlink(name.c_str());
  return file;
}

}  // namespace

ScratchFile::ScratchFile(const std::filesystem::path& folder, const Box& held, DType dtype,
                         const Shape& tile)
    : ScratchFile(create_nameless(folder), held, dtype, tile) {}

ScratchFile::ScratchFile(Descriptor file, const Box& held, DType dtype, const Shape& tile)
    : tiling_(held, tile),
      file_(std::move(file)),
      writer_(file_, 0, size_of(held.shape, dtype)),
      reader_(file_.number()) {}

void ScratchFile::read(const Block& piece, std::span<std::byte> scratch) const {
  tiling_.for_each_part(piece.box, [&](const Box& part, const Box& tile, std::int64_t first) {
    reader_.read(Runs::between(piece.box.shape, tile.shape, part.shape, piece.dtype),
                 piece.address_of(part.origin),
                 (first + tile.offset_of(part.origin)) * size_of(piece.dtype), scratch);
  });
}

void ScratchFile::write(const ConstBlock& piece, std::span<std::byte> scratch) const {
  tiling_.for_each_part(piece.box, [&](const Box& part, const Box& tile, std::int64_t first) {
    const std::int64_t position = first * size_of(piece.dtype);
    if (part == piece.box) return writer_.write(piece, tile, position);
    // Gathered, it takes one call instead of one for each row.
    const Block gathered{scratch.data(), piece.dtype, part};
    copy_box(gathered, piece, part);
    writer_.write(gathered, tile, position);
  });
}

void ScratchFile::evict() const {
  file_.sync();
  posix_fadvise(file_.number(), 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace headrace::detail
