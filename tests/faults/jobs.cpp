#include "jobs.hpp"

#include <fstream>
#include <map>
#include <sstream>

#include <fnmatch.h>

namespace headrace::test {
namespace {

namespace fs = std::filesystem;

/// Returns the contents of the files in a folder whose names begin as given, by their paths in it.
std::map<fs::path, std::string> files_of(const fs::path& folder, const std::string& start) {
  std::map<fs::path, std::string> files;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    const fs::path name = file.lexically_relative(folder);
    if (name.string().starts_with(start) && fs::is_regular_file(file))
      files[name] = (std::ostringstream() << std::ifstream(file).rdbuf()).str();
  }
  return files;
}

/// Returns the pattern that matches what a name with `%d` makes, or else the name itself.
std::string pattern_for(std::string name) {
  const std::size_t number = name.find("%d");
  return number == std::string::npos ? name : name.replace(number, 2, "*");
}

bool is_hdf5(const std::string& name) { return name.ends_with(".h5"); }

SinkOptions in_planes(const std::string& compression) {
  return {.storage_chunk = Shape{1, 32, 32}, .compression = parse_compression(compression)};
}

using Field = Array<float>;
using Fields = std::tuple<Field, Field>;
using Near = Window<float, 3>;

/// Two fields in two substeps, with a side array that is broadcast, and a snapshot in the midst.
AnyArray solve(Runtime& /*runtime*/, const AnyArray& in) {
  const auto snapshot = [](Job& job, const Fields& fields, std::int64_t /*step*/) {
    job.write(std::get<1>(fields),
              collecting_sink("a snapshot", [](const HostArray&, const Metadata&) {}));
  };
  const auto first = [](Point<3> at, Near u, Near v, Near row) {
    return u(0, 0, 0) - v(-1, 0, 0) + row(0, 0, 1) + static_cast<float>(at.step);
  };
  const auto second = [](Near u, Near v, Near /*row*/) { return v(0, 0, 0) + u(1, 0, 0); };
  const Field field(in);
  return std::get<1>(
      iterate(Fields{field, field}, {.steps = 3, .every = {{2, snapshot}}, .signature = "solver"},
              substeps(update<0>(first), update<1>(second)), plane(plane(field, 0, 0), 0, 0)));
}

AnyArray list_large(Runtime& runtime, const AnyArray& in) {
  return runtime.persist(argwhere(calc("x > 100", {{"x", in}})), {.chunk_shape = Shape{4, 16, 16}});
}

AnyArray count_objects(Runtime& runtime, const AnyArray& in) {
  const AnyArray labels = label(calc("x % 3 < 1", {{"x", in}}));
  return member(runtime.persist(regions(labels)), 8, DType::int64);
}

/// The sums by key are exact, so they do not depend on the plan.
AnyArray less_sums_by_key(Runtime& runtime, const AnyArray& in) {
  Field x = runtime.persist(Field(in));
  const Array<int> keys = map(x, [](float value) { return static_cast<int>(value) % 3; });
  const double sum = runtime.compute(reduce_by_key(keys, 3, x, 0.0, std::plus{}))[1];
  for (int step = 0; step < 2; ++step)
    x = runtime.persist(map(x, [sum](float value) { return value - static_cast<float>(sum); }));
  return x;
}

AnyArray multiply_planes(Runtime& /*runtime*/, const AnyArray& in) {
  const auto add = [](Chunk& chunk, View<const float, 3> a, View<const float, 3> b,
                      View<double, 3> totals) {
    for_each(chunk, chunk.box(), [=](std::int64_t z, std::int64_t i, std::int64_t j) {
      for (auto k = a.box().origin[2]; k < a.box().end(2); ++k)
        totals.global(z, i, j) += a.global(z, i, k) * b.global(z, k, j);
    });
  };
  return accumulate({in, in}, "zik,zkj->zij", {.runs_on = RunsOn::any}, add);
}

AnyArray along_each_axis(Runtime& /*runtime*/, AnyArray array) {
  const auto copy = [](Chunk& /*chunk*/, View<const float> in, View<float> out) {
    std::ranges::copy(in, out.begin());
  };
  for (int axis = 0; axis < 3; ++axis)
    array = map_chunks({array}, {.runs_on = RunsOn::any, .whole_axes = {axis}}, copy);
  return array;
}

}  // namespace

