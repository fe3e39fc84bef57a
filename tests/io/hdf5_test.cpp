// Files that h5py writes and reads are covered through the command, in tests/cli.

#include <fcntl.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/headrace.hpp>

#include "hdf5/library.hpp"
#include "support/dense.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename());
  return names;
}

void evict(const std::filesystem::path& path) {
  const detail::Descriptor file(path, O_RDONLY);
  file.sync();
  posix_fadvise(file.number(), 0, 0, POSIX_FADV_DONTNEED);
}

HEADRACE_ON_EACH_DEVICE(Hdf5);

TEST_P(Hdf5, RoundTripsLongAndShortRunsFromAWarmOrColdCache) {
  const TemporaryFolder folder;
  const auto dense = Dense<int>::counting({9, 301, 1001});
  for (const Shape& chunk : {Shape{2, 301, 1001}, Shape{9, 100, 1001}, Shape{4, 301, 333}}) {
    runtime({}, 2).write(array_of(dense), hdf5_sink(folder / "a.h5", "x", {.force = true}),
                         in_chunks_of(chunk));
    EXPECT_EQ(values_of(runtime(), open<int>(folder / "a.h5", "x"), in_chunks_of(chunk)),
              dense.values);
    evict(folder / "a.h5");
    EXPECT_EQ(values_of(runtime(), open<int>(folder / "a.h5", "x"), in_chunks_of(chunk)),
              dense.values);
  }
}

TEST_P(Hdf5, TwoSinksOfOneJobMayShareAFile) {
  const TemporaryFolder folder;
  Job job;
  job.write(array_of<int>({1, 2}), hdf5_sink(folder / "a.h5", "/group/first"));
  job.write(array_of<int>({3}), hdf5_sink(folder / "a.h5", "/group/second"));
  runtime().run(job);
  EXPECT_THAT(values_of(runtime(), open<int>(folder / "a.h5", "group/first")), ElementsAre(1, 2));
  EXPECT_THAT(values_of(runtime(), open<int>(folder / "a.h5", "group/second")), ElementsAre(3));
  EXPECT_THAT(names_in(folder.path()), ElementsAre("a.h5"));
}

TEST_P(Hdf5, CompressedAndShardedSinksMayShareAFileToo) {
  const TemporaryFolder folder;
  const auto dense = Dense<int>::counting({9, 31, 101});
  Job job;
  const std::array<std::pair<std::string, SinkOptions>, 3> outputs{{
      {"packed", {.compression = parse_compression("bitshuffle-lz4")}},
      {"tiled", {.storage_chunk = Shape{2, 7, 50}, .compression = parse_compression("zstd")}},
      {"sharded", {.storage_chunk = Shape{2, 31, 101}, .shards = 3}},
  }};
  for (const auto& [name, options] : outputs)
    job.write(array_of(dense), hdf5_sink(folder / "a.h5", name, options));
  runtime({}, 2).run(job);
  for (const auto& [name, options] : outputs) {
    EXPECT_EQ(values_of(runtime(), open<int>(folder / "a.h5", name)), dense.values) << name;
  }
}

TEST_P(Hdf5, AHeritageMustSuitTheArray) {
  const TemporaryFolder folder;
  runtime().write(array_of(Dense<int>::counting({2, 3})), hdf5_sink(folder / "a.h5"));
  const auto source = hdf5_source(folder / "a.h5");
  const auto write = [&](const std::vector<std::optional<int>>& axes) {
    runtime().write(transpose(AnyArray(source)),
                    hdf5_sink(folder / "b.h5", "x", {.heritage = {source, axes}}));
  };
  EXPECT_THAT([&] { write({0, 1}); }, Throws<UsageError>("do not lead from (2, 3) to (3, 2)"));
  EXPECT_THAT(names_in(folder.path()), ElementsAre("a.h5"));
  write({std::nullopt, 0});
  EXPECT_EQ(open((folder / "b.h5").string()).shape(), Shape({3, 2}));
}

TEST_P(Hdf5, ADatasetThatAppearsDuringTheRunIsNotReplaced) {
  const TemporaryFolder folder;
  const auto interlope = [&](const Progress&) {
    runtime().write(array_of<int>({7}), hdf5_sink(folder / "a.h5"));
  };
  EXPECT_THAT(
      [&] {
        runtime().write(array_of<int>({1}), hdf5_sink(folder / "a.h5"), {.on_progress = interlope});
      },
      Throws<IoError>("exists already"));
  EXPECT_THAT(values_of(runtime(), open<int>(folder / "a.h5", "data")), ElementsAre(7));
  EXPECT_THAT(names_in(folder.path()), ElementsAre("a.h5"));
}

TEST_P(Hdf5, TheDestinationAppearsOnlyWhenComplete) {
  const TemporaryFolder folder;
  std::stop_source stop;
  const auto look = [&](const Progress&) {
    EXPECT_THAT(names_in(folder.path()), testing::Each(testing::EndsWith(".partial")));
    stop.request_stop();
  };
  EXPECT_THROW(runtime().write(array_of<int>({1, 2}), hdf5_sink(folder / "a.h5"),
                               {.on_progress = look, .stop = stop.get_token()}),
               Cancelled);
  EXPECT_THAT(names_in(folder.path()), ElementsAre());
}

TEST_P(Hdf5, AFileThatThisProgramIsWritingIsReadThroughItsCacheAndNotReplaced) {
  const TemporaryFolder folder;
  runtime().write(array_of<int>({1, 2}), hdf5_sink(folder / "a.h5"));
  const hdf5::Handle file(H5Fopen((folder / "a.h5").c_str(), H5F_ACC_RDWR, H5P_DEFAULT), "open");
  const hdf5::Handle dataset(H5Dopen2(file, "data", H5P_DEFAULT), "open");
  const std::array unflushed{3, 4};
  ASSERT_GE(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, unflushed.data()), 0);
  EXPECT_THAT(values_of(runtime(), open<int>(folder / "a.h5", "data")), ElementsAre(3, 4));
  EXPECT_THAT([&] { hdf5_sink(folder / "a.h5", "new"); }, Throws<IoError>("close it first"));
}

TEST_P(Hdf5, AFileThatIsCutShortUnderTheJobIsAnError) {
  const TemporaryFolder folder;
  runtime().write(array_of(Dense<int>::counting({100'000})), hdf5_sink(folder / "a.h5"));
  const auto array = open<int>(folder / "a.h5", "data");
  std::filesystem::resize_file(folder / "a.h5", 200'000);
  EXPECT_THAT([&] { values_of(runtime(), array); }, Throws<IoError>("truncated"));
}

}  // namespace
}  // namespace headrace::test
