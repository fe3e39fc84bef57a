#include <headrace/words.hpp>

#include "deflate.hpp"
#include "device_codecs/common/checksums.hpp"
#include "encoding.hpp"
#include "lz4.hpp"
#include "zstd.hpp"

namespace headrace::device_codecs {
namespace {

using Format = Encoding::Format;

/// Bitshuffle puts each block's length before it.
constexpr int length_bytes = 4;

/// One team would take longer over the checksum of a large frame than all of them to compress it.
constexpr int checksum_part_bytes = 128 << 10;

struct Traits {
  int header_bytes;
  int checksum_bytes;
  int token_bytes;  ///< The work area that each byte takes.
  /// These are rough figures from an H100 and its host, in bytes a second.
  double rate_of_a_core;
  double rate_of_a_multiprocessor;
};

HEADRACE_HD Traits traits_of(Format format) {
  constexpr int token = sizeof(deflate::Token);
  switch (format) {
    case Format::zlib: return {2, 4, token, 0.06e9, 0.5e9};
    case Format::bitshuffle_lz4: return {12, 4, 0, 0.5e9, 1e9};
    case Format::zstd: return {zstd::frame_header_bytes, 4, token, 0.25e9, 0.5e9};
    default: return {zstd::frame_header_bytes, 0, token, 0.25e9, 0.35e9};
  }
}

/// Where everything lies while one chunk is encoded.
struct Workspace : Encoding {
  /// Where a compressed segment goes in its storage chunk.
  struct Part {
    int offset;
    int bytes;
  };

  /// The planes lie where the result will, which has no other use until they are compressed.
  Workspace(const Encoding& encoding, int storage_chunks, std::byte* work, std::byte* encoded)
      : Encoding(encoding),
        count(storage_chunks),
        ends(reinterpret_cast<std::int64_t*>(encoded)),
        packed(reinterpret_cast<Byte*>(ends + count)),
        planes(reinterpret_cast<Byte*>(encoded) + aligned(count * sizeof *ends)),
        compressed(reinterpret_cast<Byte*>(work)),
        sums(reinterpret_cast<RunningSums*>(room_of(count * segments))),
        sizes(reinterpret_cast<int*>(sums + std::int64_t{count} * checksum_parts)),
        parts(reinterpret_cast<Part*>(sizes + count)),
        tokens(reinterpret_cast<deflate::Token*>(parts + std::int64_t{count} * segments)) {}

  [[nodiscard]] HEADRACE_HD Byte* planes_of(int number) const {
    return planes + number * aligned(plain_bytes);
  }
  [[nodiscard]] HEADRACE_HD Byte* packed_of(int number) const {
    return packed + ends[number] - sizes[number];
  }

  [[nodiscard]] HEADRACE_HD int bytes_before_checksum(int number) const {
    return sizes[number] - traits_of(format).checksum_bytes;
  }

  /// Segments are numbered through all storage chunks.
  [[nodiscard]] HEADRACE_HD Byte* room_of(int segment) const {
    return compressed + std::int64_t{segment} * segment_room;
  }
  [[nodiscard]] HEADRACE_HD int first_of(int segment) const {
    return segment % segments * segment_bytes;
  }
  [[nodiscard]] HEADRACE_HD int bytes_of(int segment) const {
    return std::min(compressed_bytes - first_of(segment), segment_bytes);
  }
  [[nodiscard]] HEADRACE_HD bool is_last(int segment) const {
    return segment % segments == segments - 1;
  }

