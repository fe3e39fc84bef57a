#include "pyramid.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>
#include <unistd.h>

#include <headrace/convert.hpp>
#include <headrace/detail/cores.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

#include "atomic_folder.hpp"
#include "chunked/addressed_reader.hpp"
#include "chunked/storage_layout.hpp"
#include "disk_space.hpp"
#include "imaging.hpp"
#include "on_threads.hpp"

namespace headrace::zarr {
namespace {

namespace fs = std::filesystem;
using Level = Pyramid::Level;

/// By default, levels are added until a viewer can show all of the last at once.
constexpr std::int64_t coarsest_extent = 256;

int thread_count() { return std::min(detail::usable_core_count(), 8); }

/// Viewers look at small regions along any axis, so the storage chunks are about cubes.
Shape cubic_chunk(const Shape& shape, int first_spatial, std::int64_t elements) {
  Shape unit = Shape::filled(shape.rank(), 1);
  for (bool grew = true; grew;) {
    grew = false;
    for (int axis = shape.rank() - 1; axis >= first_spatial; --axis) {
      if (unit[axis] >= shape[axis] || 2 * unit.product() > elements) continue;
      unit[axis] = std::min(2 * unit[axis], shape[axis]);
      grew = true;
    }
  }
  return unit;
}

/// Returns the shape of a piece's block means.
Shape means_of(const Level& level) {
  Shape shape = level.piece;
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] /= level.halving[axis];
  return shape;
}

std::int64_t scratch_bytes_for(const Level& level, DType dtype) {
  return std::max(codecs::Pipeline::scratch_bytes(size_of(level.storage_chunk, dtype)), 64 * KiB);
}

/// Sets each of `count` elements to the mean of `width` neighbours in each of some rows. NaN is
/// left out, and integers are rounded to nearest with ties to even, as `bin` and `--dtype` do.
template <class T>
void average_rows(T* to, std::span<const T* const> rows, std::int64_t count, std::int64_t width) {
  using Sum = std::conditional_t<std::is_integral_v<T> && sizeof(T) == 8, long double, double>;
  for (std::int64_t x = 0; x < count; ++x) {
    Sum sum = 0;
    int terms = 0;
    for (const T* row : rows) {
      for (std::int64_t i = x * width; i < (x + 1) * width; ++i) {
        const auto value =
            static_cast<Sum>(static_cast<std::conditional_t<std::is_class_v<T>, float, T>>(row[i]));
        if (!std::is_integral_v<T> && std::isnan(value)) continue;
        sum += value;
        ++terms;
      }
    }
    if constexpr (std::is_integral_v<T>) {
      to[x] = static_cast<T>(std::rint(sum / terms));
    } else {
      to[x] = convert<T>(sum / terms);
    }
  }
}

/// @param box is the part of `means` to fill, which begins at its origin.
template <class T>
void average_blocks(const Block& means, const Box& box, const ConstBlock& fine,
                    const Level& level) {
  const Index& halving = level.halving;
  const int last = box.rank() - 1;
  Shape rows = box.shape;
  Shape block_rows = halving;
  rows[last] = block_rows[last] = 1;
  for (std::int64_t row = 0; row < rows.product(); ++row) {
    const Index position = position_in({box.origin, rows}, row);
    Box block{position, block_rows};
    for (int axis = 0; axis <= last; ++axis) block.origin[axis] *= halving[axis];
    std::array<const T*, 4> from{};
    for (std::int64_t i = 0; i < block.size(); ++i)
      from.at(i) = reinterpret_cast<const T*>(fine.address_of(position_in(block, i)));
    T* to = reinterpret_cast<T*>(means.address_of(position));
    if (level.holds_labels) {
      for (std::int64_t x = 0; x < box.shape[last]; ++x) to[x] = from[0][x * halving[last]];
    } else {
      average_rows<T>(to, std::span(from).first(block.size()), box.shape[last], halving[last]);
    }
  }
}

/// The file has a record for each piece, as an uncompressed array has its storage chunks.
void write_means(const detail::Descriptor& file, const Level& level, const Shape& coarse,
                 const ConstBlock& fine, std::span<std::byte> scratch) {
  const toolkit::Grid records(Box::whole(coarse), means_of(level));
  const toolkit::Grid pieces(fine.box, level.piece, Index::filled(coarse.rank(), 0));
  for (std::int64_t i = 0; i < pieces.size(); ++i) {
    Index position = pieces[i].origin;
    for (int axis = 0; axis < position.rank(); ++axis) position[axis] /= level.piece[axis];
    // The last element of an odd extent is in no block.
    if (!Box::whole(records.counts()).contains({position, Shape::filled(position.rank(), 1)}))
      continue;
    const std::int64_t number = records.number_of(position);
    const Box box = records[number];
    const Block means{scratch.data(), fine.dtype, {box.origin, records.cell()}};
    if (box.shape != records.cell()) std::ranges::fill(scratch.first(means.bytes()), std::byte{});
    dispatch(fine.dtype, [&]<class T>(T) { average_blocks<T>(means, box, fine, level); });
    file.write(number * means.bytes(), scratch.first(means.bytes()));
  }
}

class MeansReader final : public io::AddressedReader {
 public:
  MeansReader(const detail::Descriptor& file, const Level& fine, const Shape& coarse, DType dtype)
      : AddressedReader({means_of(fine), size_of(dtype)}, true),
        file_(io::OpenFile::borrowed(file.number())),
        records_(Box::whole(coarse), means_of(fine)) {}

 protected:
  [[nodiscard]] Locator locator() const override {
    return [this, bytes = format().plain_bytes()](const Index& position) {
      return Located{file_, records_.number_of(position) * bytes, bytes};
    };
  }

