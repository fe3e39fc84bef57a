// Every format passes the same checks. Files that other libraries wrote are in tests/cli.

#include <fstream>

#include <headrace/conformance.hpp>
#include <headrace/memory.hpp>
#include <headrace/open.hpp>
#include <headrace/tables.hpp>
#include <headrace/zarr.hpp>

#include "hdf5/library.hpp"
#include "support/dense.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

HostArray counting_values(const Shape& shape, DType dtype) {
  HostArray values(shape, dtype);
  for (std::size_t i = 0; std::byte& byte : values.bytes())
    byte = static_cast<std::byte>(i++ * 7 % 61);
  return values;
}

std::shared_ptr<Source> source_of(const HostArray& values) {
  return memory_source(values.bytes(), values.shape(), values.dtype().value_or(DType{}));
}

HostArray values_in(const AnyArray& array) {
  HostArray values(array.shape(), array.dtype());
  Runtime({.devices = "cpu"}).write(array, memory_sink(values.bytes(), array.dtype()));
  return values;
}

struct Output {
  std::string name;
  std::string destination;
  SinkOptions options{};
  std::string source{};  ///< It is the destination, unless it is given.
};

std::ostream& operator<<(std::ostream& out, const Output& output) { return out << output.name; }

SinkOptions chunked(const char* compression, std::optional<int> shards = {},
                    std::optional<int> zarr_format = {}) {
  return {.storage_chunk = Shape{2, 9, 16},
          .compression = parse_compression(compression),
          .shards = shards,
          .zarr_format = zarr_format};
}

class Formats : public testing::TestWithParam<Output> {};

TEST_P(Formats, KeepTheRulesOfSinksAndSources) {
  const Output& output = GetParam();
  for (const DType dtype : {DType::uint8, DType::int16, DType::float64}) {
    const TemporaryFolder folder;
    const std::string location =
        folder / (output.source.empty() ? output.destination : output.source);
    const HostArray values = counting_values({7, 20, 33}, dtype);
    const auto read_back = [&]() -> std::optional<HostArray> {
      try {
        return values_in(AnyArray(open_source(location)));
      } catch (const IoError&) {
        return std::nullopt;
      }
    };
    check_sink([&] { return open_sink((folder / output.destination).string(), output.options); },
               values, read_back);
    check_source(*open_source(location), values);
    if (!output.source.empty()) continue;
    const AnyArray array(source_of(values));
    check_source(*open_series({location, location}), values_in(concatenate({array, array})));
  }
}

INSTANTIATE_TEST_SUITE_P(
    Conformance, Formats,
    testing::Values(Output{"hdf5", "a.h5"}, Output{"hdf5_zstd", "a.h5", chunked("zstd")},
                    Output{"hdf5_shards", "a.h5", chunked("gzip", 3)}, Output{"netcdf", "a.nc::v"},
                    Output{"npy", "a.npy"}, Output{"tiff", "a.tif"},
                    Output{"tiff_planes", "a_%02d.tif", {}, "a_*.tif"}, Output{"zarr", "a.zarr"},
                    Output{"zarr_gzip", "a.zarr::g/v", chunked("gzip")},
                    Output{"zarr_shards", "a.zarr", chunked("bitshuffle-lz4", 4)},
                    Output{"zarr_2", "a.zarr", chunked("zstd", {}, 2)},
                    Output{
                        "ome_zarr", "a.ome.zarr", {.storage_chunk = Shape{3, 8, 8}, .levels = 3}}),
    testing::PrintToStringParamName());

TEST(Conformance, HoldsForMemoryAndBareElements) {
  const TemporaryFolder folder;
  const HostArray values = counting_values({5, 40}, DType::complex64);
  check_source(*source_of(values), values);
  std::ofstream(folder / "a.raw")
      .write(reinterpret_cast<const char*>(values.bytes().data()), std::ssize(values.bytes()));
  check_source(*raw_source(folder / "a.raw", parse_raw_format("complex64:?,40")), values);

  std::optional<HostArray> collected;
  const auto collect = [&](const HostArray& result, const Metadata& /*metadata*/) {
    collected = result;
  };
  check_sink([&] { return collecting_sink("a result", collect); },
             counting_values({5, 40}, DType::float32), [&] { return collected; });
}

TEST(Conformance, FindsWhatBreaksTheRules) {
  const HostArray values = counting_values({5, 40}, DType::int16);
  HostArray other = values;
  other.set(77, -1);
  EXPECT_THAT([&] { check_source(*source_of(other), values); }, Throws<Error>("other values"));

  // Memory shows its values at once, which a file must not.
  HostArray room(values.shape(), DType::int16);
  EXPECT_THAT(
      [&] {
        check_sink([&] { return memory_sink(room.bytes(), DType::int16); }, values,
                   [&] { return room; });
      },
      Throws<Error>("although it is abandoned"));
}

