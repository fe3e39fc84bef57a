#pragma once

#include "huffman.hpp"
#include "zstd_fse.hpp"

namespace headrace::device_codecs::zstd {

/// Encodes the literals of one block, with a Huffman code if that pays. It lies in shared memory.
///
/// zstd gives the longest codes the lowest values, where deflate gives them the highest. Deflate's
/// code for the bytes in falling order is therefore zstd's, with each bit flipped.
class LiteralEncoder {
 public:
  static constexpr int symbols = 256;

  HEADRACE_HD static int symbol_of(int byte) { return symbols - 1 - byte; }

  struct Plan {
    Kind kind;
    int most_bytes;
  };

  /// The section's header and its table of streams, which are filled in once the streams are
  /// written.
  struct Header {
    /// @param out is where the section begins.
    HEADRACE_HD void store(Byte* out) const {
      constexpr int longest_sizes = 3;
      const std::uint64_t start = static_cast<Word>(kind) | longest_sizes << 2 | count << 4;
      if (kind == Kind::raw) return store_little_endian(out, start, raw_header_bytes);
      const std::uint64_t bytes = stream_starts[streams] - header_bytes;
      store_little_endian(out, start | bytes << 22, header_bytes);
      Byte* sizes = out + stream_starts[0] - jump_table_bytes;
      for (int stream = 0; stream + 1 < streams; ++stream, sizes += 2)
        store_little_endian(sizes, stream_starts[stream + 1] - stream_starts[stream], 2);
    }

    Kind kind;
    int count;
    int stream_starts[5];
  };

  /// @param counts are by `symbol_of`.
  template <class Threads>
  HEADRACE_HD Plan prepare(Threads& team, Word* counts, int count) {
    constexpr int worth_a_code = 32;
    const Plan raw{Kind::raw, raw_header_bytes + count};
    if (count < worth_a_code) return raw;
    builder_.build(team, counts, symbols, max_literal_bits, lengths_, codes_);
    const int bits = team.sum([&](int thread) {
      int sum = 0;
      for (int symbol = thread; symbol < symbols; symbol += Threads::size) {
        const int length = lengths_[symbol];
        if (length > 0) codes_[symbol] = reverse_bits(~Word{codes_[symbol]}) >> (32 - length);
        sum += static_cast<int>(counts[symbol]) * length;
      }
      return sum;
    });
    const int bytes = header_bytes + jump_table_bytes + bits / 8 + streams;
    if (bytes >= raw.most_bytes) return raw;
    const int described = describe(team);
    return described <= max_description_bytes && bytes + described < raw.most_bytes
               ? Plan{Kind::compressed, bytes + described}
               : raw;
  }

  /// The writer is at the start of a byte, and ends at one.
  template <class Threads>
  HEADRACE_HD Header write(BitWriter<Threads>& writer, Kind kind, const Byte* literals,
                           int count) const {
    Header header{kind, count, {}};
    const int start = writer.bits() / 8;
    if (kind == Kind::raw) {
      writer.append(raw_header_bytes + count, [&](int i) {
        return Field{i < raw_header_bytes ? 0U : literals[i - raw_header_bytes], 8};
      });
      return header;
    }
    const int described = description_.size();
    writer.append(header_bytes + described + jump_table_bytes, [&](int i) {
      i -= header_bytes;
      return Field{i >= 0 && i < described ? description_.bytes[i] : 0U, 8};
    });
    header.stream_starts[0] = writer.bits() / 8 - start;
    const int each = static_cast<int>(ceil_div(count, streams));
    HEADRACE_NO_UNROLL
    for (int stream = 0; stream < streams; ++stream) {
      const int end = std::min((stream + 1) * each, count);
      const int length = end - stream * each;
      writer.append(length + 1, [&](int i) {
        if (i == length) return Field{1, 1};
        const int symbol = symbol_of(literals[end - 1 - i]);
        return Field{codes_[symbol], lengths_[symbol]};
      });
      writer.end_byte();
      header.stream_starts[stream + 1] = writer.bits() / 8 - start;
    }
    return header;
  }

 private:
  static constexpr int streams = 4;
  static constexpr int raw_header_bytes = 3;
  static constexpr int header_bytes = 5;
  static constexpr int jump_table_bytes = 6;
  static constexpr int max_description_bytes = 128;
  static constexpr int weights = max_literal_bits + 1;

  /// Describes the code by the weight of each byte value below the highest that is used. A decoder
  /// works that one out.
  /// @return the bytes that this takes.
  template <class Threads>
  HEADRACE_HD int describe(Threads& team) {
    const auto least = [&](const auto& value_of) {
      return team.least([&](int thread) {
        int found = symbols;
        for (int symbol = thread; symbol < symbols; symbol += Threads::size)
          found = lengths_[symbol] > 0 ? std::min(found, value_of(symbol)) : found;
        return found;
      });
    };
    const int listed = symbol_of(least([](int symbol) { return symbol; }));
    const int longest = -least([&](int symbol) { return -lengths_[symbol]; });
    const auto weight_of = [&](int byte) {
      const int length = lengths_[symbol_of(byte)];
      return length == 0 ? 0 : longest + 1 - length;
    };

    constexpr int worth_a_table = 32;
    if (listed < worth_a_table) return team.on(0, [&] { return list_weights(listed, weight_of); });
    // Two weights at least must have states, or a decoder would not find the end.
    team.for_each(weights, [&](int weight) { weight_counts_[0][weight] = weight < 2 ? 1 : 0; });
    team.for_each(listed, [&](int byte) { atomic_add(weight_counts_[0][weight_of(byte)], 1); });
    FseEncoder::build(team, tables_, weight_counts_, max_weight_log);
    return team.on(0, [&] { return encode_weights(listed, weight_of); });
  }

  template <class WeightOf>
  HEADRACE_HD int list_weights(int listed, const WeightOf& weight_of) {
    description_.bits = 0;
    description_.put({static_cast<Word>(127 + listed), 8});
    for (int byte = 0; byte < listed; byte += 2) {
      const int second = byte + 1 < listed ? weight_of(byte + 1) : 0;
      description_.put({static_cast<Word>(weight_of(byte) << 4 | second), 8});
    }
    return description_.size();
  }

  /// Two states take turns.
  template <class WeightOf>
  HEADRACE_HD int encode_weights(int listed, const WeightOf& weight_of) {
    const FseEncoder& table = tables_[0];
    description_.bits = 8;
    table.describe(description_);
    int current = table.start(weight_of(listed - 1));
    int other = table.start(weight_of(listed - 2));
    for (int byte = listed - 3; byte >= 0; --byte) {
      int next = current;
      description_.put(table.encode(next, table.transition_of(weight_of(byte))));
      current = other;
      other = next;
    }
    description_.put(table.finish(current));
    description_.put(table.finish(other));
    description_.put({1, 1});
    description_.bytes[0] = static_cast<Byte>(description_.size() - 1);
    return description_.size();
  }

  deflate::HuffmanBuilder builder_;
  Byte lengths_[symbols];
  std::uint16_t codes_[symbols];
  Word weight_counts_[1][weights];
  FseEncoder tables_[1];
  Description description_;
};

}  // namespace headrace::device_codecs::zstd
