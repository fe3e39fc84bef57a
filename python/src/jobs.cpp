// Jobs, and the runtime that runs them.

#include <atomic>
#include <chrono>
#include <future>
#include <sstream>

#include <headrace/headrace.hpp>

#include "module.hpp"

namespace headrace::python {
namespace {

using OptionalBytes = std::optional<std::int64_t>;

/// A plan or a report, as text for people and as JSON.
using Described = std::pair<nb::str, nb::str>;

template <class T>
Described described(const T& value) {
  std::ostringstream text;
  text << value;
  return {text_of(text.str()), text_of(to_json(value))};
}

/// Returns what gives the result once the job has run.
template <class T, class Convert = std::identity>
auto getter(const Result<T>& result, Convert convert = {}) {
  return std::function([=] { return convert(result.get()); });
}

nb::object integer_of(__int128_t number) {
  return (nb::int_(static_cast<std::int64_t>(number >> 64)) << nb::int_(64)) +
         nb::int_(static_cast<std::uint64_t>(number));
}

std::map<std::string, nb::object> fields_of(const Stats& stats) {
  const auto& exact = stats.exact;
  return {{"count", nb::int_(stats.count)},
          {"nan_count", nb::int_(stats.nan_count)},
          {"min", exact ? integer_of(exact->min) : nb::float_(stats.min)},
          {"max", exact ? integer_of(exact->max) : nb::float_(stats.max)},
          {"sum", exact ? integer_of(exact->sum) : nb::float_(stats.sum)},
          {"mean", nb::float_(stats.mean)},
          {"std", nb::float_(stats.std)}};
}

std::pair<Integers, std::vector<double>> counts_and_edges(const Histogram& histogram) {
  return {histogram.counts, histogram.edges};
}

void write_to_file(Job& job, const AnyArray& array, const nb::str& location, bool force, bool sync,
                   const std::optional<Integers>& storage_chunk, const std::string& compression,
                   std::optional<int> shards, std::int64_t most_storage_chunk_bytes,
                   std::optional<int> zarr_format, std::optional<int> levels) {
  SinkOptions options{.force = force,
                      .sync = sync,
                      .compression = parse_compression(compression),
                      .shards = shards,
                      .default_storage_chunk_bytes = most_storage_chunk_bytes,
                      .zarr_format = zarr_format,
                      .levels = levels};
  if (storage_chunk) options.storage_chunk = Shape(*storage_chunk);
  job.write(array, open_sink(bytes_of(location), options));
}

/// The caller keeps the memory until the job has run.
void write_to_memory(Job& job, const AnyArray& array, std::uintptr_t address, bool on_gpu) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* data = reinterpret_cast<std::byte*>(address);
  const std::int64_t bytes = size_of(array.shape(), array.dtype());
  job.write(array, on_gpu ? gpu_sink(data, bytes, array.dtype())
                          : memory_sink(std::span(data, bytes), array.dtype()));
}

using Table = std::vector<std::pair<std::string, HostArray>>;

std::function<Table()> collect_table(Job& job, const AnyList& list) {
  const auto table = std::make_shared<Table>();
  job.write(list, collecting_sink("a table", [table](const HostArray& rows, const Metadata& about) {
              for (const Column& column : about.columns)
                table->emplace_back(column.name, values_in(rows, column));
            }));
  return [table] { return *table; };
}

class Nowhere final : public Sink {
 public:
  Nowhere() : Sink("an array") {}
  void write(const ConstBlock& /*piece*/, std::span<std::byte> /*scratch*/) override {}
};

Described plan_of(const Runtime& runtime, const AnyArray& array) {
  Job job;
  job.write(array, std::make_shared<Nowhere>());
  const Plan plan = [&] {
    const nb::gil_scoped_release released;
    return runtime.plan(job);
  }();
  return described(plan);
}

/// Returns the ordinal of a GPU that the runtime uses, or -1.
int gpu_of(Runtime& runtime) {
  int gpu = -1;
  const auto note = [&](Chunk& chunk, std::span<const ConstBlock>, const Block&) {
    gpu = chunk.gpu();
  };
  runtime.write(map_blocks({}, DType::uint8, {.runs_on = RunsOn::any, .shape = Shape{1}}, note),
                std::make_shared<Nowhere>());
  return gpu;
}

/// The job runs on a thread of its own, so that this one can take Python's signals.
/// @param job is emptied, since a traceback would otherwise keep its files open.
/// @param watch is given the bytes that are done and their total. What it raises stops the run.
Described run_job(Runtime& runtime, Job& job,
                  const std::function<void(std::int64_t, std::int64_t)>& watch,
                  const std::optional<Integers>& chunk_shape,
                  const std::optional<std::pair<nb::str, std::string>>& resume) {
  const Job own = std::exchange(job, {});
  std::atomic<std::int64_t> done = 0;
  std::atomic<std::int64_t> total = 0;
  std::stop_source stop;  // NOLINT(misc-const-correctness)
  RunOptions options{.stop = stop.get_token()};
  options.on_progress = [&](const Progress& now) {
    done = now.bytes_done;
    total = now.bytes;
  };
  if (chunk_shape) options.chunk_shape = Shape(*chunk_shape);
  if (resume) options.resume = Resume{resume_folder_for(bytes_of(resume->first)), resume->second};

  const Report report = [&] {
    const nb::gil_scoped_release released;
    std::future<Report> running =
        std::async(std::launch::async, [&] { return runtime.run(own, options); });
    try {
      while (running.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) {
        const nb::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        watch(done, total);
      }
    } catch (...) {
      stop.request_stop();
      throw;
    }
    return running.get();
  }();
  return described(report);
}

void make_runtime(Runtime* place, const std::string& devices, OptionalBytes device_memory,
                  OptionalBytes host_memory, OptionalBytes pinned_memory,
                  std::optional<int> threads, const std::optional<nb::str>& scratch) {
  RuntimeOptions options{devices, device_memory, host_memory, pinned_memory, threads};
  if (scratch) options.scratch = bytes_of(*scratch);
  new (place) Runtime(options);
}

}  // namespace

