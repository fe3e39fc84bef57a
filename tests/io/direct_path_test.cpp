// Seeded random datasets, read by the direct path and by H5Dread.

#include <algorithm>
#include <sstream>

#include <headrace/headrace.hpp>

#include "hdf5/filters.hpp"
#include "hdf5/reading/source.hpp"
#include "support/dense.hpp"
#include "support/dice.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

using hdf5::check;
using hdf5::dimensions;
using hdf5::Handle;

class RandomDataset : public Dice {
 public:
  RandomDataset(std::uint64_t seed, const std::filesystem::path& path) : Dice(seed) {
    for (int axis = 0, rank = between(1, 4); axis < rank; ++axis) {
      shape_.push_back(between(1, std::array{0, 3000, 70, 18, 9}.at(rank)));
    }
    type_ = Handle(H5Tcopy(
        std::array{H5T_STD_U8LE, H5T_STD_I16LE, H5T_STD_I32LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE}.at(
            between(0, 4))));
    check(H5Tset_order(type_, one_in(3) ? H5T_ORDER_BE : H5T_ORDER_LE), "set the order");
    story << "seed " << seed << ", " << shape_;

    const Handle file = create_file(path);
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    const double fill = between(0, 9);
    check(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &fill), "set the fill value");
    std::vector<hsize_t> limits = dimensions(shape_);
    if (!one_in(6)) add_chunks(creation, limits);
    const Handle space(H5Screate_simple(shape_.rank(), dimensions(shape_).data(), limits.data()));
    const Handle dataset(H5Dcreate2(file, "data", type_, space, H5P_DEFAULT, creation, H5P_DEFAULT),
                         "create");
    if (!one_in(3))
      write(dataset, {Index::filled(shape_.rank(), 0), Index::filled(shape_.rank(), 1), shape_});
    for (int writes = between(0, 2); writes > 0; --writes) write(dataset, region());
  }

  io::Region region() {
    io::Region region{shape_, shape_, shape_};
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      region.start[axis] = one_in(2) ? 0 : between(0, shape_[axis] - 1);
      region.step[axis] = one_in(4) ? between(2, 7) : 1;
      const std::int64_t most = ceil_div(shape_[axis] - region.start[axis], region.step[axis]);
      region.count[axis] = one_in(2) ? most : between(1, most);
    }
    return region;
  }

  static Handle selected(hid_t dataset, const io::Region& region) {
    Handle space(H5Dget_space(dataset));
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, dimensions(region.start).data(),
                              dimensions(region.step).data(), dimensions(region.count).data(),
                              nullptr),
          "select");
    return space;
  }

  static Handle dense_space(const Shape& shape) {
    return Handle(H5Screate_simple(shape.rank(), dimensions(shape).data(), nullptr));
  }

  std::ostringstream story;

 private:
  Handle create_file(const std::filesystem::path& path) {
    const Handle creation(H5Pcreate(H5P_FILE_CREATE));
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    if (one_in(4)) check(H5Pset_userblock(creation, 512 << between(0, 2)), "set the user block");
    const H5F_libver_t oldest =
        std::array{H5F_LIBVER_EARLIEST, H5F_LIBVER_V110, H5F_LIBVER_LATEST}.at(between(0, 2));
    check(H5Pset_libver_bounds(access, oldest, H5F_LIBVER_LATEST), "set the format");
    return {H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access), "create the file"};
  }

  void add_chunks(hid_t creation, std::vector<hsize_t>& limits) {
    Shape unit = shape_;
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      unit[axis] = between(1, shape_[axis]);
      if (one_in(4)) limits[axis] = one_in(3) ? limits[axis] + 9 : H5S_UNLIMITED;
    }
    check(H5Pset_chunk(creation, unit.rank(), dimensions(unit).data()), "set the chunk");
    story << " in " << unit;
    if (one_in(5))
      check(H5Pset_chunk_opts(creation, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS), "set an option");

    using namespace codecs;
    std::vector<const Codec*> left{&deflate, &shuffle, &fletcher32, &lz4, &bitshuffle, &zstd};
    for (int filters = between(0, 3); filters > 0; --filters) {
      const auto codec = left.begin() + between(0, std::ssize(left) - 1);
      const int id = (*codec)->id;
      story << ", " << (*codec)->name;
      left.erase(codec);
      // Bitshuffle declines what is no whole number of elements, which gives masks that are not 0.
      std::vector<unsigned> values;
      if (id == deflate.id) values = {1};
      if (id == lz4.id) values = {one_in(2) ? 0U : between(64, 500)};
      if (id == bitshuffle.id)
        values = {one_in(2) ? 0U : 8 * between(8, 40), std::array{0U, 2U, 3U}.at(between(0, 2))};
      check(H5Pset_filter(creation, id, H5Z_FLAG_OPTIONAL, values.size(), values.data()),
            "add a filter");
    }
  }

  void write(hid_t dataset, const io::Region& region) {
    const int most = one_in(2) ? 3 : 250;
    const auto values =
        Dense<double>::of(region.count, [&](const Index&) { return between(0, most); });
    check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, dense_space(region.count), selected(dataset, region),
                   H5P_DEFAULT, values.values.data()),
          "write");
  }

  Shape shape_;
  Handle type_;
};

std::string slices_of(const io::Region& region) {
  std::ostringstream text;
  for (int axis = 0; axis < region.count.rank(); ++axis) {
    text << region.start[axis] << ':' << region.start[axis] + region.count[axis] * region.step[axis]
         << ':' << region.step[axis] << ',';
  }
  return text.str();
}

HEADRACE_ON_EACH_DEVICE(DirectPath);

TEST_P(DirectPath, EqualsH5Dread) {
  const std::uint64_t cases = thinned(1000);
  const TemporaryFolder folder;
  const std::filesystem::path path = folder / "random.h5";
  Runtime reader = runtime({.device_memory = (GetParam() == "cpu" ? 64 : 512) * KiB,
                            .host_memory = 2 * MiB,
                            .decode = GetParam() == "cpu" ? Decode::cpu : Decode::gpu});
  std::uint64_t direct = 0;
  for (std::uint64_t seed = first_seed(cases); seed < first_seed(cases) + cases; ++seed) {
    RandomDataset random = [&] {
      const hdf5::Lock quiet;
      hdf5::offer_filters();
      return RandomDataset(seed, path);
    }();
    const io::Region region = random.region();
    const auto source = hdf5_source(path, "data", slices_of(region));
    direct += source->layout().serial ? 0 : 1;

    const hdf5::Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open");
    const hdf5::Handle dataset(H5Dopen2(file, "data", H5P_DEFAULT), "open");
    std::vector<double> expected(region.count.product());
    check(H5Dread(dataset, H5T_NATIVE_DOUBLE, RandomDataset::dense_space(region.count),
                  RandomDataset::selected(dataset, region), H5P_DEFAULT, expected.data()),
          "read");
    std::vector<double> found(expected.size(), -1);
    reader.write(cast<double>(AnyArray(source)), memory_sink(found));
    ASSERT_TRUE(found == expected) << random.story.str() << ", [" << slices_of(region) << ']';
  }
  EXPECT_GT(direct, cases * 8 / 10);
}

}  // namespace
}  // namespace headrace::test
