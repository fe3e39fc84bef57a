// Decoding on the device. The differential test of the direct path covers the formats.

#include <cstring>
#include <fstream>

#include <headrace/headrace.hpp>

#include "codecs/codec.hpp"
#include "support/dice.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

using Counts = std::vector<std::uint16_t>;

Counts read(Runtime& runtime, const AnyArray& array) {
  Counts values(array.shape().product());
  runtime.write(array, memory_sink(values));
  return values;
}

struct Frames {
  Frames(const Shape& shape, const std::string& method, const std::optional<Shape>& tile = {})
      : array(generate(shape, Pattern::counts)) {
    cpu.write(array, hdf5_sink(path, "data",
                               {.storage_chunk = tile.value_or(Shape{1, shape[1], shape[2]}),
                                .compression = parse_compression(method)}));
  }

  [[nodiscard]] AnyArray stored() const { return AnyArray(hdf5_source(path)); }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "frames.h5";
  Runtime cpu{{.devices = "cpu"}};
  AnyArray array;
};

/// Returns whether the device has decoded the frames.
bool is_decoded_there(const Shape& shape, const std::string& method, RuntimeOptions options,
                      const std::optional<Shape>& tile = {}) {
  Frames frames(shape, method, tile);
  options.threads = options.threads.value_or(1);
  Runtime runtime = runtime_with({std::make_shared<TestDevice>()}, options);
  Counts values(shape.product());
  Job job;
  job.write(frames.stored(), memory_sink(values));
  const bool planned = runtime.plan(job).passes.at(0).decodes_on_device;
  EXPECT_EQ(runtime.run(job).busy(Stage::decode) > 0, planned);
  EXPECT_TRUE(values == read(frames.cpu, frames.array));
  return planned;
}

TEST(DeviceDecoding, FollowsTheOption) {
  for (const char* method : {"bitshuffle-lz4", "gzip", "lz4", "zstd"}) {
    EXPECT_TRUE(is_decoded_there({40, 100, 200}, method, {})) << method;
    EXPECT_FALSE(is_decoded_there({40, 100, 200}, method, {.decode = Decode::cpu})) << method;
  }
  EXPECT_FALSE(is_decoded_there({3, 50, 200}, "none", {.decode = Decode::gpu}));
}

TEST(DeviceDecoding, PlacesTilesThatHaveNoFilters) {
  EXPECT_TRUE(is_decoded_there({40, 300, 200}, "none", {}, Shape{8, 64, 64}));
  EXPECT_FALSE(is_decoded_there({40, 300, 200}, "none", {.decode = Decode::cpu}, Shape{8, 64, 64}));
}

TEST(DeviceDecoding, LeavesOnePlaneOfThickTilesToTheHost) {
  const Frames frames({64, 300, 200}, "none", Shape{64, 64, 64});
  const Runtime runtime = runtime_with({std::make_shared<TestDevice>()}, {.threads = 1});
  Counts values(std::size_t{300} * 200);
  Job job;
  job.write(AnyArray(hdf5_source(frames.path, "data", "5")), memory_sink(values));
  EXPECT_FALSE(runtime.plan(job).passes.at(0).decodes_on_device);
}

TEST(DeviceDecoding, LeavesOneLongStreamToACoreUnlessItIsAskedFor) {
  EXPECT_FALSE(is_decoded_there({1, 1000, 1000}, "gzip", {}));
  EXPECT_TRUE(is_decoded_there({1, 1000, 1000}, "gzip", {.decode = Decode::gpu}));
}

TEST(DeviceDecoding, GivesWayToTheHostIfAStorageChunkPassesTheBudget) {
  EXPECT_FALSE(
      is_decoded_there({4, 300, 300}, "gzip", {.device_memory = 200 * KiB, .decode = Decode::gpu}));
}

TEST(DeviceDecoding, CannotBeDemandedOfTheCpu) {
  EXPECT_THAT([] { Runtime({.devices = "cpu", .decode = Decode::gpu}); },
              Throws<UsageError>("decoding on a GPU needs one"));
}

HEADRACE_ON_DEVICES(DecodingDevice, "test", "gpu");

TEST_P(DecodingDevice, TakesStorageChunksLargerThanTheSlots) {
  for (const char* method : {"bitshuffle-lz4", "lz4", "gzip"}) {
    Frames frames({3, 1001, 1003}, method);
    Runtime tight = runtime({.host_memory = 64 * MiB,
                             .pinned_memory = 256 * KiB,
                             .threads = 64,
                             .decode = Decode::gpu});
    EXPECT_TRUE(read(tight, frames.stored()) == read(frames.cpu, frames.array)) << method;
  }
}

