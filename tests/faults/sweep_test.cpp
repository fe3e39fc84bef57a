// Fails each operation of each kind of job in turn. By default it takes one in
// HEADRACE_FAULT_STRIDE.

#include <cstdlib>
#include <set>

#include <hdf5.h>

#include "injection.hpp"
#include "jobs.hpp"
#include "support/dice.hpp"
#include "support/each_device.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

/// What a run might leak.
auto holdings() {
  const std::filesystem::directory_iterator descriptors("/proc/self/fd");
  return std::tuple(std::distance(descriptors, {}), open_mappings(),
                    H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL));
}

/// One that is sound, and one that needs the host to reach it.
TestDevices faulty_cards() {
  return linked_cards(
      2,
      [](int from, int /*to*/) {
        return from == 0 ? TestDevice::PeerLink::sound : TestDevice::PeerLink::absent;
      },
      [](int /*card*/, TestDevice::Operation /*operation*/, int /*number*/) {
        if (Injection::is_due("a device's operation")) throw DeviceError("injected");
      });
}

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
    EXPECT_EQ(std::ssize(site_.other_files()), GetParam().output.shards.value_or(0));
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
  /// A small workspace may be kept until then.
  void run_another_job() {
    EXPECT_EQ(runtime_.compute(stats(generate({9}, Pattern::noise))).count, 9);
  }

  JobSite site_{GetParam()};
  TestDevices cards_ = faulty_cards();
  Runtime runtime_{as_devices(cards_), site_.runtime_options()};
  double expected_sum_ = 0;
  std::vector<double> expected_;
  decltype(holdings()) before_;
};

TEST_P(Sweep, LeavesNothingBehindAndTheRuntimeWorking) {
  const char* setting = std::getenv("HEADRACE_FAULT_STRIDE");
  const int stride = std::max(setting ? std::stoi(setting) : 13, GetParam().stride);
  Dice dice(first_seed(1));
  std::set<std::string> struck;
  std::int64_t faults = 0;
  for (std::int64_t number = 0; !HasFailure(); number += stride, ++faults) {
    const char* operation = fail_operation(number + dice.between(0, stride - 1));
    if (!operation) break;
    struck.insert(operation);
  }
  EXPECT_GE(struck.size(), 2);
  RecordProperty("faults", std::to_string(faults));
}

INSTANTIATE_TEST_SUITE_P(Faults, Sweep, testing::ValuesIn(job_kinds()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace headrace::test
