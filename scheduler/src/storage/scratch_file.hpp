#pragma once

#include <filesystem>
#include <span>

#include <headrace/detail/file/reader.hpp>
#include <headrace/detail/file/writer.hpp>

#include "tiling.hpp"

namespace headrace::detail {

/// An array, or a box of it, in a file. Any number of threads may read and write.
class ScratchFile {
 public:
  /// Makes a file without a name, which cannot outlive the process, and reserves all of the room.
  /// The array must not be empty.
  /// @throws IoError
  ScratchFile(const std::filesystem::path& folder, const Box& held, DType dtype,
              const Shape& tile = {});

  /// The same in a file that is given, whose contents stay.
  ScratchFile(Descriptor file, const Box& held, DType dtype, const Shape& tile = {});

  void read(const Block& piece, std::span<std::byte> scratch) const;
  /// `scratch` is as long as the piece, if that spans tiles.
  void write(const ConstBlock& piece, std::span<std::byte> scratch) const;

  /// Puts all of it on the disk, and takes it out of the page cache.
  void evict() const;

 private:
  Tiling tiling_;
  Descriptor file_;
  Writer writer_;
  Reader reader_;
};

}  // namespace headrace::detail
