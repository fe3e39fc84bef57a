#include "unprocessed.hpp"

#include <random>

#include <fmt/format.h>

#include <headrace/toolkit/text.hpp>

#include "atomic_file.hpp"
#include "disk_space.hpp"
#include "npy.hpp"

namespace headrace::flat {
namespace {

void save_frames(const detail::FrameRing& ring, const Box& frames,
                 const std::filesystem::path& path) {
  io::AtomicFile atomic_file(io::writable_place(path));
  const detail::Descriptor& file = atomic_file.file();
  fchmod(file.number(), S_IRUSR | S_IWUSR);
  std::int64_t offset = write_npy_header(file, Metadata(frames.shape), ring.dtype(), false);
  io::reserve_up_to(file, offset + size_of(frames.shape, ring.dtype()));
  for (const ConstBlock& block : ring.blocks_of(frames)) {
    file.write(offset, {block.data, block.data + block.bytes()});
    offset += block.bytes();
  }
  atomic_file.install(true);
}

}  // namespace

std::string save_held_frames(const detail::FrameRing& ring,
                             const std::filesystem::path& destination) {
  const std::string name = fmt::format("{:.200}.unprocessed-{:08x}.npy",
                                       destination.stem().string(), std::random_device{}());
  std::error_code unset;
  const std::filesystem::path folders[]{std::filesystem::absolute(destination, unset).parent_path(),
                                        std::filesystem::temp_directory_path(unset)};
  std::string failure;
  for (Box frames = ring.held(); frames.shape[0] > 0; frames.shape[0] /= 2) {
    for (const std::filesystem::path& folder : folders) {
      try {
        save_frames(ring, frames, folder / name);
        return fmt::format("{} holds frames {} to {} as they came", (folder / name).string(),
                           frames.origin[0], frames.end(0) - 1);
      } catch (const std::exception& error) {
        failure = fmt::format("the frames that were still waiting are lost: {}", error.what());
      }
    }
  }
  return failure;
}

}  // namespace headrace::flat
