#include <algorithm>
#include <random>
#include <vector>

#include <fmt/format.h>

#include <headrace/conformance.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>
#include <headrace/metadata.hpp>
#include <headrace/toolkit/grid.hpp>

#include "on_threads.hpp"

namespace headrace {
namespace {

constexpr std::byte untouched{0xa5};
constexpr std::int64_t guard_bytes = 64;

void require_rule(bool holds, const std::string& name, std::string_view broken) {
  if (!holds) throw Error(fmt::format("{}: {}", name, broken));
}

ConstBlock block_of(const HostArray& values) {
  const std::optional<DType> dtype = values.dtype();
  if (!dtype) throw UsageError("a source or a sink has no strings");
  return {values.bytes().data(), *dtype, Box::whole(values.shape())};
}

void require_sound_layout(const Layout& layout, const Shape& shape, const std::string& name) {
  const Shape& unit = layout.storage_chunk;
  require_rule(unit.rank() == 0 || (unit.rank() == shape.rank() && std::ranges::min(unit) > 0),
               name, "its storage chunk needs a positive extent for each axis");
  require_rule(layout.offset.rank() == 0 || layout.offset.rank() == unit.rank(), name,
               "its offset needs the axes of its storage chunk");
}

/// Returns pieces that tile an array, in a random order. They are whole storage chunks if need be.
std::vector<Box> random_pieces(const Shape& shape, const Layout& layout, std::mt19937& random) {
  const bool is_aligned = layout.decoded_whole && layout.storage_chunk.rank() > 0;
  Shape cell = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t unit = is_aligned ? layout.storage_chunk[axis] : 1;
    const std::int64_t units = std::max<std::int64_t>(ceil_div(shape[axis], unit), 1);
    cell[axis] =
        unit * std::uniform_int_distribution<std::int64_t>(ceil_div(units, 8), units)(random);
  }
  const toolkit::Grid grid(
      Box::whole(shape), cell,
      is_aligned && layout.offset.rank() > 0 ? layout.offset : Index::filled(shape.rank(), 0));
  std::vector<Box> pieces(grid.size());
  for (std::int64_t i = 0; i < grid.size(); ++i) pieces[i] = grid[i];
  std::ranges::shuffle(pieces, random);
  return pieces;
}

/// Calls `body(box, scratch)` for each piece, as a run's I/O threads would.
template <class Body>
void for_each_piece(const std::vector<Box>& pieces, const Layout& layout, const std::string& name,
                    const Body& body) {
  const std::int64_t bytes = std::max(layout.scratch_bytes, 3 * detail::page_bytes);
  io::on_threads(layout.serial ? 1 : 4, std::ssize(pieces), [&](int /*thread*/, std::int64_t i) {
    const detail::Allocation pages = detail::allocate_pages(bytes + guard_bytes);
    const std::span all(pages.get(), bytes + guard_bytes);
    std::ranges::fill(all, untouched);
    body(pieces[i], all.first(bytes));
    require_rule(std::ranges::count(all.last(guard_bytes), untouched) == guard_bytes, name,
                 "it writes past its scratch");
  });
}

void write_all(Sink& sink, const ConstBlock& values, std::mt19937& random) {
  sink.describe(Metadata(values.box.shape));
  const Layout layout = sink.layout(values.box.shape, values.dtype);
  require_sound_layout(layout, values.box.shape, sink.name());
  sink.begin({values.box.shape, values.dtype});
  for_each_piece(random_pieces(values.box.shape, layout, random), layout, sink.name(),
                 [&](const Box& box, std::span<std::byte> scratch) {
                   HostArray piece(box.shape, values.dtype);
                   copy_box({piece.bytes().data(), values.dtype, box}, values, box);
                   sink.write({piece.bytes().data(), values.dtype, box}, scratch);
                   // The memory of a piece is the run's again as soon as it has been written.
                   std::ranges::fill(piece.bytes(), untouched);
                 });
  sink.finish();
}

}  // namespace

void check_source(const Source& source, const HostArray& expected) {
  const ConstBlock all = block_of(expected);
  const std::string& name = source.name();
  require_rule(source.shape() == expected.shape() && source.dtype() == all.dtype, name,
               fmt::format("it is {} {}", to_string(source.shape()), to_string(source.dtype())));
  require_rule(source.metadata().shape() == source.shape(), name,
               "its metadata is of another shape");
  const Layout layout = source.layout();
  require_sound_layout(layout, source.shape(), name);
  const std::string signature = source.signature();

  std::mt19937 random(1);
  for (int round = 0; round < 6; ++round) {
    // A chunk's halo cuts storage chunks, whatever the layout says.
    const std::vector<Box> pieces =
        random_pieces(source.shape(), round % 2 == 0 ? layout : Layout{}, random);
    for (const Box& box : pieces) source.require(box);
    source.begin();
    for_each_piece(pieces, layout, name, [&](const Box& box, std::span<std::byte> scratch) {
      std::vector<std::byte> wanted(size_of(box.shape, all.dtype) + guard_bytes, untouched);
      std::vector<std::byte> found = wanted;
      copy_box({wanted.data(), all.dtype, box}, all, box);
      source.read({found.data(), all.dtype, box}, scratch);
      require_rule(found == wanted, name,
                   "it gives other values for " + to_string(box) + ", or writes past them");
    });
    source.verify();
  }
  require_rule(source.signature() == signature, name,
               "its signature changes although its values do not");
}

void check_sink(const std::function<std::shared_ptr<Sink>()>& make_sink, const HostArray& values,
                const std::function<std::optional<HostArray>()>& read_back) {
  std::mt19937 random(1);
  const std::optional<HostArray> before = read_back();
  std::shared_ptr<Sink> sink = make_sink();
  write_all(*sink, block_of(values), random);
  sink->abandon();
  require_rule(read_back() == before, sink->name(),
               "it changes its destination although it is abandoned");

  sink = make_sink();
  write_all(*sink, block_of(values), random);
  require_rule(read_back() == before, sink->name(), "it changes its destination before it commits");
  sink->commit();
  require_rule(read_back() == values, sink->name(),
               "its destination has other values than were written");
}

}  // namespace headrace
