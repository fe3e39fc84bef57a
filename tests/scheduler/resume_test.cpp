#include <array>
#include <fstream>
#include <mutex>

#include <headrace/iterate.hpp>
#include <headrace/map.hpp>
#include <headrace/passes.hpp>
#include <headrace/reduce.hpp>
#include <headrace/stencil.hpp>

#include "drivers/checkpoint/record.hpp"
#include "support/dense.hpp"
#include "support/dice.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"

namespace headrace::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

/// Keeps only what a checkpoint covers, as a disk does through a power cut.
class ForgetfulSink final : public Sink {
 public:
  ForgetfulSink() : Sink("forgetful sink") {}

  void begin(const Delivery& delivery) override {
    whole_ = Box::whole(delivery.shape);
    values = delivery.checkpoint ? kept_.at(std::stoul(*delivery.checkpoint))
                                 : std::vector<float>(whole_.size(), -1);
  }
  void write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) override {
    const std::scoped_lock lock(mutex_);
    copy_box({reinterpret_cast<std::byte*>(values.data()), piece.dtype, whole_}, piece, piece.box);
  }
  [[nodiscard]] std::optional<std::string> signature() const override { return ""; }
  std::string checkpoint(const std::stop_token& /*stop*/) override {
    const std::scoped_lock lock(mutex_);
    kept_.push_back(values);
    return std::to_string(kept_.size() - 1);
  }

  std::vector<float> values;

 private:
  std::mutex mutex_;
  Box whole_;
  std::vector<std::vector<float>> kept_;
};

Array<float> rough(const Shape& shape = {48, 40}) {
  return array_of(Dense<float>::of(shape, [](const Index& at) {
    return 1e4F / static_cast<float>(1 + (7 * at[0] + 13 * at[1]) % 101);
  }));
}

float relaxed(Window<float, 2> u) {
  return (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) + u(0, 0)) / 5;
}

Array<float> relaxing(const Array<float>& start, const IterateOptions<Array<float>>& options) {
  return iterate(start, options, [](Window<float, 2> u) { return relaxed(u); });
}

/// An array, and its sum in float32, whose last bits show the order of the chunks.
struct Resumable {
  explicit Resumable(const Array<float>& array)
      : sum(job.compute(reduce(array, 0.0F, std::plus{}))) {
    job.write(array, sink);
  }

  [[nodiscard]] RunOptions options() const {
    return {.resume = Resume{.folder = journal, .interval = {}}};
  }

  /// @return nothing if it was cancelled, at that call of its progress.
  std::optional<Report> run(Runtime&& runtime, int calls = -1) const {
    std::stop_source stop;
    RunOptions cancelled = options();
    cancelled.stop = stop.get_token();
    cancelled.on_progress = [&](const Progress& /*progress*/) {
      if (--calls == 0) stop.request_stop();
    };
    try {
      return runtime.run(job, cancelled);
    } catch (const Cancelled&) {
      return std::nullopt;
    }
  }

  TemporaryFolder folder;
  fs::path journal = folder / "job.resume";
  std::shared_ptr<ForgetfulSink> sink = std::make_shared<ForgetfulSink>();
  Job job;
  Result<float> sum;
};

HEADRACE_ON_DEVICES(Resuming, "cpu", "test");

TEST_P(Resuming, KeepsToTheFirstPlanUnderOtherBudgetsAndDevices) {
  const auto smooth =
      stencil(rough(), 1, Boundary::wrap, [](Window<float, 2> u) { return relaxed(u); });
  const RuntimeOptions small{.device_memory = 8 * KiB};
  const Resumable unbroken(smooth);
  const Report whole = runtime(small).run(unbroken.job);
  ASSERT_GT(whole.chunks, 8);

  for (int calls = 1; calls < 8; calls += 3) {
    const Resumable broken(smooth);
    ASSERT_FALSE(broken.run(runtime(small), calls));
    ASSERT_FALSE(broken.run(runtime({.device_memory = 16 * KiB}), 1));
    const Report last = broken.run(runtime({}, 3)).value_or(Report{});
    EXPECT_EQ(last.resumed_chunks, calls + 1);
    EXPECT_EQ(last.chunks + last.resumed_chunks, whole.chunks);
    EXPECT_EQ(broken.sink->values, unbroken.sink->values);
    EXPECT_EQ(broken.sum.get(), unbroken.sum.get());
    EXPECT_FALSE(fs::exists(broken.journal));
  }
}