  int count;
  std::int64_t* ends;
  Byte* packed;
  Byte* planes;
  Byte* compressed;
  RunningSums* sums;
  int* sizes;  ///< The bytes of each storage chunk, once it is packed.
  Part* parts;
  deflate::Token* tokens;
};

/// A chunk's buffer, cut into storage chunks. Axes that those span whole are merged with the one
/// before them, so that rows are long.
struct Tiling {
  Tiling(const Shape& chunk, const Shape& storage_chunk) {
    for (int axis = 0; axis < chunk.rank(); ++axis) {
      if (axis > 0 && chunk[axis] == storage_chunk[axis]) {
        shape[shape.rank() - 1] *= chunk[axis];
        unit[unit.rank() - 1] *= chunk[axis];
      } else {
        shape.push_back(chunk[axis]);
        unit.push_back(storage_chunk[axis]);
      }
    }
    for (int axis = 0; axis < shape.rank(); ++axis)
      counts.push_back(ceil_div(shape[axis], unit[axis]));
  }

  /// Where an element of a storage chunk lies in the buffer, and how many follow it there with
  /// itself. None do if it lies past the array's edge.
  struct Run {
    std::int64_t offset = 0;
    int length = 0;
  };

  [[nodiscard]] HEADRACE_HD Run run_at(Word number, Word element) const {
    Run run;
    std::int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      const auto extent = static_cast<Word>(unit[axis]);
      const auto count = static_cast<Word>(counts[axis]);
      const std::int64_t place = std::int64_t{number % count} * extent + element % extent;
      if (place >= shape[axis]) return {};
      if (axis == shape.rank() - 1)
        run.length = static_cast<int>(
            std::min<std::int64_t>(extent - element % extent, shape[axis] - place));
      run.offset += place * stride;
      stride *= shape[axis];
      number /= count;
      element /= extent;
    }
    return run;
  }

  Shape shape;
  Shape unit;
  Shape counts;
};

template <int Size, int Teams, class Shared = NoMemory>
struct Step {
  using Threads = Team<Size>;
  using Memory = Shared;
  [[maybe_unused]] static constexpr int teams_per_multiprocessor = Teams;

  Workspace work;
};

/// A storage chunk takes several teams, each with a tile of its groups.
template <class Element>
struct ShuffleElements : Step<256, 4> {
  static constexpr int tile_groups = 4 * Threads::size;
  static constexpr int size = sizeof(Element);

  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int column, int /*row*/) const {
    const int count = work.plain_bytes / size;
    const int first = column % tiles * tile_groups;
    Byte* planes = work.planes_of(column / tiles);
    const int groups = std::min(Group::count_in(work.shuffle, count) - first, int{tile_groups});
    team.for_each(groups, [&](int number) {
      const Group group(work.shuffle, count, first + number);
      const Elements<Element> elements = gathered(column / tiles, group);
      if (work.shuffle.shuffled == 0 && group.count == group_size) {
        reinterpret_cast<Elements<Element>*>(planes)[first + number] = elements;
        return;
      }
      HEADRACE_UNROLL
      for (int byte = 0; byte < size; ++byte) store(planes, group, byte, elements.plane(byte));
    });
  }

  /// What lies past the array's edges is zero.
  [[nodiscard]] HEADRACE_HD Elements<Element> gathered(int number, const Group& group) const {
    Tiling::Run run = tiling.run_at(number, group.first);
    // A load reads one word more than it keeps, which must lie in the buffer too.
    if (run.length >= group_size && run.offset + group_size + 4 <= total)
      return load<Elements<Element>>(reinterpret_cast<const Byte*>(from + run.offset));
    Elements<Element> elements{};
    HEADRACE_UNROLL
    for (int i = 0; i < group_size; ++i) {
      if (i >= group.count) continue;
      if (i > 0 && run.length == 0) run = tiling.run_at(number, group.first + i);
      if (run.length == 0) continue;
      elements.values[i] = from[run.offset++];
      --run.length;
    }
    return elements;
  }

  HEADRACE_HD static void store(Byte* planes, const Group& group, int byte, std::uint64_t bytes) {
    const auto [offset, pitch] = group.slice(byte, size);
    if (group.planes == Shuffle::Planes::bits) bytes = transposed(bytes);
    if (pitch == 1 && group.count == group_size) return store_unaligned(planes + offset, bytes);
    HEADRACE_UNROLL
    for (int i = 0; i < group_size; ++i) {
      if (i < group.count) planes[offset + i * pitch] = static_cast<Byte>(bytes >> 8 * i);
    }
  }