HEADRACE_ON_EACH_DEVICE(Tables);

struct Particle {
  std::int8_t kind;
  double mass;
  std::int16_t cell[3];
};

/// The file's records have no padding, and their mass is big-endian.
void write_particles(const std::filesystem::path& path, int count) {
  using hdf5::Handle;
  const hsize_t three = 3;
  const hsize_t length = count;
  const Handle cell(H5Tarray_create2(H5T_NATIVE_INT16, 1, &three));
  const auto compound = [&](std::size_t bytes, std::size_t mass_at, hid_t mass,
                            std::size_t cell_at) {
    Handle type(H5Tcreate(H5T_COMPOUND, bytes));
    H5Tinsert(type, "kind", 0, H5T_NATIVE_INT8);
    H5Tinsert(type, "mass", mass_at, mass);
    H5Tinsert(type, "cell", cell_at, cell);
    return type;
  };
  std::vector<Particle> particles(count);
  for (std::int16_t i = 0; Particle& particle : particles) {
    particle = {static_cast<std::int8_t>(i % 5), i * 0.5, {i, 1, 2}};
    ++i;
  }
  const Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  const Handle dataset(H5Dcreate2(file, "particles", compound(15, 1, H5T_IEEE_F64BE, 9),
                                  Handle(H5Screate_simple(1, &length, nullptr)), H5P_DEFAULT,
                                  H5P_DEFAULT, H5P_DEFAULT));
  hdf5::check(H5Dwrite(dataset,
                       compound(sizeof(Particle), offsetof(Particle, mass), H5T_NATIVE_DOUBLE,
                                offsetof(Particle, cell)),
                       H5S_ALL, H5S_ALL, H5P_DEFAULT, particles.data()),
              "write the particles");
}

TEST_P(Tables, GiveStructsWholeAndSeveralMembersFromOneRead) {
  const TemporaryFolder folder;
  write_particles(folder / "a.h5", 3000);
  const std::string table = folder / "a.h5::particles";
  const Particle last =
      values_of(runtime({}, 2), open<Particle>(table), in_chunks_of({700})).back();
  EXPECT_EQ(std::tuple(last.kind, last.mass, last.cell[0], last.cell[2]),
            std::tuple(4, 1499.5, 2999, 2));
  EXPECT_THAT([&] { open<Pair<double>>(table); }, Throws<UsageError>("a struct of 24 bytes"));
  check_source(*open_source(table + "/cell"), values_in(open(table + "/cell")));

  const std::vector<AnyArray> members = open_together({table + "/mass", table + "/kind"});
  std::vector<double> masses(3000);
  std::vector<std::int8_t> kinds(3000);
  Job job;
  job.write(members[0], memory_sink(masses));
  job.write(members[1], memory_sink(kinds));
  EXPECT_EQ(runtime().run(job).bytes_read, 3000 * 16);
  EXPECT_EQ(std::pair(kinds[2998], masses[2998]), (std::pair<std::int8_t, double>(3, 1499)));
}

TEST_P(Tables, OfOneJobJoinOneZarrGroupWithTheirCoordinates) {
  const TemporaryFolder folder;
  Job job;
  for (const char* name : {"u", "v", "w"}) {
    const std::vector<long double> places{0, 1, name[0] == 'w' ? 9.0L : 2.0L};
    Metadata metadata({3});
    metadata.axes[0].name = "x";
    metadata.variables = {Variable::coordinate("x", 0, HostArray(places, DType::float64))};
    job.write(array_of<int>({name[0], 0, 0}).with_metadata(metadata),
              zarr_sink(folder / "a.zarr", name));
  }
  runtime().run(job);
  for (const auto& [name, axis] : {std::pair("u", "x"), {"v", "x"}, {"w", "x_1"}}) {
    const AnyArray array(zarr_source(folder / "a.zarr", name));
    EXPECT_EQ(values_in(array).number(0), name[0]);
    EXPECT_EQ(array.metadata().coordinate(0)->name, axis);
  }
}

TEST(LazilyOpenedFiles, AreRefusedOnceTheyHaveChanged) {
  for (const auto& [destination, source, file] :
       {std::tuple("a_%d.tif", "a_*.tif", "a_1.tif"), {"a.zarr", "a.zarr", "a.zarr/zarr.json"}}) {
    const TemporaryFolder folder;
    Runtime({.devices = "cpu"})
        .write(array_of(Dense<int>::counting({3, 4, 5})),
               open_sink((folder / destination).string()));
    const AnyArray array = open((folder / source).string());
    std::filesystem::remove(folder / file);
    EXPECT_THAT([&] { values_in(array); }, Throws<IoError>(file));
  }
}

}  // namespace
}  // namespace headrace::test