TEST_P(Resuming, RefusesABudgetThatTheFirstPlanDoesNotFit) {
  const Resumable broken(rough());
  ASSERT_FALSE(broken.run(runtime({.device_memory = 12 * KiB}), 1));
  EXPECT_THAT([&] { broken.run(runtime({.device_memory = 4 * KiB})); },
              Throws<BudgetError>("for the journal's chunks of"));
  EXPECT_EQ(broken.run(runtime()).value_or(Report{}).resumed_chunks, 1);
}

Reduction<bool> barely_changes(const Array<float>& before, const Array<float>& after) {
  const auto change = map(before, after, [](float a, float b) { return std::abs(a - b); });
  return reduce(change, 0.0F, [](float a, float b) { return std::max(a, b); }).then([](float most) {
    return most < 4;
  });
}

TEST_P(Resuming, TakesIterationsOnFromAnyCheckpointOnOrOffTheDevices) {
  const std::vector<Array<float>> jobs{
      relaxing(rough(), {.steps = 37}),
      relaxing(rough(), {.until = barely_changes, .check_every = 3}),
      relaxing(rough(), {.steps = 14, .until = barely_changes, .check_every = 4}),
      relaxing(relaxing(rough(), {.steps = 20}), {.steps = 21, .boundary = Boundary::wrap})};
  Dice dice(first_seed(1));
  for (const Array<float>& array : jobs) {
    const Resumable unbroken(array);
    runtime().run(unbroken.job);
    std::int64_t resumed_steps = 0;
    for (std::uint64_t trial = 0; trial < thinned(4); ++trial) {
      const Resumable broken(array);
      std::optional<Report> last;
      for (int patience = 6; !last; patience += 4) {
        const bool resident = patience == 6 || dice.one_in(2);
        try {
          last = broken.run(runtime({.device_memory = resident ? MiB : 14 * KiB},
                                    resident ? dice.between(1, 3) : 1),
                            dice.between(patience, patience + 3));
        } catch (const BudgetError& error) {
          EXPECT_THAT(error.what(), HasSubstr("the journal's chunks"));
        }
      }
      resumed_steps += last->resumed_steps;
      EXPECT_EQ(broken.sink->values, unbroken.sink->values);
      EXPECT_FALSE(fs::exists(broken.journal));
    }
    EXPECT_GT(resumed_steps, 0);
  }
}

TEST_P(Resuming, SumsAnIterationInTheFirstRunsOrder) {
  const Array<float> array = relaxing(rough(), {.steps = 37});
  const Resumable unbroken(array);
  const Report whole = runtime({.device_memory = 14 * KiB}).run(unbroken.job);
  const Resumable broken(array);
  ASSERT_FALSE(
      broken.run(runtime({.device_memory = 14 * KiB}), static_cast<int>(whole.chunks / 2)));
  const Report last = broken.run(runtime()).value_or(Report{});
  EXPECT_GT(last.resumed_steps, 0);
  EXPECT_EQ(last.resumed_chunks, 0);
  EXPECT_EQ(broken.sum.get(), unbroken.sum.get());
}

Runtime small_cpu() { return Runtime({.devices = "cpu", .device_memory = 8 * KiB, .threads = 2}); }

std::string text_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

TEST(Journals, OfAnotherJobOrInputAreRefusedAndKept) {
  struct Versioned final : DenseSource<float> {
    Versioned() : DenseSource(Dense<float>::counting({48, 40})) {}
    [[nodiscard]] std::string signature() const override { return signature_of(version); }
    int version = 1;
  };
  const auto source = std::make_shared<Versioned>();
  const Resumable broken{Array<float>(source)};
  ASSERT_FALSE(broken.run(small_cpu(), 2));
  const std::string before = text_of(broken.journal / "journal.json");

  RunOptions other = broken.options();
  other.resume = Resume{broken.journal, "another kernel"};
  EXPECT_THAT([&] { small_cpu().run(broken.job, other); }, Throws<JournalError>("other steps"));
  EXPECT_THAT([&] { small_cpu().run(Resumable(rough({48, 41})).job, broken.options()); },
              Throws<JournalError>("other steps"));
  source->version = 2;
  EXPECT_THAT([&] { broken.run(small_cpu()); }, Throws<JournalError>("dense source has changed"));

  EXPECT_EQ(text_of(broken.journal / "journal.json"), before);
  source->version = 1;
  EXPECT_EQ(broken.run(small_cpu()).value_or(Report{}).resumed_chunks, 2);
}

