// Encoding on the device. What it writes is read back by libhdf5, through zlib and libzstd.

#include <cstring>
#include <fstream>

#include <zlib.h>

#include <headrace/headrace.hpp>

#include "hdf5/filters.hpp"
#include "support/compressible.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

using Data = std::vector<std::byte>;
namespace fs = std::filesystem;

constexpr std::array methods{"gzip", "zstd", "bitshuffle-lz4"};

/// Calls `use(array)` with the bytes as an array of unsigned integers.
template <class Use>
auto as_array(const Data& bytes, const Shape& shape, const Use& use) {
  return dispatch_width(std::ssize(bytes) / shape.product(), [&]<class Word>(Word) {
    std::vector<Word> values(shape.product());
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return use(AnyArray(memory_source(values, shape)));
  });
}

/// @return whether the plan had the devices encode it.
bool write(Runtime& runtime, const Data& bytes, const Shape& shape, const fs::path& path,
           SinkOptions options, const RunOptions& run = {}) {
  options.force = true;
  return as_array(bytes, shape, [&](const AnyArray& array) {
    Job job;
    job.write(array, hdf5_sink(path, "data", options));
    const bool encodes = runtime.plan(job, run).passes.back().encodes_on_device;
    runtime.run(job, run);
    return encodes;
  });
}

Data read_with_libhdf5(const fs::path& path, std::size_t bytes) {
  const hdf5::Lock lock;
  hdf5::offer_filters();
  const hdf5::Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open");
  const hdf5::Handle dataset(H5Dopen2(file, "data", H5P_DEFAULT), "open");
  Data data(bytes);
  hdf5::check(H5Dread(dataset, hdf5::Handle(H5Dget_type(dataset)), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                      data.data()),
              "read");
  return data;
}

/// The file has one storage chunk, so its bytes do not depend on the order of the threads.
Data stored_chunk(const fs::path& path) {
  const hdf5::Lock lock;
  const hdf5::Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open");
  const hdf5::Handle dataset(H5Dopen2(file, "data", H5P_DEFAULT), "open");
  const hsize_t origin = 0;
  unsigned skipped = 0;
  haddr_t address = 0;
  hsize_t bytes = 0;
  hdf5::check(H5Dget_chunk_info_by_coord(dataset, &origin, &skipped, &address, &bytes), "find");
  Data data(bytes);
  std::ifstream(path)
      .seekg(static_cast<std::streamoff>(address))
      .read(reinterpret_cast<char*>(data.data()), std::ssize(data));
  return data;
}

HEADRACE_ON_DEVICES(DeviceEncoding, "test", "gpu");

TEST_P(DeviceEncoding, WritesWhatLibhdf5ReadsBack) {
  const std::uint64_t cases = thinned(225);
  const TemporaryFolder folder;
  Runtime devices = runtime({.host_memory = 64 * MiB}, 2);
  Runtime cramped = runtime({.pinned_memory = 64 * KiB});
  std::uint64_t on_devices = 0;
  for (std::uint64_t seed = first_seed(cases); seed < first_seed(cases) + cases; ++seed) {
    Dice dice(seed);
    Shape shape;
    Shape unit;
    for (int axis = 0, rank = dice.between(1, 3); axis < rank; ++axis) {
      shape.push_back(dice.between(1, std::array{0, 150'000, 400, 50}.at(rank)));
      unit.push_back(dice.one_in(3)
                         ? shape[axis]
                         : dice.between(static_cast<int>(shape[axis] / 4 + 1), shape[axis]));
    }
    const Data plain = compressible(dice, shape.product() << dice.between(0, 3));
    SinkOptions options{.storage_chunk = unit,
                        .compression = parse_compression(methods.at(seed % methods.size()))};
    if (dice.one_in(5)) options.shards = 3;
    RunOptions run;
    if (dice.one_in(2)) run.chunk_shape = unit;
    if (dice.one_in(5)) run.resume = Resume{.folder = folder / "journal"};
    const fs::path path = folder / (std::to_string(seed) + ".h5");
    on_devices +=
        write(dice.one_in(4) ? cramped : devices, plain, shape, path, options, run) ? 1 : 0;
    ASSERT_TRUE(read_with_libhdf5(path, plain.size()) == plain) << "seed " << seed;
  }
  EXPECT_GT(on_devices, cases * 3 / 4);
}

TEST_P(DeviceEncoding, GivesTheSameBytesOnAnyDevice) {
  const TemporaryFolder folder;
  Runtime device = runtime({.host_memory = 64 * MiB});
  Runtime reference = runtime_on({std::make_shared<TestDevice>()}, {.host_memory = 64 * MiB});
  for (std::uint64_t seed = 0; seed < 18; ++seed) {
    Dice dice(seed);
    const Shape shape{dice.between(100'000, 200'000)};
    const Data plain = compressible(dice, 2 * shape[0]);
    const SinkOptions options{.storage_chunk = shape,
                              .compression = parse_compression(methods.at(seed % methods.size()))};
    ASSERT_TRUE(write(reference, plain, shape, folder / "first.h5", options));
    ASSERT_TRUE(write(device, plain, shape, folder / "second.h5", options));
    EXPECT_TRUE(stored_chunk(folder / "first.h5") == stored_chunk(folder / "second.h5"))
        << "seed " << seed;
  }
}

TEST_P(DeviceEncoding, PacksCountsAboutAsWellAsZlibsLevel4) {
  const TemporaryFolder folder;
  const Shape shape{500'000};
  std::vector<std::uint8_t> counts(shape[0]);
  Runtime device = runtime({.host_memory = 64 * MiB});
  device.write(cast<std::uint8_t>(generate(shape, Pattern::counts)), memory_sink(counts));
  const auto bytes = std::as_bytes(std::span(counts));
  ASSERT_TRUE(write(device, {bytes.begin(), bytes.end()}, shape, folder / "out.h5",
                    {.storage_chunk = shape, .compression = parse_compression("gzip")}));
  std::vector<Bytef> packed(2 * counts.size());
  uLongf size = packed.size();
  ASSERT_EQ(compress2(packed.data(), &size, counts.data(), counts.size(), 4), Z_OK);
  EXPECT_LT(stored_chunk(folder / "out.h5").size(), size + size / 20);
}

TEST(EncodingOnDevices, LeavesALevelAndAMixOfDevicesToTheHost) {
  const TemporaryFolder folder;
  const Data plain(50'000);
  const auto encodes = [&](detail::Devices devices, const char* method) {
    Runtime runtime = runtime_with(std::move(devices), {.threads = 2});
    return write(runtime, plain, {50'000}, folder / "out.h5",
                 {.compression = parse_compression(method)});
  };
  const auto card = std::make_shared<TestDevice>();
  EXPECT_TRUE(encodes({card}, "gzip"));
  EXPECT_FALSE(encodes({card}, "gzip:4"));
  EXPECT_TRUE(encodes({card}, "zstd"));
  EXPECT_FALSE(encodes({card}, "zstd:3"));
  EXPECT_FALSE(encodes({card, detail::open_devices("cpu")[0]}, "gzip"));
}

}  // namespace
}  // namespace headrace::test