  const Element* from;
  std::int64_t total;
  Tiling tiling;
  int tiles;
};

/// The encoder is one that takes the matches of a MatchFinder.
template <class Encoder>
struct EncodeSegments : Step<Encoder::Threads::size, 4, typename Encoder::Memory> {
  HEADRACE_HD void operator()(Encoder::Threads& team, Encoder::Memory& memory, int segment,
                              int /*row*/) const {
    const Workspace& work = this->work;
    // The hash tables would forget most of a longer history.
    constexpr int history_bytes = 16 << 10;
    const int first = work.first_of(segment);
    const int bytes =
        Encoder(team, memory)
            .run({work.planes_of(segment / work.segments) + first, work.bytes_of(segment),
                  std::min(first, int{history_bytes}), row_bytes, period},
                 work.is_last(segment), work.tokens + std::int64_t{segment} * work.segment_bytes,
                 work.room_of(segment));
    team.for_each(1, [&](int /*thread*/) { work.parts[segment].bytes = bytes; });
  }

  int row_bytes;
  int period;
};

/// The last segment is followed by the elements that make no whole group, as they are.
struct EncodeLz4Segments : Step<Lz4Encoder::Threads::size, 16, Lz4Encoder::Memory> {
  HEADRACE_HD void operator()(Threads& team, Memory& memory, int segment, int /*row*/) const {
    const Byte* planes = work.planes_of(segment / work.segments);
    Byte* out = work.room_of(segment);
    const int bytes = Lz4Encoder(team, memory, out + length_bytes)
                          .run(planes + work.first_of(segment), work.bytes_of(segment));
    const int rest = work.is_last(segment) ? work.plain_bytes - work.compressed_bytes : 0;
    copy_bytes(team, out + length_bytes + bytes, planes + work.compressed_bytes, rest);
    team.for_each(1, [&](int /*thread*/) {
      store_big_endian(out, bytes, length_bytes);
      work.parts[segment].bytes = length_bytes + bytes + rest;
    });
  }
};

/// Calls `put(i, sum)` with the sum of `value(j)` for all `j` below each `i`, and returns the
/// total.
template <class Threads, class Value, class Put>
HEADRACE_HD std::int64_t scan_all(Threads& team, int count, const Value& value, const Put& put) {
  std::int64_t total = 0;
  for (int first = 0; first < count; first += Threads::size) {
    typename Threads::template Local<std::int64_t> before;
    const std::int64_t added = team.scan(before, [&](int thread) -> std::int64_t {
      return first + thread < count ? value(first + thread) : 0;
    });
    team.for_each(std::min(count - first, int{Threads::size}),
                  [&](int thread) { put(first + thread, total + before[thread]); });
    total += added;
  }
  return total;
}

struct SumUpStorageChunks : Step<512, 2> {
  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int number, int /*row*/) const {
    Workspace::Part* parts = work.parts + std::int64_t{number} * work.segments;
    const int header = traits_of(work.format).header_bytes;
    const std::int64_t bytes = scan_all(
        team, work.segments, [&](int i) { return parts[i].bytes; },
        [&](int i, std::int64_t before) { parts[i].offset = header + static_cast<int>(before); });
    team.for_each(1, [&](int /*thread*/) {
      work.sizes[number] = header + static_cast<int>(bytes) + traits_of(work.format).checksum_bytes;
    });
  }
};

struct ListEnds : Step<512, 1> {
  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int /*column*/,
                              int /*row*/) const {
    scan_all(
        team, work.count, [&](int i) { return work.sizes[i]; },
        [&](int i, std::int64_t before) { work.ends[i] = before + work.sizes[i]; });
  }
};