void bind_jobs(nb::module_& module) {
  using nb::arg;
  using Range = std::optional<std::pair<double, double>>;
  nb::class_<Job>(module, "Job", nb::is_weak_referenceable())
      .def(nb::init<>())
      .def("write", write_to_file, arg("array"), arg("location"), arg("force"), arg("sync"),
           arg("storage_chunk").none(), arg("compression"), arg("shards").none(),
           arg("most_storage_chunk_bytes"), arg("zarr_format").none(), arg("levels").none())
      .def("write_to_memory", write_to_memory)
      .def("collect_table", collect_table)
      .def("persist", [](Job& job, const AnyArray& array) { return getter(job.persist(array)); })
      .def("persist_list", [](Job& job, const AnyList& list) { return getter(job.persist(list)); })
      .def("reduce",
           [](Job& job, const Reduction<HostArray>& all) { return getter(job.compute(all)); })
      .def("stats",
           [](Job& job, const AnyArray& a) { return getter(job.compute(stats(a)), fields_of); })
      .def("group_count",
           [](Job& job, const AnyArray& a) { return getter(job.compute(group_count(a))); })
      .def(
          "histogram",
          [](Job& job, const AnyArray& a, int bins, const Range& range) {
            return getter(job.compute(histogram(a, bins, range)), counts_and_edges);
          },
          arg("array"), arg("bins"), arg("range").none());

  nb::class_<Runtime>(module, "Runtime", nb::is_weak_referenceable())
      .def("__init__", make_runtime, arg("devices"), arg("device_memory").none(),
           arg("host_memory").none(), arg("pinned_memory").none(), arg("threads").none(),
           arg("scratch").none())
      .def("plan", plan_of)
      .def("gpu", gpu_of, nb::call_guard<nb::gil_scoped_release>())
      .def("run", run_job, arg("job"), arg("watch"), arg("chunk_shape").none(),
           arg("resume").none());
}

}  // namespace headrace::python
