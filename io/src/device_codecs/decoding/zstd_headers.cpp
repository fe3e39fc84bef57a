#include "zstd_headers.hpp"

#include <algorithm>

#include <headrace/error.hpp>

namespace headrace::device_codecs::zstd {
namespace {

void require(bool holds) {
  if (!holds) throw IoError("a device cannot decode the frame");
}

Bytes take(Bytes& in, std::size_t bytes) {
  require(bytes <= in.size());
  return std::exchange(in, in.subspan(bytes)).first(bytes);
}

std::uint64_t take_little_endian(Bytes& in, std::size_t bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, take(in, bytes).data(), bytes);
  return value;
}

unsigned first_byte(Bytes in) { return static_cast<unsigned>(take_little_endian(in, 1)); }

/// Fills in what the frame's header says.
void read_header(Bytes& in, ZstdFrame& frame) {
  require(take_little_endian(in, 4) == magic_number);
  const std::uint64_t flags = take_little_endian(in, 1);
  constexpr unsigned dictionary_and_reserved = 0x0b;
  require((flags & dictionary_and_reserved) == 0);
  frame.has_checksum = (flags & 4) != 0;
  const bool is_one_window = (flags & 0x20) != 0;
  std::uint64_t window = frame.stream.out_bytes;
  if (!is_one_window) {
    const std::uint64_t code = take_little_endian(in, 1);
    require(code / 8 <= 17);
    window = (8 + code % 8) << (7 + code / 8);
  }
  frame.block_bytes = static_cast<int>(std::min<std::uint64_t>(window, max_block_bytes));
  if (flags >> 6 == 0 && !is_one_window) return;
  const std::size_t size_bytes = 1U << (flags >> 6);
  const std::uint64_t size = take_little_endian(in, size_bytes) + (size_bytes == 2 ? 256 : 0);
  require(std::cmp_equal(size, frame.stream.out_bytes));
}

/// Describes a frame's blocks in turn. It remembers the codes that later ones may use again.
class BlockReader {
 public:
  BlockReader(BatchWriter& batch, int block_bytes) : batch_(batch), block_bytes_(block_bytes) {}

  /// @return whether it was the last.
  bool add_next(Bytes& in) {
    const std::uint64_t header = take_little_endian(in, 3);
    const std::size_t bytes = header >> 3;
    const auto kind = static_cast<Kind>(header >> 1 & 3);
    require(kind != Kind::reused && std::cmp_less_equal(bytes, block_bytes_));
    block_.sequence_count = 0;
    if (kind == Kind::compressed) {
      require(bytes >= 3 && bytes < max_block_bytes);
      Bytes content = take(in, bytes);
      read_literals(content);
      read_sequences(content);
    } else {
      read_plain_literals(in, kind, bytes);
    }
    block_.end = batch_.place_of(in.data());
    block_.sequences = batch_.allocate(DecodedSequences::bytes_for(block_.sequence_count));
    batch_.add(Task::zstd_block, block_);
    return (header & 1) != 0;
  }

 private:
  static constexpr int absent = -1;

  void read_plain_literals(Bytes& in, Kind kind, std::size_t count) {
    block_.coded_literals = batch_.place_of(take(in, kind == Kind::raw ? count : 1).data());
    set_literals(kind == Kind::raw ? Block::Literals::in_place : Block::Literals::repeated, count);
  }

  void set_literals(Block::Literals coding, std::size_t count) {
    require(std::cmp_less_equal(count, block_bytes_));
    block_.coding = coding;
    block_.literal_count = static_cast<int>(count);
    block_.literals = coding == Block::Literals::in_place ? block_.coded_literals
                                                          : batch_.allocate(block_.literal_count);
  }

  void read_literals(Bytes& in) {
    const auto kind = static_cast<Kind>(first_byte(in) & 3);
    const unsigned format = first_byte(in) >> 2 & 3;
    if (kind == Kind::raw || kind == Kind::repeated) {
      const std::uint64_t count = format % 2 == 0 ? take_little_endian(in, 1) >> 3
                                                  : take_little_endian(in, 2 + format / 2) >> 4;
      return read_plain_literals(in, kind, count);
    }
    const unsigned header_bytes = std::max(format, 1U) + 2;
    const unsigned size_bits = 4 * header_bytes - 2;
    const std::uint64_t sizes = take_little_endian(in, header_bytes) >> 4;
    block_.coded_literals = batch_.place_of(take(in, sizes >> size_bits).data());
    block_.coded_literals_end = batch_.place_of(in.data());
    if (kind == Kind::compressed) block_.huffman_code = block_.coded_literals;
    const std::size_t count = sizes % (1U << size_bits);
    require(block_.huffman_code != absent && count > 0);
    set_literals(format == 0 ? Block::Literals::one_stream : Block::Literals::four_streams, count);
  }

  void read_sequences(Bytes in) {
    std::uint64_t count = take_little_endian(in, 1);
    if (count == 0) return require(in.empty());
    if (count == 255) {
      count = 0x7f00 + take_little_endian(in, 2);
    } else if (count >= 128) {
      count = (count - 128) << 8 | take_little_endian(in, 1);
    }
    const unsigned modes = first_byte(in);
    require(count > 0 && count <= max_block_bytes / 3 && modes % 4 == 0);
    block_.sequence_count = static_cast<int>(count);
    block_.modes = batch_.place_of(in.data());
    for (int code = 0; code < code_count; ++code) {
      if ((modes >> (6 - 2 * code) & 3) != 3) block_.modes_of[code] = block_.modes;
      require(block_.modes_of[code] != absent);
    }
  }

  BatchWriter& batch_;
  int block_bytes_;
  Block block_{.huffman_code = absent, .modes_of = {absent, absent, absent}};
};

}  // namespace

void add_frame(BatchWriter& batch, Bytes frame, std::size_t first, std::size_t bytes) {
  ZstdFrame task{.stream = batch.stream(frame, first, bytes),
                 .first_block = batch.count(Task::zstd_block)};
  read_header(frame, task);
  BlockReader blocks(batch, task.block_bytes);
  // Each block takes the host a task, so a frame of tiny ones must not make millions.
  for (bool last = false; !last; ++task.blocks) {
    require(std::cmp_less_equal(task.blocks, 16 + bytes / 512));
    last = blocks.add_next(frame);
  }
  require(frame.size() == (task.has_checksum ? sizeof(std::uint32_t) : 0));
  batch.add(Task::zstd_frame, task);
}

}  // namespace headrace::device_codecs::zstd