struct PackSegments : Step<128, 8> {
  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int segment, int /*row*/) const {
    const auto [offset, bytes] = work.parts[segment];
    Byte* out = work.packed_of(segment / work.segments);
    copy_bytes(team, out + offset, work.room_of(segment), bytes);
    if (work.first_of(segment) == 0) team.for_each(1, [&](int /*thread*/) { store_header(out); });
  }

  HEADRACE_HD void store_header(Byte* out) const {
    constexpr int deflate_with_the_whole_window = 0x785e;
    if (work.format == Format::zlib) return store_big_endian(out, deflate_with_the_whole_window, 2);
    if (work.format != Format::bitshuffle_lz4)
      return zstd::store_frame_header(out, work.plain_bytes);
    store_big_endian(out, work.plain_bytes, 8);
    store_big_endian(out + 8, work.segment_bytes, 4);
  }
};

/// Adler's checksum is of the planes, which packing overwrites.
struct SumPlanes : Step<256, 4> {
  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int part, int /*row*/) const {
    const int first = part % work.checksum_parts * checksum_part_bytes;
    const RunningSums sums = Adler32::of_part(team, work.planes_of(part / work.checksum_parts),
                                              work.plain_bytes, first, first + checksum_part_bytes);
    team.for_each(1, [&](int /*thread*/) { work.sums[part] = sums; });
  }
};

/// Fletcher's is of what is stored.
struct SumPacked : Step<256, 4> {
  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int part, int /*row*/) const {
    const int number = part / work.checksum_parts;
    const int first = part % work.checksum_parts * checksum_part_bytes;
    const RunningSums sums =
        Fletcher32::of_part(team, work.packed_of(number), work.bytes_before_checksum(number), first,
                            first + checksum_part_bytes);
    team.for_each(1, [&](int /*thread*/) { work.sums[part] = sums; });
  }
};

template <class Checksum>
struct StoreChecksums : Step<32, 16> {
  HEADRACE_HD void operator()(Threads& team, Memory& /*memory*/, int number, int /*row*/) const {
    const RunningSums* parts = work.sums + std::int64_t{number} * work.checksum_parts;
    const RunningSums all = Checksum::total(team, [&](int thread) {
      RunningSums own{};
      for (int i = thread; i < work.checksum_parts; i += Threads::size)
        own = {own.terms + parts[i].terms, own.sums + parts[i].sums};
      return own;
    });
    const Word sum = Checksum::finish(all, work.plain_bytes);
    team.for_each(1, [&](int /*thread*/) {
      store_big_endian(work.packed_of(number) + work.bytes_before_checksum(number),
                       work.format == Format::zlib ? sum : swap_bytes(sum), sizeof sum);
    });
  }
};

/// Planes differ in their statistics, so a segment had best lie within one.
int segment_bytes_for(int plane_bytes, int plain_bytes) {
  constexpr int most = deflate::MatchFinder<deflate::Deflater::Threads>::max_segment_bytes;
  constexpr int worth_its_codes = 1024;
  const int whole = plane_bytes >= worth_its_codes ? plane_bytes : plain_bytes;
  return static_cast<int>(ceil_div(whole, ceil_div(whole, most)));
}

}  // namespace