TEST_P(DecodingDevice, TakesTilesWithoutFiltersInAnyStagingBuffers) {
  Frames frames({21, 301, 203}, "none", Shape{8, 64, 64});
  for (const std::int64_t pinned : {16 * KiB, 128 * KiB, 256 * KiB, 64 * MiB}) {
    Runtime device = runtime({.pinned_memory = pinned, .threads = 2, .decode = Decode::gpu});
    EXPECT_TRUE(read(device, frames.stored()) == read(frames.cpu, frames.array)) << pinned;
  }
}

TEST(DeviceDecoding, UploadsInPartsWhatAStagingBufferCannotHold) {
  EXPECT_TRUE(
      is_decoded_there({2, 301, 303}, "gzip", {.pinned_memory = 16 * KiB, .decode = Decode::gpu}));
}

TEST_P(DecodingDevice, TakesVeryManyTinyStorageChunks) {
  Frames frames({20'000, 1, 5}, "gzip");
  Runtime several = runtime({.device_memory = 4 * MiB, .decode = Decode::gpu}, 2);
  EXPECT_TRUE(read(several, frames.stored()) == read(frames.cpu, frames.array));
}

TEST_P(DecodingDevice, KeepsTheFramesOfAWindowAndDecodesEachOnce) {
  Frames frames({60, 40, 50}, "gzip");
  const AnyArray smooth = uniform_filter(frames.stored(), {15, 1, 1});
  std::vector<float> found(smooth.shape().product());
  std::vector<float> expected(found.size());
  Job job;
  job.write(smooth, memory_sink(found));
  Runtime device = runtime({.device_memory = 4 * MiB, .decode = Decode::gpu});
  const RunOptions options{.chunk_shape = Shape{4, 40, 50}};
  EXPECT_EQ(device.plan(job, options).passes.at(0).amplification, 1);
  EXPECT_EQ(device.run(job, options).bytes_read, size_of(smooth.shape(), DType::uint16));
  frames.cpu.write(smooth, memory_sink(expected));
  EXPECT_THAT(found, testing::Pointwise(testing::FloatNear(1e-4), expected));
}

/// A format of a user's own, in which each row is one count, stored once. The host's reading
/// adds 1,000, which shows who has decoded a row.
class Rows final : public Source {
 public:
  static constexpr std::int64_t width = 4096;
  static constexpr std::int64_t declined = 5;

  explicit Rows(std::int64_t device_bytes = 32)
      : Source("rows", {64, width}, DType::uint16), device_bytes_(device_bytes) {}

  [[nodiscard]] Layout layout() const override {
    return {.storage_chunk = {1, width},
            .decoded_whole = true,
            .device_costs = DeviceCosts{.device_bytes = device_bytes_, .core_seconds = 1}};
  }
  void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
    for (std::int64_t row = piece.box.origin[0]; row < piece.box.origin[0] + piece.box.shape[0];
         ++row)
      fill(piece, row, static_cast<std::uint16_t>(1000 + row));
  }
  [[nodiscard]] std::unique_ptr<DeviceDecoder> device_decoder(const Block& buffer) const override {
    return std::make_unique<Decoder>(buffer);
  }

 private:
  static void fill(const Block& block, std::int64_t row, std::uint16_t count) {
    std::fill_n(reinterpret_cast<std::uint16_t*>(block.address_of({row, 0})), width, count);
  }

  template <class T>
  static const T* send(T value, Uploader& uploader) {
    const std::span<std::byte> staged = uploader.next_buffer().first(sizeof value);
    std::memcpy(staged.data(), &value, sizeof value);
    std::byte* there = uploader.allocate(sizeof value);
    uploader.upload(there, staged);
    return reinterpret_cast<const T*>(there);
  }

  struct Decoder final : DeviceDecoder {
    explicit Decoder(const Block& to) : buffer(to), counts(to.box.shape[0]) {}

    bool upload(const Box& box, Uploader& uploader, std::span<std::byte> /*scratch*/) override {
      if (box.origin[0] == declined) return false;
      for (std::int64_t row = box.origin[0]; row < box.origin[0] + box.shape[0]; ++row)
        counts.at(row - buffer.box.origin[0]) = send(static_cast<std::uint16_t>(row), uploader);
      return true;
    }
    const std::uint32_t* finish(Uploader& uploader) override { return send(0U, uploader); }
    void launch(CudaStream /*stream*/) const override {
      for (std::int64_t i = 0; i < std::ssize(counts); ++i) {
        if (counts[i]) fill(buffer, buffer.box.origin[0] + i, *counts[i]);
      }
    }

    Block buffer;
    std::vector<const std::uint16_t*> counts;
  };

  std::int64_t device_bytes_;
};

TEST(DeviceDecoding, ServesAUsersOwnSourceAndReadsWhatThatDeclines) {
  Runtime runtime = runtime_with({std::make_shared<TestDevice>()}, {.threads = 2});
  Counts values(64 * Rows::width);
  Job job;
  job.write(AnyArray(std::make_shared<Rows>()), memory_sink(values));
  runtime.run(job, {.chunk_shape = Shape{4, Rows::width}});
  for (std::int64_t row = 0; row < 64; ++row) {
    EXPECT_THAT(std::span(values).subspan(row * Rows::width, Rows::width),
                testing::Each(row == Rows::declined ? 1000 + row : row));
  }
}

TEST(DeviceDecoding, LeavesToTheHostASourceThatAsksForNoDeviceMemory) {
  Runtime runtime = runtime_with({std::make_shared<TestDevice>()}, {.threads = 2});
  const Counts values = read(runtime, AnyArray(std::make_shared<Rows>(0)));
  for (std::int64_t row = 0; row < 64; ++row) {
    EXPECT_THAT(std::span(values).subspan(row * Rows::width, Rows::width),
                testing::Each(1000 + row));
  }
}

/// Nothing if the data is found to be corrupt.
std::optional<Counts> outcome(Runtime& runtime, const AnyArray& array) try {
  return read(runtime, array);
} catch (const IoError& error) {
  EXPECT_THAT(error.what(), testing::HasSubstr("could not decode the storage chunk at"));
  return std::nullopt;
}

/// A file of one storage chunk in bitshuffle-LZ4, which a test damages in place.
struct Damaged {
  Damaged() {
    // The plain size, 40000, begins a storage chunk.
    first = static_cast<std::int64_t>(original.find(std::string("\0\0\0\0\0\0\x9c\x40", 8)));
    EXPECT_GT(first, 0);
  }

  /// @param reseals makes the checksum match again, so that the decoders meet the damage.
  void flip_bits(Dice& dice, bool reseals) {
    std::string changed = original;
    const auto stored = std::as_writable_bytes(std::span(changed)).subspan(first, stored_bytes);
    const auto encoded = stored.first(stored_bytes - sizeof(std::uint32_t));
    encoded[dice.between(0, std::ssize(encoded) - 1)] ^=
        static_cast<std::byte>(dice.between(1, 255));
    if (reseals) codecs::fletcher32.encode(encoded, stored, {});
    file.seekp(0) << changed << std::flush;
  }

  Frames frames{{1, 100, 200}, "bitshuffle-lz4"};
  std::int64_t stored_bytes = list_datasets(frames.path)[0].stored_bytes;
  std::fstream file{frames.path, std::ios::in | std::ios::out | std::ios::binary};
  std::string original{std::istreambuf_iterator<char>(file), {}};
  std::int64_t first;
};

TEST_P(DecodingDevice, FindsCorruptionWhereTheHostDoes) {
  Damaged damaged;
  Runtime device = runtime({.decode = Decode::gpu});
  Dice dice(first_seed(1));
  const std::uint64_t rounds = thinned(400);
  std::uint64_t refused = 0;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    damaged.flip_bits(dice, true);
    const std::optional<Counts> expected = outcome(damaged.frames.cpu, damaged.frames.stored());
    ASSERT_TRUE(outcome(device, damaged.frames.stored()) == expected) << "round " << round;
    refused += expected ? 0 : 1;
  }
  EXPECT_GT(refused, rounds / 20);
  EXPECT_LT(refused, rounds);
}

TEST_P(DecodingDevice, VerifiesTheChecksum) {
  Damaged damaged;
  Runtime device = runtime({.decode = Decode::gpu});
  Dice dice(first_seed(1));
  for (std::uint64_t round = 0; round < thinned(100); ++round) {
    damaged.flip_bits(dice, false);
    ASSERT_FALSE(outcome(device, damaged.frames.stored())) << "round " << round;
  }
}

}  // namespace
}  // namespace headrace::test
