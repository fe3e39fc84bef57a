// Fails each operation of each kind of job in turn. By default it takes one in
// HEADRACE_FAULT_STRIDE.

#include "sweep.hpp"

#include "jobs.hpp"

namespace headrace::test {
namespace {

class Sweep : public testing::TestWithParam<JobKind> {
 protected:
  Sweep() {
    expected_sum_ = site_.run(runtime_).sum;
    expected_ = site_.result();
    site_.reset();
    run_another_job();
    before_ = holdings();
  }

  /// @return the kind of operation that failed, or null if the job has fewer.
  const char* fail_operation(std::int64_t number) {
    std::optional<Stats> summary;
    std::string error;
    try {
      const Injection injection(number);
      summary = site_.run(runtime_);
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    const char* struck = Injection::struck();
    SCOPED_TRACE(testing::Message() << "operation " << number << ", " << struck << ": " << error);
    EXPECT_TRUE(summary || struck);
    if (!summary) {
      expect_no_trace();
      summary = site_.run(runtime_);
    }
    EXPECT_EQ(summary->sum, expected_sum_);
    EXPECT_EQ(site_.result(), expected_);
    EXPECT_FALSE(site_.has_journal());
    EXPECT_EQ(std::ssize(site_.other_files()),
              GetParam().destination.ends_with(".h5") ? GetParam().output.shards.value_or(0) : 0);
    site_.reset();
    return struck;
  }

  void expect_no_trace() {
    if (site_.destination_is_as_it_was()) {
      EXPECT_THAT(site_.other_files(), testing::IsEmpty());
    } else {
      EXPECT_EQ(site_.result(), expected_);
    }
    run_another_job();
    for (const auto& card : cards_) EXPECT_EQ(card->allocated_bytes(), 0);
    EXPECT_EQ(holdings(), before_);
  }

 private:
  void run_another_job() {
    EXPECT_EQ(runtime_.compute(stats(generate({9}, Pattern::noise))).count, 9);
  }

  JobSite site_{GetParam()};
  TestDevices cards_ = faulty_cards();
  Runtime runtime_ = runtime_with(as_devices(cards_), site_.runtime_options());
  double expected_sum_ = 0;
  std::vector<double> expected_;
  Holdings before_;
};

TEST_P(Sweep, LeavesNothingBehindAndTheRuntimeWorking) {
  sweep(GetParam().stride, [&](std::int64_t number) { return fail_operation(number); });
}

INSTANTIATE_TEST_SUITE_P(Faults, Sweep, testing::ValuesIn(job_kinds()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace headrace::test
