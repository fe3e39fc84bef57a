#include "store.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include <headrace/detail/assertion.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/locate_errors.hpp>
#include <headrace/toolkit/runs.hpp>

namespace headrace::detail {
namespace {

/// More are written no faster.
constexpr int most_scratch_files = 16;

}  // namespace

std::string Store::name() const {
  constexpr std::array places{"on the devices", "in pinned memory", "in host memory",
                              "in a scratch file"};
  return fmt::format("{} {}", name_, places.at(static_cast<std::size_t>(site_.place)));
}

bool Store::lies_in_place(int device, const Box& box) const {
  const Split& split = site_.split;
  const auto slab = std::ranges::find(split.slabs, device, &Split::Slab::device);
  if (slab == split.slabs.end() || !slab->box.contains(box)) return false;
  const Box block = Split::padded(slab->box, split.axis, split.halo);
  return Runs::between(block.shape, box.shape, box.shape, dtype_).counts.rank() == 0 &&
         block.offset_of(box.origin) * size_of(dtype_) % device_alignment == 0;
}

std::byte* Store::in_place(int device, const Box& box) const {
  return lies_in_place(device, box) ? part_on(device).block.address_of(box.origin) : nullptr;
}

const Store::Part& Store::part_on(int device) const {
  const auto part = std::ranges::find(contents_.parts, device, &Part::number);
  HEADRACE_ASSERT(part != contents_.parts.end());
  return *part;
}

Layout Store::layout() const {
  return {.storage_chunk = site_.tile, .in_memory = site_.place != Site::Place::scratch};
}

void Store::open(const Resources& resources) {
  contents_.owner = resources.host_meter;
  if (bytes() == 0) return;
  switch (site_.place) {
    case Site::Place::devices: return open_on_devices(resources);
    case Site::Place::scratch: return open_in_scratch(resources);
    default: return open_on_host(resources);
  }
}

void Store::close() {
  // Assigning would free the memory before it is unpinned.
  const Contents closed = std::exchange(contents_, {});
}

void Store::swap(Store& other) noexcept {
  std::swap(site_, other.site_);
  std::swap(contents_, other.contents_);
}

void Store::open_on_devices(const Resources& resources) {
  for (const auto& [number, box] : site_.split.slabs) {
    const std::shared_ptr<Device>& device = resources.devices[number];
    Block block{nullptr, dtype_, Split::padded(box, site_.split.axis, site_.split.halo)};
    Allocation memory;
    locate_errors<DeviceError>(
        [&] { return name_ + " on " + device->info().name; },
        [&] { memory = resources.device_memories[number]->allocate(block.bytes()); });
    block.data = memory.get();
    contents_.parts.push_back({number, device, box, nullptr, std::move(memory), block});
  }
}

void Store::open_on_host(const Resources& resources) {
  const std::int64_t bytes = this->bytes();
  Allocation memory = allocate_pages(bytes);
  const Block block{memory.get(), dtype_, held()};
  contents_.parts.push_back(
      {-1, nullptr, block.box, resources.host_meter->charge(bytes), std::move(memory), block});
  if (site_.place != Site::Place::pinned_host) return;

  // Pinning would fault the pages in too, but on one thread, and several times slower.
  parallel_for({.threads = resources.staging.threads}, ceil_div(bytes, page_bytes),
               huge_page_bytes / page_bytes, [&](std::int64_t page, std::int64_t end) {
                 for (; page < end; ++page) block.data[page * page_bytes] = {};
               });
  if (Pinning pinning = resources.pin(block.data, bytes)) {
    contents_.pinned =
        std::make_unique<Pinned>(Pinned{resources.pinned_meter->charge(bytes), std::move(pinning)});
  }
}

void Store::open_in_scratch(const Resources& resources) {
  locate_errors<IoError>(
      [&] {
        return name_ + " fits neither budget, and needs a --scratch folder with room for " +
               format_bytes(bytes());
      },
      [&] {
        contents_.file = std::make_unique<ScratchFile>(
            resources.scratch_folder(), std::min(resources.staging.threads, most_scratch_files),
            held(), dtype_, site_.tile);
      });
}

template <class Body>
void Store::for_each_tile(const Box& box, const Body& body) const {
  std::byte* memory = contents_.parts[0].block.data;
  Tiling(held(), site_.tile)
      .for_each_part(box, [&](const Box& part, const Box& tile, std::int64_t first) {
        body(part, Block{memory + first * size_of(dtype_), dtype_, tile});
      });
}

void Store::read(const Block& piece, std::span<std::byte> scratch) const {
  if (contents_.file) return contents_.file->read(piece, scratch);
  if (site_.place != Site::Place::devices) {
    return for_each_tile(piece.box,
                         [&](const Box& part, const Block& tile) { copy_box(piece, tile, part); });
  }
  for (const Part& part : contents_.parts) {
    const Box shared = intersection(piece.box, part.box);
    if (shared.empty()) continue;
    std::ignore =
        part.device->make_stream(StreamUse::copies)->copy(piece, part.block, shared)->result();
  }
}

void Store::write(const ConstBlock& piece, std::span<std::byte> scratch) const {
  if (contents_.file) return contents_.file->write(piece, scratch);
  for_each_tile(piece.box,
                [&](const Box& part, const Block& tile) { copy_box(tile, piece, part); });
}

}  // namespace headrace::detail
