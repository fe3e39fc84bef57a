#pragma once

#include <filesystem>
#include <span>

#include "stripes.hpp"
#include "tiling.hpp"

namespace headrace::detail {

/// An array, or a box of it, on the disk. Any number of threads may read and write.
class ScratchFile {
 public:
  /// Reserves all of the room, in at most so many files. The array must not be empty.
  /// @throws IoError
  ScratchFile(const std::filesystem::path& folder, int most_files, const Box& held, DType dtype,
              const Shape& tile = {})
      : tiling_(held, tile), stripes_(folder, size_of(held.shape, dtype), most_files) {}

  /// The same in a file that is given, whose contents stay.
  ScratchFile(Descriptor file, const Box& held, DType dtype)
      : tiling_(held, {}), stripes_(std::move(file), size_of(held.shape, dtype)) {}

  void read(const Block& piece, std::span<std::byte> scratch) const;
  /// `scratch` is as long as the piece, if that spans tiles.
  void write(const ConstBlock& piece, std::span<std::byte> scratch) const;

  /// Puts all of it on the disk, and takes it out of the page cache.
  void evict() const { stripes_.evict(); }

 private:
  Tiling tiling_;
  Stripes stripes_;
};

}  // namespace headrace::detail
