// Each kind of task has a kernel. A row of its grid is a batch, and a column is a task of that.

#include <headrace/words.hpp>

#include "inflate.hpp"
#include "lz4.hpp"
#include "short_lz4.hpp"
#include "tasks.hpp"
#include "zstd_frame.hpp"
#include "zstd_literals.hpp"
#include "zstd_sequences.hpp"

namespace headrace::device_codecs {
namespace {

HEADRACE_HD Buffers buffers_of(const Batch& batch, const Stream& stream) {
  return {batch.base + stream.in, stream.in_bytes, batch.base + stream.out, stream.out_bytes};
}

struct FletcherVerifier {
  using Threads = Team<512>;
  using Memory = NoMemory;

  HEADRACE_HD FletcherVerifier(Threads& team, Memory& /*memory*/, const Buffers& buffers)
      : team(team), buffers(buffers) {}

  [[nodiscard]] HEADRACE_HD bool run() const {
    const int bytes = buffers.in_bytes - static_cast<int>(sizeof(Word));
    return checksum_of<Fletcher32>(team, buffers.in, bytes) == load<Word>(buffers.in + bytes);
  }

  Threads& team;
  Buffers buffers;
};

struct Copier {
  using Threads = Team<256>;
  using Memory = NoMemory;

  HEADRACE_HD Copier(Threads& team, Memory& /*memory*/, const Buffers& buffers)
      : team(team), buffers(buffers) {}

  [[nodiscard]] HEADRACE_HD bool run() const {
    copy_bytes(team, buffers.out, buffers.in, buffers.in_bytes);
    return true;
  }

  Threads& team;
  Buffers buffers;
};

struct Work {
  template <class Threads>
  HEADRACE_HD void report(Threads& team, bool sound) const {
    if (!sound) team.for_each(1, [&](int /*thread*/) { atomic_or(*corrupt, 1); });
  }

  const Batch* batches;
  Word* corrupt;
};

template <Task Kind, class Decoder, int Teams>
struct DecodeStreams : Work {
  using Threads = Decoder::Threads;
  using Memory = Decoder::Memory;
  [[maybe_unused]] static constexpr int teams_per_multiprocessor = Teams;

  HEADRACE_HD void operator()(Threads& team, Memory& memory, int column, int row) const {
    const Batch& batch = batches[row];
    if (column >= batch.count(Kind)) return;
    report(team, Decoder(team, memory, buffers_of(batch, batch.items<Stream>(Kind)[column])).run());
  }
};

/// One team takes the sequences of some blocks, and the next their literals.
struct DecodeZstdBlocks : Work {
  using Threads = Team<32>;
  static constexpr int blocks = Threads::size / zstd::lanes_per_block;
  union Memory {
    zstd::SequenceDecoder sequences[blocks];
    zstd::LiteralDecoder literals[blocks];
  };
  [[maybe_unused]] static constexpr int teams_per_multiprocessor = 8;

  HEADRACE_HD void operator()(Threads& team, Memory& memory, int column, int row) const {
    const Batch& batch = batches[row];
    const int first = column / 2 * blocks;
    const auto all_pass = [&](const auto& phase) {
      return !team.any([&](int thread) {
        const int place = thread / zstd::lanes_per_block;
        return first + place < batch.count(Task::zstd_block) &&
               !phase(place, batch.items<zstd::Block>(Task::zstd_block)[first + place],
                      thread % zstd::lanes_per_block);
      });
    };
    report(team, column % 2 == 0 ? decode_sequences(all_pass, memory, batch.base)
                                 : decode_literals(all_pass, memory, batch.base));
  }

  template <class AllPass>
  HEADRACE_HD static bool decode_sequences(const AllPass& all_pass, Memory& memory, Byte* base) {
    return all_pass([&](int i, const zstd::Block& block, int lane) {
             return memory.sequences[i].read_codes(base, block, lane);
           }) &&
           all_pass([&](int i, const zstd::Block& block, int lane) {
             return memory.sequences[i].decode(base, block, lane);
           });
  }

