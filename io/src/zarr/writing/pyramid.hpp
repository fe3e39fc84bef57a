#pragma once

// The coarser levels of an image. A storage chunk of one level needs several of the level before,
// which come in no set order. So the block means of each piece wait in a file, decoded, and the
// level is encoded from that once the finest is complete. The input is read once, and the memory
// does not depend on the image's size.

#include <filesystem>
#include <vector>

#include <headrace/metadata.hpp>

#include "array_writer.hpp"

namespace headrace::zarr {

class Pyramid {
 public:
  struct Level {
    Shape shape;
    Shape storage_chunk;
    Shape piece;    ///< It is whole storage chunks, and whole blocks of the next level.
    Index halving;  ///< It is 2 along the axes that the next level halves, and otherwise 1.
    /// Labels cannot be averaged, so the first element of a block stands in for its mean.
    bool holds_labels = false;
  };

  /// @param metadata has the axes of an image.
  /// @throws UsageError if it cannot have so many levels.
  static std::vector<Level> levels_for(const Metadata& metadata, DType dtype,
                                       const SinkOptions& options);

  /// Returns the host memory that `write_coarse_levels` takes.
  static std::int64_t host_bytes(const std::vector<Level>& levels, DType dtype);

  /// @param folder takes the means that are waiting, unless the delivery has a folder for that.
  Pyramid(std::vector<Level> levels, const Delivery& delivery, std::filesystem::path folder);

  /// Takes whole pieces of the finest level, on any number of threads.
  void add(const ConstBlock& piece, std::span<std::byte> scratch) const;

  /// Puts the means so far on the disk, where a later run or another rank finds them.
  void sync(const std::stop_token& stop) const;

  /// Writes each level but the finest into a folder of `image` that is named by its number.
  /// @return their documents, with no labels.
  [[nodiscard]] std::vector<Node> write_coarse_levels(const std::filesystem::path& image,
                                                      const Storage& storage) const;

  /// Returns for each level how many elements of the finest it joins along each axis.
  [[nodiscard]] std::vector<Index> factors() const;

 private:
  [[nodiscard]] detail::Descriptor open_means(const std::filesystem::path& folder,
                                              std::size_t level) const;

  std::vector<Level> levels_;
  DType dtype_;
  std::stop_token stop_;
  std::filesystem::path folder_;
  detail::Descriptor means_;  ///< It has those of the finest level, if there is another.
};

}  // namespace headrace::zarr