template <int Unused>
struct Times {
  float operator()(float x) const { return factor * x; }
  float operator()(Window<float, 2> u) const { return factor * u(0, 1); }
  void operator()(Chunk& /*chunk*/, View<const float> in, View<float> out) const {
    std::ranges::transform(in, out.begin(), *this);
  }

  char before_padding = 0;
  float factor = 1;
};

TEST(Journals, OfAKernelWithOtherValuesAreRefused) {
  using Build = std::function<Array<float>(float)>;
  const auto times = [](float factor) { return Times<0>{.factor = factor}; };
  const std::vector<Build> builds{
      [&](float k) { return map(rough(), times(k)); },
      [](float k) { return map(rough(), [k](float x) { return k * x; }); },
      [&](float k) { return k == 1 ? map(rough(), times(1)) : map(rough(), Times<1>{}); },
      [&](float k) { return stencil(rough(), 1, {}, times(k)); },
      [&](float k) { return iterate(rough(), {.steps = 60}, times(k)); },
      [&](float k) {
        return map_chunks(rough(), {.runs_on = RunsOn::cpu},
                          [kernel = times(k)](Chunk& chunk, View<const float> in, View<float> out) {
                            kernel(chunk, in, out);
                          });
      },
      [](float k) {
        const auto until = [k](const Array<float>& /*before*/, const Array<float>& after) {
          return reduce(after, 0.0F, std::plus{}).then([k](float sum) { return sum < k; });
        };
        return relaxing(rough(), {.steps = 60, .until = until, .check_every = 2});
      }};
  for (const Build& build : builds) {
    SCOPED_TRACE(&build - builds.data());
    const Resumable broken(build(1));
    for (int calls = 2; !fs::exists(broken.journal / "journal.json"); calls *= 2)
      ASSERT_FALSE(broken.run(small_cpu(), calls));
    EXPECT_THAT([&] { small_cpu().run(Resumable(build(2)).job, broken.options()); },
                Throws<JournalError>("held other values"));
    const Array<float> same = build(1);
    Job rebuilt;
    rebuilt.compute(reduce(same, 0.0F, std::plus{}));
    rebuilt.write(same, broken.sink);
    const Report report = Runtime({.devices = "cpu"}).run(rebuilt, broken.options());
    EXPECT_GT(report.resumed_chunks + report.resumed_steps, 0);
  }
}

TEST(Journals, NeedASignatureForKernelsThatHoldMoreThanValues) {
  const float factor = 2;
  const std::array<const float*, 1> pointers{&factor};
  const std::vector<float> table{2};
  const auto chunk_kernel = [table](Chunk& /*chunk*/, View<const float> in, View<float> out) {
    std::ranges::transform(in, out.begin(), [&](float x) { return table[0] * x; });
  };
  for (const Array<float>& array : {map(rough(), [pointers](float x) { return *pointers[0] * x; }),
                                    map(rough(), [&table](float x) { return table[0] * x; }),
                                    map_chunks(rough(), {.runs_on = RunsOn::cpu}, chunk_kernel)}) {
    const Resumable job(array);
    EXPECT_THAT([&] { job.run(small_cpu()); }, Throws<UsageError>("set Resume::signature"));
    EXPECT_FALSE(fs::exists(job.journal));
    EXPECT_GT(small_cpu().run(job.job, {.resume = Resume{job.journal, "2"}}).chunks, 0);
  }
  const Resumable with_its_own(
      map_chunks(rough(), {.runs_on = RunsOn::cpu, .signature = "2"}, chunk_kernel));
  ASSERT_FALSE(with_its_own.run(small_cpu(), 2));
  EXPECT_EQ(with_its_own.run(small_cpu()).value_or(Report{}).resumed_chunks, 2);
}

TEST(Journals, OfOtherValuesInMemoryAreRefused) {
  struct InMemory final : DenseSource<float> {
    explicit InMemory(Dense<float> dense) : DenseSource(std::move(dense)) {}
    [[nodiscard]] Layout layout() const override { return {.in_memory = true}; }
  };
  Dense<float> dense = Dense<float>::counting({48, 40});
  const Resumable broken{Array<float>(std::make_shared<InMemory>(dense))};
  ASSERT_FALSE(broken.run(small_cpu(), 2));
  dense.values.back() = 0;
  const Resumable other{Array<float>(std::make_shared<InMemory>(dense))};
  EXPECT_THAT([&] { small_cpu().run(other.job, broken.options()); },
              Throws<JournalError>("held other values"));
}