  template <class AllPass>
  HEADRACE_HD static bool decode_literals(const AllPass& all_pass, Memory& memory, Byte* base) {
    return all_pass([&](int i, const zstd::Block& block, int lane) {
             return memory.literals[i].read_code(base, block, lane);
           }) &&
           all_pass([&](int i, const zstd::Block& block, int lane) {
             memory.literals[i].fill_table(block, lane);
             return true;
           }) &&
           all_pass([&](int i, const zstd::Block& block, int lane) {
             return memory.literals[i].decode(base, block, lane);
           });
  }
};

struct WriteZstdFrames : Work {
  using Threads = zstd::FrameWriter::Threads;
  using Memory = zstd::FrameWriter::Memory;
  [[maybe_unused]] static constexpr int teams_per_multiprocessor = 1024 / Threads::size;

  HEADRACE_HD void operator()(Threads& team, Memory& memory, int column, int row) const {
    const Batch& batch = batches[row];
    // The sequences of a corrupt block are incomplete, and must not be followed.
    if (column >= batch.count(Task::zstd_frame) || team.on(0, [&] { return *corrupt; }) != 0)
      return;
    const ZstdFrame frame = batch.items<ZstdFrame>(Task::zstd_frame)[column];
    const zstd::Block* blocks = batch.items<zstd::Block>(Task::zstd_block) + frame.first_block;
    zstd::FrameWriter writer(team, memory, buffers_of(batch, frame.stream));
    bool sound = true;
    for (int i = 0; sound && i < frame.blocks; ++i)
      sound = writer.add(batch.base, blocks[i], frame.block_bytes);
    report(team, sound && writer.finish(frame.has_checksum));
  }
};

/// Turns the planes of a group into its elements, and puts those in their places.
template <class Element>
struct Unshuffler {
  static constexpr int size = sizeof(Element);

  /// @param from is null if the storage chunk is absent.
  /// @param offset is the number of the element that the planes begin with.
  HEADRACE_HD void place(const Unshuffling& task, Group group, const Byte* from,
                         int offset = 0) const {
    const Elements<Element> elements = elements_of(group, from, task);
    group.first += offset;
    visit_places<Element>(
        task.placement, group, [&](Elements<Element>& all) { all = elements; },
        [&](Element& one, int i) { one = elements.values[i]; });
  }

  HEADRACE_HD Elements<Element> elements_of(const Group& group, const Byte* from,
                                            const Unshuffling& task) const {
    if (from && group.planes == Shuffle::Planes::none && group.count == group_size && !big_endian)
      return load<Elements<Element>>(from + group.slice(0, size).offset);
    Elements<Element> elements{};
    HEADRACE_UNROLL
    for (int byte = 0; byte < size; ++byte) {
      const int stored = big_endian ? size - 1 - byte : byte;
      const std::uint64_t plane = from ? plane_of(group, from, stored)
                                       : (task.fill >> 8 * stored & 0xff) * 0x0101'0101'0101'0101;
      // The high bytes of counts are mostly zero.
      if (plane != 0)
        elements.add_plane(byte, group.planes == Shuffle::Planes::bits ? transposed(plane) : plane);
    }
    return elements;
  }

  HEADRACE_HD static std::uint64_t plane_of(const Group& group, const Byte* from, int byte) {
    const auto [offset, pitch] = group.slice(byte, size);
    if (group.planes == Shuffle::Planes::bytes) return load<std::uint64_t>(from + offset);
    Word halves[2] = {};
    HEADRACE_UNROLL
    for (int i = 0; i < group_size; ++i) {
      if (i < group.count) halves[i / 4] += Word{from[offset + i * pitch]} << 8 * (i % 4);
    }
    return std::uint64_t{halves[1]} << 32 | halves[0];
  }

  bool big_endian;
};

template <class Element>
struct PlaceBitPlanes : Work {
  using Threads = ShortLz4Decoder::Threads;
  struct Memory {
    Byte planes[BitPlaneBlock::max_bytes];
  };
  [[maybe_unused]] static constexpr int teams_per_multiprocessor = 24;