std::vector<JobKind> job_kinds() {
  const auto copy = [](Runtime& /*runtime*/, const AnyArray& in) { return in; };
  const auto smooth = [](Runtime& /*runtime*/, const AnyArray& in) {
    return gaussian(in, {0.5, 0.0, 0.5});
  };
  const auto diffuse = [](Runtime& /*runtime*/, const AnyArray& in) {
    return heat(in, {.steps = 6});
  };
  const auto settle = [](Runtime& /*runtime*/, const AnyArray& in) {
    return heat(in, {.steps = 5, .tolerance = 0, .check_every = 2});
  };
  const auto sorted = [](Runtime& /*runtime*/, const AnyArray& in) { return sort(in); };
  const auto sum_of_frames = [](Runtime& /*runtime*/, const AnyArray& in) {
    return project(in, Statistic::sum, {{0}});
  };
  const RuntimeOptions roomy{.device_memory = 8 * MiB};
  const RuntimeOptions decoding{.device_memory = 256 * KiB, .decode = Decode::gpu};
  const RuntimeOptions spilling{.device_memory = 48 * KiB, .host_memory = 96 * KiB};

  const SinkOptions in_shards{
      .storage_chunk = Shape{1, 32, 32}, .compression = parse_compression("zstd"), .shards = 3};
  std::vector<JobKind> kinds{
      {"filter", smooth},
      {"zstd", copy, {.device_memory = 48 * KiB}, in_planes("zstd"), in_planes("gzip")},
      {"shards", copy, {.device_memory = 48 * KiB}, {.shards = 2}},
      {.name = "npy", .steps = copy, .destination = "out.npy"},
      {.name = "zarr",
       .steps = copy,
       .output = in_planes("gzip"),
       .input = in_shards,
       .destination = "out.zarr",
       .source = "in.zarr::g/v"},
      {"resident", diffuse, roomy},
      {"solver", solve, roomy},
      {"temporal_blocks", settle}};
  for (std::size_t i = 0, count = kinds.size(); i < count; ++i) {
    kinds.push_back(kinds[i]);
    kinds.back().name += "_resumed";
    kinds.back().resumes = true;
  }
  const std::vector<JobKind> others{
      {.name = "mapped", .steps = copy, .runtime = roomy, .shape = {4, 512, 512}},
      {.name = "zarr_shards",
       .steps = copy,
       .output = in_shards,
       .destination = "out.zarr",
       .source = "in.tif"},
      {.name = "pyramid",
       .steps = copy,
       .runtime = {.device_memory = 64 * KiB},
       .output = {.storage_chunk = Shape{4, 16, 32}, .levels = 3},
       .destination = "out.ome.zarr"},
      {.name = "series",
       .steps = copy,
       .destination = "out_%d.tif",
       .source = "in_%d.tif",
       .shape = {6, 32, 32}},
      {.name = "regions", .steps = count_objects, .runtime = spilling, .shape = {6, 12, 32}},
      {"coded_on_device", copy, decoding, in_planes("bitshuffle-lz4"), in_planes("gzip")},
      {"carried", sum_of_frames, {.device_memory = 48 * KiB}},
      {"through_the_host", diffuse, {.device_memory = 8 * MiB, .exchange = Exchange::host}},
      {"temporal_blocks_in_scratch", diffuse, spilling},
      {"solver_in_blocks", solve, {.device_memory = 96 * KiB}},
      {"list", list_large, spilling},
      {"loop_of_jobs", less_sums_by_key, roomy},
      {"accumulated", multiply_planes, {.device_memory = 96 * KiB}},
      {"whole_axes", along_each_axis},
      {"sort_on_devices", sorted, roomy},
      {.name = "sort_in_scratch", .steps = sorted, .runtime = spilling, .stride = 10},
      {.name = "rechunk",
       .steps = copy,
       .output = {.storage_chunk = Shape{12, 1, 32}, .compression = parse_compression("lz4")},
       .input = in_planes("gzip")},
      {"rescale", [](Runtime& /*runtime*/, const AnyArray& in) { return rescale(in); }, roomy},
      {"cumsum", [](Runtime& /*runtime*/, const AnyArray& in) { return cumsum(in); }},
      {"persist",
       [](Runtime& runtime, const AnyArray& in) { return plane(runtime.persist(in), 1, 7); },
       roomy}};
  kinds.insert(kinds.end(), others.begin(), others.end());
  return kinds;
}

JobSite::JobSite(JobKind kind) : kind_(std::move(kind)) {
  const AnyArray counts = cast(generate(kind_.shape, Pattern::counts), DType::float32);
  cpu_.write(counts, open_sink((inputs_ / kind_.source).string(), kind_.input));
  const std::string other = is_hdf5(kind_.destination) ? "::other" : "";
  cpu_.write(generate({2, 2, 5}, Pattern::noise),
             open_sink((original_ / kind_.destination).string() + other));
  reset();
}

RuntimeOptions JobSite::runtime_options() const {
  RuntimeOptions options = kind_.runtime;
  options.host_memory = options.host_memory.value_or(16 * MiB);
  options.threads = 2;
  options.scratch = folder_.path();
  return options;
}

Stats JobSite::run(Runtime& runtime, RunOptions options) const {
  if (kind_.resumes) options.resume = Resume{.folder = folder_ / "journal", .interval = {}};
  SinkOptions output = kind_.output;
  output.force = true;
  const AnyArray array = kind_.steps(runtime, open(pattern_for(inputs_ / kind_.source)));
  Job job;
  const Result<Stats> summary = job.compute(stats(array));
  job.write(array, open_sink(destination_.string(), output));
  runtime.run(job, options);
  return summary.get();
}

std::vector<double> JobSite::result() {
  const std::string dataset = is_hdf5(kind_.destination) ? "::data" : "";
  const Array<double> array = open<double>(pattern_for(destination_) + dataset);
  std::vector<double> values(array.shape().product());
  cpu_.write(array, memory_sink(values));
  return values;
}

bool JobSite::is_of_destination(const std::string& name) const {
  return fnmatch(pattern_for(kind_.destination).c_str(), name.c_str(), 0) == 0;
}

bool JobSite::destination_is_as_it_was() const {
  auto files = files_of(folder_.path(), "out");
  std::erase_if(files, [&](const auto& file) { return !is_of_destination(*file.first.begin()); });
  return files == files_of(original_.path(), "out");
}

std::vector<std::string> JobSite::other_files() const {
  std::vector<std::string> names;
  for (const fs::path& entry : fs::directory_iterator(folder_.path())) {
    const std::string name = entry.filename();
    if (name != "journal" && !is_of_destination(name)) names.push_back(name);
  }
  return names;
}

void JobSite::reset() const {
  for (const fs::path& entry : fs::directory_iterator(folder_.path())) {
    if (entry.filename() != "journal") fs::remove_all(entry);
  }
  fs::copy(original_.path(), folder_.path(), fs::copy_options::recursive);
}

}  // namespace headrace::test