TEST(Journals, FromBeforeKernelsWereRecordedStillResume) {
  const Resumable broken(rough());
  ASSERT_FALSE(broken.run(small_cpu(), 2));
  detail::Record record = detail::parse_record(text_of(broken.journal / "journal.json"));
  ASSERT_TRUE(std::exchange(record.identity.kernels, std::nullopt));
  std::ofstream(broken.journal / "journal.json") << detail::to_text(record);
  EXPECT_EQ(broken.run(small_cpu()).value_or(Report{}).resumed_chunks, 2);
}

TEST(Journals, ServeOneRunAtATime) {
  const Resumable job(rough());
  RunOptions first = job.options();
  int refusals = 0;
  first.on_progress = [&](const Progress& /*progress*/) {
    EXPECT_THAT([&] { job.run(small_cpu()); }, Throws<JournalError>("another job is using it"));
    ++refusals;
  };
  EXPECT_EQ(small_cpu().run(job.job, first).chunks, refusals);
}

TEST(Journals, LeaveAFolderWithOtherFilesAlone) {
  const Resumable job(rough());
  fs::create_directory(job.journal);
  std::ofstream(job.journal / "thesis.tex") << "all of it";
  EXPECT_THAT([&] { job.run(small_cpu()); }, Throws<JournalError>("it holds thesis.tex"));
  EXPECT_EQ(std::distance(fs::directory_iterator(job.journal), {}), 1);
}

TEST(Journals, WhoseFilesAreGoneStartAgainAndSaySo) {
  const Resumable job(rough());
  ASSERT_FALSE(job.run(small_cpu(), 2));
  ASSERT_TRUE(fs::remove(job.journal / "sink-0" / "spool"));
  const Report report = job.run(small_cpu()).value_or(Report{});
  EXPECT_EQ(report.resumed_chunks, 0);
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("started again")));
}

TEST(Journals, AreNotKeptForJobsThatStartAgain) {
  const Resumable stored(Array<float>(
      in_passes({rough()}, {"store", {48, 40}, DType::float32},
                [](Passes& passes, const auto& in) { return AnyArray(passes.store(in)[0]); })));
  ASSERT_FALSE(stored.run(small_cpu(), 2));
  EXPECT_FALSE(fs::exists(stored.journal));
  EXPECT_THAT(stored.run(small_cpu()).value_or(Report{}).warnings,
              ElementsAre(HasSubstr("several passes")));
  EXPECT_THAT(
      small_cpu().write(rough(), std::make_shared<DenseSink<float>>(), stored.options()).warnings,
      ElementsAre(HasSubstr("dense sink has no checkpoints")));
}

TEST(Journals, ThatAreDamagedOrOfALaterFormatAreRefused) {
  EXPECT_THAT([] { detail::parse_record(R"({"format": 2})"); },
              Throws<JournalError>("format 2 of a later Headrace"));
  const std::string start = R"({"format": 1, "job": 5, "sources": [], "iterations": [])";
  EXPECT_EQ(detail::parse_record(start + "}").identity.job, 5);
  const auto with = [&](const std::string& cut, const std::string& done) {
    return start + R"(, "choices": [{"step": 0, "chunk_bytes": [], "cuts": [)" + cut +
           R"(]}], "results": {"checkpoints": [], "files": [], "done": [[)" + done + "]]}}";
  };
  EXPECT_TRUE(detail::parse_record(with(R"({"chunk": [4], "sweep": 0})", "[0, 2]")).results);
  for (const std::string& text :
       {start, std::string(), std::string(100'000, '['), with(R"({"chunk": [0], "sweep": 0})", ""),
        with(R"({"chunk": [4], "sweep": 1})", ""), with("", "[2, 1]"), with("", "[0, 3], [2, 4]"),
        with("", "[-1, 1]"), with("", "[0, 1e9]"), with("", "[0, 18446744073709551615]")}) {
    EXPECT_THAT([&] { detail::parse_record(text); }, Throws<JournalError>("damaged"))
        << text.substr(0, 200);
  }
}

}  // namespace
}  // namespace headrace::test
