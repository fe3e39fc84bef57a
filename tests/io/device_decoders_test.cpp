// The devices' decoders, on what the formats' own libraries write with seeded random settings.

#include <atomic>

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lz4hc.h>
#include <zlib.h>
#include <zstd.h>

#include <headrace/headrace.hpp>

#include "chunked/chunked_reader.hpp"
#include "chunked/stored_source.hpp"
#include "codecs/framing.hpp"
#include "support/compressible.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

using Data = std::vector<std::byte>;

struct Stored {
  Data bytes;
  codecs::Filter filter;
};

using Encoder = Stored(Dice& dice, const Data& plain, unsigned item);

Data room_for(const Data& plain) { return Data(2 * plain.size() + 4096); }

/// Returns where the next of some pieces ends. A stream is flushed after each.
std::size_t next_flush(Dice& dice, std::size_t done, std::size_t size) {
  return dice.one_in(3) ? size
                        : std::min(size, done + dice.between(1, 1 + static_cast<int>(size) / 4));
}

Stored by_zlib(Dice& dice, const Data& plain, unsigned /*item*/) {
  Data out = room_for(plain);
  z_stream stream{};
  const int strategy =
      std::array{Z_DEFAULT_STRATEGY, Z_FILTERED, Z_HUFFMAN_ONLY, Z_RLE, Z_FIXED}.at(
          dice.between(0, 4));
  const int level = dice.between(0, 9);
  const int window = dice.one_in(2) ? 15 : dice.between(9, 15);
  EXPECT_EQ(deflateInit2(&stream, level, Z_DEFLATED, window, dice.between(5, 9), strategy), Z_OK);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(plain.data()));
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  while (stream.total_in < plain.size()) {
    stream.avail_in = next_flush(dice, stream.total_in, plain.size()) - stream.total_in;
    ::deflate(&stream,
              std::array{Z_NO_FLUSH, Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH, Z_BLOCK}.at(
                  dice.between(0, 4)));
  }
  EXPECT_EQ(::deflate(&stream, Z_FINISH), Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return {out, {codecs::deflate.id, "", {}}};
}

Stored by_libdeflate(Dice& dice, const Data& plain, unsigned /*item*/) {
  Data out = room_for(plain);
  libdeflate_compressor* state = libdeflate_alloc_compressor(dice.between(0, 12));
  out.resize(libdeflate_zlib_compress(state, plain.data(), plain.size(), out.data(), out.size()));
  libdeflate_free_compressor(state);
  return {out, {codecs::deflate.id, "", {}}};
}

Stored by_zstd(Dice& dice, const Data& plain, unsigned /*item*/) {
  Data out = room_for(plain);
  ZSTD_CCtx* state = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(state, ZSTD_c_compressionLevel, dice.between(-5, 17));
  ZSTD_CCtx_setParameter(state, ZSTD_c_checksumFlag, dice.between(0, 1));
  ZSTD_CCtx_setParameter(state, ZSTD_c_contentSizeFlag, dice.between(0, 1));
  ZSTD_CCtx_setParameter(state, ZSTD_c_windowLog, dice.one_in(3) ? dice.between(12, 20) : 0);
  ZSTD_CCtx_setParameter(state, ZSTD_c_minMatch, dice.one_in(3) ? 3 : 0);
  ZSTD_CCtx_setPledgedSrcSize(state, plain.size());
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  for (ZSTD_inBuffer from{plain.data(), 0, 0}; from.size < plain.size();) {
    from.size = next_flush(dice, from.pos, plain.size());
    EXPECT_EQ(ZSTD_compressStream2(state, &to, &from,
                                   from.size < plain.size() ? ZSTD_e_flush : ZSTD_e_end),
              0);
  }
  ZSTD_freeCCtx(state);
  out.resize(to.pos);
  return {out, {codecs::zstd.id, "", {}}};
}