  HEADRACE_HD void operator()(Threads& team, Memory& memory, int column, int row) const {
    const Batch& batch = batches[row];
    if (column >= batch.count(Task::lz4_bit_planes)) return;
    const BitPlaneBlock block = batch.items<BitPlaneBlock>(Task::lz4_bit_planes)[column];
    const Buffers buffers{batch.base + block.in, block.in_bytes, memory.planes,
                          block.count * unshuffler.size};
    if (!ShortLz4Decoder(team, buffers).run()) return report(team, false);
    const Unshuffling& task = batch.items<Unshuffling>(Task::place)[block.unshuffling];
    team.for_each(block.count / group_size, [&](int number) {
      unshuffler.place(task, Group::of_bit_planes(block.count, number), memory.planes, block.first);
    });
  }

  Unshuffler<Element> unshuffler;
};

/// A storage chunk takes several columns, each with a tile of its groups.
template <class Element>
struct PlaceElements : Work {
  using Threads = Team<256>;
  using Memory = NoMemory;
  [[maybe_unused]] static constexpr int teams_per_multiprocessor = 4;
  static constexpr int tile_groups = 4 * Threads::size;

  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int column, int row) const {
    const Batch& batch = batches[row];
    if (column / tiles >= batch.count(Task::place)) return;
    const Unshuffling& task = batch.items<Unshuffling>(Task::place)[column / tiles];
    const Shuffle shuffle = task.shuffle;
    const int count = task.elements;
    const Byte* base = batch.base;
    const int first = task.first_group + column % tiles * tile_groups;
    const int groups = std::min(Group::count_in(shuffle, count) - first, int{tile_groups});
    team.for_each(groups, [&](int number) {
      unshuffler.place(task, Group(shuffle, count, first + number),
                       task.is_absent ? nullptr : base + task.from);
    });
  }

  Unshuffler<Element> unshuffler;
  int tiles;
};

void decode_rows(CudaStream stream, const Launch& launch, int rows, const Work& work) {
  const auto most = [&](Task task) { return launch.most_tasks[static_cast<int>(task)]; };
  const auto run =
      [&]<Task Kind, class Decoder, int Teams>(const DecodeStreams<Kind, Decoder, Teams>& kernel) {
        launch_teams(stream, most(Kind), rows, kernel);
      };
  run(DecodeStreams<Task::verify_fletcher32, FletcherVerifier, 2>{work});
  run(DecodeStreams<Task::copy, Copier, 4>{work});
  run(DecodeStreams<Task::inflate, deflate::Inflater, 3>{work});
  run(DecodeStreams<Task::lz4, Lz4Decoder, 4>{work});
  launch_teams(stream,
               2 * static_cast<int>(ceil_div(most(Task::zstd_block), DecodeZstdBlocks::blocks)),
               rows, DecodeZstdBlocks{work});
  launch_teams(stream, most(Task::zstd_frame), rows, WriteZstdFrames{work});
  dispatch_width(launch.element_bytes, [&]<class Element>(Element) {
    launch_teams(stream, most(Task::lz4_bit_planes), rows,
                 PlaceBitPlanes<Element>{work, {launch.big_endian}});
    const auto tiles =
        static_cast<int>(ceil_div(launch.most_groups, PlaceElements<Element>::tile_groups));
    launch_teams(stream, most(Task::place) * tiles, rows,
                 PlaceElements<Element>{work, {launch.big_endian}, tiles});
  });
}

}  // namespace

void decode(CudaStream stream, const Launch& launch, std::uint32_t* corrupt) {
  constexpr int max_grid_rows = 65535;
  // CUDA loads a kernel when it is first used, and waits for the card to be idle before it does. In
  // between two of these kernels, that would hold up every other thread's copies.
  decode_rows(stream, launch, 0, {});
  for (int first = 0; first < launch.batch_count; first += max_grid_rows) {
    decode_rows(stream, launch, std::min(launch.batch_count - first, max_grid_rows),
                {launch.batches + first, corrupt});
  }
}

}  // namespace headrace::device_codecs
