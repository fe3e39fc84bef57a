#include "jobs.hpp"

#include <fstream>
#include <sstream>

namespace headrace::test {
namespace {

namespace fs = std::filesystem;

std::string bytes_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

SinkOptions in_planes(const std::string& compression) {
  return {.storage_chunk = Shape{1, 32, 32}, .compression = parse_compression(compression)};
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

  std::vector<JobKind> kinds{
      {"filter", smooth},
      {"zstd", copy, {.device_memory = 48 * KiB}, in_planes("zstd"), in_planes("gzip")},
      {"shards", copy, {.device_memory = 48 * KiB}, {.shards = 2}},
      {.name = "npy", .steps = copy, .destination = "out.npy"},
      {"resident", diffuse, roomy},
      {"temporal_blocks", settle}};
  for (std::size_t i = 0, count = kinds.size(); i < count; ++i) {
    kinds.push_back(kinds[i]);
    kinds.back().name += "_resumed";
    kinds.back().resumes = true;
  }
  const std::vector<JobKind> others{
      {.name = "mapped", .steps = copy, .runtime = roomy, .shape = {4, 512, 512}},
      {"coded_on_device", copy, decoding, in_planes("bitshuffle-lz4"), in_planes("gzip")},
      {"carried", sum_of_frames, {.device_memory = 48 * KiB}},
      {"through_the_host", diffuse, {.device_memory = 8 * MiB, .exchange = Exchange::host}},
      {"temporal_blocks_in_scratch", diffuse, spilling},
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
  cpu_.write(counts, hdf5_sink(folder_ / "in.h5", "data", kind_.input));
  const std::string other = holds_attributes(kind_.destination) ? "::other" : "";
  cpu_.write(generate({5}, Pattern::noise), open_sink(destination_.string() + other));
  original_ = bytes_of(destination_);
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
  const AnyArray array = kind_.steps(runtime, open((folder_ / "in.h5").string()));
  Job job;
  const Result<Stats> summary = job.compute(stats(array));
  job.write(array, open_sink(destination_.string(), output));
  runtime.run(job, options);
  return summary.get();
}

std::vector<double> JobSite::result() {
  const std::string dataset = holds_attributes(kind_.destination) ? "::data" : "";
  const Array<double> array = open<double>(destination_.string() + dataset);
  std::vector<double> values(array.shape().product());
  cpu_.write(array, memory_sink(values));
  return values;
}

bool JobSite::destination_is_as_it_was() const { return bytes_of(destination_) == original_; }

std::vector<std::string> JobSite::other_files() const {
  std::vector<std::string> names;
  for (const fs::path& entry : fs::directory_iterator(folder_.path())) {
    const std::string name = entry.filename();
    if (name != "in.h5" && name != "journal" && entry != destination_) names.push_back(name);
  }
  return names;
}

void JobSite::reset() const {
  for (const std::string& name : other_files()) fs::remove(folder_ / name);
  fs::remove(destination_);
  std::ofstream(destination_) << original_;
}

}  // namespace headrace::test