Stored by_lz4(Dice& dice, const Data& plain, unsigned /*item*/) {
  Data out = room_for(plain);
  codecs::Frame frame(out);
  const std::size_t block_bytes = dice.one_in(2) ? plain.size() : dice.between(2000, 60'000);
  frame.add_big_endian<std::uint64_t>(plain.size());
  frame.add_big_endian<std::uint32_t>(block_bytes);
  for (codecs::Bytes rest = plain; !rest.empty();) {
    const codecs::Bytes block = codecs::take(rest, std::min(block_bytes, rest.size()));
    frame.add_block([&](codecs::MutableBytes room) {
      const auto compress = dice.one_in(2) ? LZ4_compress_fast : LZ4_compress_HC;
      const std::size_t bytes = compress(
          reinterpret_cast<const char*>(block.data()), reinterpret_cast<char*>(room.data()),
          static_cast<int>(block.size()), static_cast<int>(room.size()), dice.between(1, 9));
      if (bytes >= block.size()) std::ranges::copy(block, room.begin());
      return room.first(std::min(bytes, block.size()));
    });
  }
  out.resize(frame.bytes().size());
  return {out, {codecs::lz4.id, "", {}}};
}

Stored by_blosc(Dice& dice, const Data& plain, unsigned item) {
  Data out = room_for(plain);
  const char* name = std::array{"lz4", "lz4hc", "zlib", "zstd"}.at(dice.between(0, 3));
  const auto shuffle = static_cast<unsigned>(dice.between(0, 2));
  const int level = dice.between(0, 7);
  out.resize(blosc_compress_ctx(level, static_cast<int>(shuffle), item, plain.size(), plain.data(),
                                out.data(), plain.size() + BLOSC_MAX_OVERHEAD, name,
                                dice.one_in(2) ? 0 : 2048 << dice.between(0, 4), 1));
  return {out,
          {codecs::blosc.id,
           "",
           {2, 2, item, 0, 5, shuffle, static_cast<unsigned>(blosc_compname_to_compcode(name))}}};
}

/// No library but HDF5's plugin has this framing, so the host's own encoder writes it, with liblz4
/// or zstd.
Stored by_bitshuffle(Dice& dice, const Data& plain, unsigned item) {
  const unsigned block = dice.one_in(2) ? 0 : 8 * dice.between(32, 2000);
  const codecs::Filter filter{
      codecs::bitshuffle.id,
      "",
      {0, 4, item, block, std::array{0U, 2U, 2U, 3U}.at(dice.between(0, 3))}};
  Data out = room_for(plain);
  out.resize(codecs::bitshuffle.encode(plain, out, {filter.parameters}).size());
  return {out, filter};
}

/// It notes whether the host had to decode its one storage chunk.
class OneChunkReader final : public io::ChunkedReader {
 public:
  OneChunkReader(const Stored& stored, std::int64_t count, DType dtype)
      : ChunkedReader({Shape{count}, size_of(dtype), {stored.filter}}), stored_(stored.bytes) {}

  mutable std::atomic<bool> decoded_on_host = false;

 protected:
  [[nodiscard]] std::optional<Encoded> get(const Index& /*position*/,
                                           codecs::MutableBytes /*room*/) const override {
    decoded_on_host = true;
    return Encoded{stored_};
  }

  [[nodiscard]] std::vector<std::optional<Encoded>> get_for_batch(
      std::span<const Index> /*positions*/, codecs::MutableBytes /*room*/,
      io::BatchWriter& /*batch*/) const override {
    return {Encoded{stored_}};
  }

 private:
  const Data& stored_;
};

struct Outcome {
  Data plain;
  std::string error;
  bool decoded_on_host;
};

Outcome decode(Runtime& runtime, const Stored& stored, std::size_t bytes, unsigned item) {
  return dispatch_width(item, [&]<class Word>(Word) {
    std::vector<Word> values(bytes / item);
    auto reader = std::make_unique<OneChunkReader>(stored, std::ssize(values), dtype_of<Word>);
    const std::atomic<bool>& decoded_on_host = reader->decoded_on_host;
    const auto source = std::make_shared<io::StoredSource>(
        io::StoredArray{.name = "the storage chunk",
                        .dtype = dtype_of<Word>,
                        .metadata = Metadata(Shape{std::ssize(values)}),
                        .reader = std::move(reader),
                        .signature = std::identity{}},
        "");
    try {
      runtime.write(AnyArray(std::shared_ptr<const Source>(source)), memory_sink(values),
                    {.chunk_shape = source->shape()});
    } catch (const IoError& error) {
      const std::string text = error.what();
      return Outcome{{}, text.substr(text.find("could not decode")), true};
    }
    const auto plain = std::as_bytes(std::span(values));
    return Outcome{{plain.begin(), plain.end()}, {}, decoded_on_host};
  });
}

class DeviceDecoders : public OnEachDevice {
 protected:
  static Runtime decoding() { return runtime({.host_memory = 64 * MiB, .decode = Decode::gpu}); }

  static void expect_all_decoded(Encoder* encoder) {
    const std::uint64_t cases = thinned(200);
    Runtime device = decoding();
    for (std::uint64_t seed = first_seed(cases); seed < first_seed(cases) + cases; ++seed) {
      Dice dice(seed);
      const unsigned item = 1U << dice.between(0, 3);
      const int most = std::array{40, 5000, 400'000}.at(dice.between(0, 2));
      const Data plain =
          compressible(dice, std::size_t{item} * dice.between(1, most / static_cast<int>(item)));
      const Outcome outcome = decode(device, encoder(dice, plain, item), plain.size(), item);
      ASSERT_TRUE(outcome.plain == plain) << "seed " << seed << ": " << outcome.error;
      // A storage chunk of a few bytes may grow past the memory that is planned for it.
      EXPECT_TRUE(!outcome.decoded_on_host || plain.size() < 64) << "seed " << seed;
    }
  }

  /// Whatever the damage, the device gives the host's values or the host's error.
  static void expect_damage_found(Encoder* encoder) {
    const std::uint64_t cases = thinned(600);
    Runtime device = decoding();
    Runtime host({.devices = "cpu", .host_memory = 16 * MiB, .threads = 1});
    std::uint64_t refused = 0;
    for (std::uint64_t seed = first_seed(cases); seed < first_seed(cases) + cases; ++seed) {
      Dice dice(seed);
      const Data plain = compressible(dice, std::size_t{2} * dice.between(100, 5000));
      Stored stored = encoder(dice, plain, 2);
      Data& bytes = stored.bytes;
      for (int edits = dice.between(1, 3); edits > 0; --edits) {
        // Most of what steers a decoder is in the headers.
        const std::int64_t within =
            dice.one_in(2) ? std::min<std::int64_t>(std::ssize(bytes), 100) : std::ssize(bytes);
        bytes[dice.between(0, within - 1)] ^= static_cast<std::byte>(1 << dice.between(0, 7));
      }
      if (dice.one_in(10)) bytes.resize(dice.between(1, std::ssize(bytes)));
      const Outcome expected = decode(host, stored, plain.size(), 2);
      const Outcome found = decode(device, stored, plain.size(), 2);
      ASSERT_EQ(found.error, expected.error) << "seed " << seed;
      // liblz4 leaves bytes unset if a match has a distance of 0, so the host need not agree with
      // itself.
      ASSERT_TRUE(found.decoded_on_host || found.plain == expected.plain) << "seed " << seed;
      refused += expected.error.empty() ? 0 : 1;
    }
    EXPECT_GT(refused, cases / 5);
  }
};

INSTANTIATE_TEST_SUITE_P(, DeviceDecoders, testing::Values("test", "gpu"),
                         [](const auto& kind) { return kind.param; });

TEST_P(DeviceDecoders, TakeWhatZlibWrites) { expect_all_decoded(by_zlib); }
TEST_P(DeviceDecoders, TakeWhatLibdeflateWrites) { expect_all_decoded(by_libdeflate); }
TEST_P(DeviceDecoders, TakeWhatZstdWrites) { expect_all_decoded(by_zstd); }
TEST_P(DeviceDecoders, TakeWhatLz4Writes) { expect_all_decoded(by_lz4); }
TEST_P(DeviceDecoders, TakeWhatBloscWrites) { expect_all_decoded(by_blosc); }
TEST_P(DeviceDecoders, TakeWhatBitshuffleWrites) { expect_all_decoded(by_bitshuffle); }

TEST_P(DeviceDecoders, FindDamageWhereTheHostDoes) {
  for (Encoder* encoder : {by_zlib, by_libdeflate, by_zstd, by_lz4, by_blosc, by_bitshuffle})
    expect_damage_found(encoder);
}

TEST_P(DeviceDecoders, LeaveAStreamOfCountlessBlocksToTheHost) {
  Stored stored{{std::byte{0x78}, std::byte{0x01}}, {codecs::deflate.id, "", {}}};
  const Data plain(MiB);
  // Each of these is an empty stored block.
  for (int block = 0; block < 20'000; ++block)
    stored.bytes.insert(stored.bytes.end(), {std::byte{0}, std::byte{0}, std::byte{0},
                                             std::byte{0xff}, std::byte{0xff}});
  Dice dice(0);
  const Data rest = by_libdeflate(dice, plain, 1).bytes;
  stored.bytes.insert(stored.bytes.end(), rest.begin() + 2, rest.end());
  Runtime device = decoding();
  const Outcome outcome = decode(device, stored, plain.size(), 1);
  EXPECT_TRUE(outcome.plain == plain) << outcome.error;
  EXPECT_TRUE(outcome.decoded_on_host);
}

}  // namespace
}  // namespace headrace::test