 private:
  std::shared_ptr<const io::OpenFile> file_;
  toolkit::Grid records_;
};

}  // namespace

std::vector<Level> Pyramid::levels_for(const Metadata& metadata, DType dtype,
                                       const SinkOptions& options) {
  Shape shape = metadata.shape();
  if (shape.product() == 0 || !is_number(dtype))
    throw UsageError(fmt::format("an OME-Zarr image has real numbers, not {} {}", to_string(shape),
                                 to_string(dtype)));
  const auto first_spatial = static_cast<int>(
      std::ranges::find(metadata.axes, io::AxisRole::space, io::role_of) - metadata.axes.begin());
  std::vector<Level> levels;
  while (true) {
    SinkOptions chunked = options;
    if (!options.storage_chunk)
      chunked.storage_chunk =
          cubic_chunk(shape, first_spatial, options.default_storage_chunk_bytes / size_of(dtype));
    const Shape unit = io::layout_for(shape, dtype, chunked, true).storage_chunk;
    Level& level = levels.emplace_back(
        Level{shape, unit, unit, Index::filled(shape.rank(), 1), metadata.holds_labels()});
    const std::int64_t longest = *std::max_element(shape.begin() + first_spatial, shape.end());
    if (options.levels ? std::ssize(levels) == *options.levels : longest <= coarsest_extent)
      return levels;
    if (longest == 1 || options.levels.value_or(1) < 1) {
      throw UsageError(fmt::format("an image of {} cannot have {} levels",
                                   to_string(metadata.shape()), options.levels.value_or(0)));
    }
    for (int axis = first_spatial; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      level.halving[axis] = 2;
      if (unit[axis] % 2 == 1 && unit[axis] < shape[axis])
        level.piece[axis] = std::min(2 * unit[axis], shape[axis]);
      shape[axis] /= 2;
    }
  }
}

std::int64_t Pyramid::host_bytes(const std::vector<Level>& levels, DType dtype) {
  std::int64_t most = 0;
  for (const Level& level : std::span(levels).subspan(1))
    most = std::max(most, size_of(level.piece, dtype) + scratch_bytes_for(level, dtype));
  return thread_count() * most;
}

Pyramid::Pyramid(std::vector<Level> levels, const Delivery& delivery, fs::path folder)
    : levels_(std::move(levels)),
      dtype_(delivery.dtype),
      stop_(delivery.stop),
      folder_(std::move(folder)) {
  if (levels_.size() == 1) return;
  if (std::error_code absent;
      delivery.checkpoint && !fs::exists(delivery.folder / "means-1", absent))
    throw JournalError("the means of its coarser levels are missing");
  means_ = open_means(delivery.folder.empty() ? folder_ : delivery.folder, 1);
}

detail::Descriptor Pyramid::open_means(const fs::path& folder, std::size_t level) const {
  detail::Descriptor file = io::open_to_write(folder / fmt::format("means-{}", level));
  const Shape record = means_of(levels_[level - 1]);
  io::resize(file, toolkit::Grid(Box::whole(levels_[level].shape), record).size() *
                       size_of(record, dtype_));
  return file;
}

void Pyramid::add(const ConstBlock& piece, std::span<std::byte> scratch) const {
  if (means_) write_means(means_, levels_[0], levels_[1].shape, piece, scratch);
}

void Pyramid::sync(const std::stop_token& stop) const {
  if (means_) means_.sync(stop);
}

std::vector<Node> Pyramid::write_coarse_levels(const fs::path& image,
                                               const Storage& storage) const {
  std::vector<Node> nodes;
  detail::Descriptor latest;
  for (std::size_t number = 1; number < levels_.size(); ++number) {
    const Level& level = levels_[number];
    const MeansReader reader(number == 1 ? means_ : latest, levels_[number - 1], level.shape,
                             dtype_);
    detail::Descriptor next =
        number + 1 < levels_.size() ? open_means(folder_, number + 1) : detail::Descriptor();
    ArrayWriter writer(image / std::to_string(number), {level.shape, dtype_}, level.storage_chunk,
                       storage);

    const std::int64_t scratch_bytes = scratch_bytes_for(level, dtype_);
    std::vector<detail::Allocation> memory(thread_count());
    const toolkit::Grid pieces(Box::whole(level.shape), level.piece);
    io::on_threads(thread_count(), pieces.size(), [&](int thread, std::int64_t i) {
      throw_if_stopped(stop_);
      if (!memory[thread])
        memory[thread] = detail::allocate_pages(scratch_bytes + size_of(level.piece, dtype_));
      const std::span scratch(memory[thread].get(), scratch_bytes);
      const Block piece{scratch.data() + scratch_bytes, dtype_, pieces[i]};
      reader.read(io::Region::of(piece.box), piece.data, scratch);
      writer.chunks().write(piece, scratch);
      if (next) write_means(next, level, levels_[number + 1].shape, piece, scratch);
    });
    writer.close();
    nodes.push_back(writer.node());
    // The means need never reach the disk, unless a journal has them.
    unlink((folder_ / fmt::format("means-{}", number)).c_str());
    latest = std::move(next);
  }
  return nodes;
}

std::vector<Index> Pyramid::factors() const {
  std::vector<Index> factors;
  Index factor = Index::filled(levels_[0].shape.rank(), 1);
  for (const Level& level : levels_) {
    factors.push_back(factor);
    for (int axis = 0; axis < factor.rank(); ++axis) factor[axis] *= level.halving[axis];
  }
  return factors;
}

}  // namespace headrace::zarr