Encoding::Encoding(Format format, const Shape& storage_chunk, int element_bytes)
    : format(format),
      storage_chunk(storage_chunk),
      element_bytes(element_bytes),
      plain_bytes(static_cast<int>(storage_chunk.product()) * element_bytes) {
  const int elements = plain_bytes / element_bytes;
  if (format != Format::bitshuffle_lz4) {
    const bool is_bare = format == Format::bare_zstd;
    if (!is_bare) shuffle = {Shuffle::Planes::bytes, elements, elements};
    segment_bytes = segment_bytes_for(is_bare ? plain_bytes : elements, plain_bytes);
    if (is_bare) segment_bytes = static_cast<int>(round_up(segment_bytes, element_bytes));
    // This is room enough for zstd too, whose block grows only by its header.
    segment_room = static_cast<int>(aligned(segment_bytes + deflate::Deflater::most_growth));
    compressed_bytes = plain_bytes;
  } else {
    segment_bytes = Lz4Encoder::max_block_bytes;
    shuffle = {Shuffle::Planes::bits, segment_bytes / element_bytes,
               elements - elements % group_size};
    segment_room = static_cast<int>(
        aligned(length_bytes + Lz4Encoder::room_for(std::min(segment_bytes, plain_bytes)) +
                group_size * element_bytes));
    compressed_bytes = shuffle.shuffled * element_bytes;
  }
  segments = static_cast<int>(ceil_div(compressed_bytes, segment_bytes));
  const std::int64_t most_bytes =
      traits_of(format).header_bytes + std::int64_t{segments} * segment_room;
  checksum_parts = static_cast<int>(ceil_div(most_bytes, checksum_part_bytes));
}

DeviceCosts Encoding::costs() const {
  const Traits traits = traits_of(format);
  const std::int64_t room = std::int64_t{segments} * segment_room;
  const std::int64_t tokens = std::int64_t{segment_bytes} * traits.token_bytes;
  return {.device_bytes = room + std::int64_t{4} * padding_bytes,
          .work_bytes = room + segments * (tokens + std::int64_t{sizeof(Workspace::Part)}) +
                        checksum_parts * std::int64_t{sizeof(RunningSums)} +
                        std::int64_t{sizeof(int)},
          .core_seconds = plain_bytes / traits.rate_of_a_core,
          .multiprocessor_seconds = plain_bytes / traits.rate_of_a_multiprocessor,
          .latency_seconds = 500e-6};
}

void Encoding::encode(CudaStream stream, const ConstBlock& chunk, std::byte* work_area,
                      std::byte* encoded) const {
  const Tiling tiling(chunk.box.shape, storage_chunk);
  const auto count = static_cast<int>(tiling.counts.product());
  const Workspace work(*this, count, work_area, encoded);
  dispatch_width(element_bytes, [&]<class Element>(Element) {
    const auto tiles =
        static_cast<int>(ceil_div(Group::count_in(shuffle, plain_bytes / element_bytes),
                                  ShuffleElements<Element>::tile_groups));
    launch_teams(
        stream, count * tiles, 1,
        ShuffleElements<Element>{
            {work}, reinterpret_cast<const Element*>(chunk.data), chunk.box.size(), tiling, tiles});
  });
  const int period = format == Format::bare_zstd ? element_bytes : 1;
  const std::int64_t row = period * storage_chunk[storage_chunk.rank() - 1];
  const int row_bytes = row <= deflate::max_distance ? static_cast<int>(row) : 0;
  if (format == Format::bitshuffle_lz4) {
    launch_teams(stream, count * segments, 1, EncodeLz4Segments{{work}});
  } else if (format == Format::zlib) {
    launch_teams(stream, count * segments, 1,
                 EncodeSegments<deflate::Deflater>{{work}, row_bytes, period});
    launch_teams(stream, count * checksum_parts, 1, SumPlanes{{work}});
  } else {
    launch_teams(stream, count * segments, 1,
                 EncodeSegments<zstd::BlockEncoder>{{work}, row_bytes, period});
  }
  launch_teams(stream, count, 1, SumUpStorageChunks{{work}});
  launch_teams(stream, 1, 1, ListEnds{{work}});
  launch_teams(stream, count * segments, 1, PackSegments{{work}});
  if (format == Format::zlib) {
    launch_teams(stream, count, 1, StoreChecksums<Adler32>{{work}});
  } else if (format != Format::bare_zstd) {
    launch_teams(stream, count * checksum_parts, 1, SumPacked{{work}});
    launch_teams(stream, count, 1, StoreChecksums<Fletcher32>{{work}});
  }
}

}  // namespace headrace::device_codecs
