#include <sstream>

#include <headrace/scaling.hpp>

#include "support/each_device.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

using testing::DoubleNear, testing::ElementsAre, testing::HasSubstr;

/// One pass, and half a second outside it.
Report report_of(double seconds, double read, double upload, double compute, double write) {
  const Timing pass{seconds - 0.5, {read, upload, compute, 0, write, 0}};
  Report report;
  report.seconds = seconds;
  report.busy_seconds = pass.busy_seconds;
  report.pass_timings = {pass};
  return report;
}

Scaling scaling_of(const Report& report, bool weak = false, bool one_card = false) {
  const TestDevices cards = linked_cards(2, all_links(TestDevice::PeerLink::absent));
  if (one_card) cards[1]->share_card_of(*cards[0]);
  return measure_scaling([&](const Trial&) { return report; }, {.repeat = 1, .weak = weak},
                         as_devices(cards));
}

auto IsPoint(int devices, double seconds, double speedup, Stage bottleneck) {
  using testing::Field;
  return testing::AllOf(Field(&Scaling::Point::devices, devices),
                        Field(&Scaling::Point::seconds, DoubleNear(seconds, 1e-9)),
                        Field(&Scaling::Point::speedup, DoubleNear(speedup, 1e-9)),
                        Field(&Scaling::Point::bottleneck, bottleneck));
}

TEST(Scaling, WarmsUpAndTakesTheMedianOnEachNumberOfDevices) {
  const std::vector<double> seconds{99, 9, 6, 1, 99, 4, 5, 2, 99, 3, 3, 3};
  std::size_t calls = 0;
  const auto experiment = [&](const Trial& trial) {
    EXPECT_EQ(trial.devices, calls / 4 + 1);
    EXPECT_EQ(trial.runtime.plan({}).devices.size(), trial.devices);
    EXPECT_EQ(trial.most_devices, 3);
    return report_of(seconds.at(calls++), 0, 0, 0.1, 0);
  };
  const Scaling scaling = measure_scaling(experiment, {.runtime = {.devices = "cpu,cpu,cpu"}});
  EXPECT_THAT(scaling.runs,
              ElementsAre(IsPoint(1, 6, 1, Stage::compute), IsPoint(2, 4, 1.5, Stage::compute),
                          IsPoint(3, 3, 2, Stage::compute)));
  EXPECT_EQ(scaling.runs[1].efficiency(), 0.75);
  EXPECT_THAT((std::ostringstream() << scaling).str(), HasSubstr("not several GPUs"));
  EXPECT_THAT([&] { measure_scaling(experiment, {.repeat = 0}); }, Throws<UsageError>("1 to 1000"));
}

TEST(Projections, DivideTheKernelsUntilStorageIsTheLimit) {
  const Scaling scaling = scaling_of(report_of(9, 2, 1, 8, 1));
  EXPECT_THAT(scaling.projections,
              ElementsAre(IsPoint(2, 5, 1.8, Stage::compute), IsPoint(4, 4, 2.25, Stage::read),
                          IsPoint(8, 4, 2.25, Stage::read)));
  EXPECT_THAT(scaling.with_faster_storage, IsPoint(1, 9, 1, Stage::compute));
  EXPECT_THAT(scaling_of(report_of(9, 2, 1, 1, 6)).with_faster_storage,
              IsPoint(1, 5, 1.8, Stage::write));
}

TEST(Projections, DivideDecodingButNotItsLatency) {
  Report report = report_of(9, 1, 1, 1, 0);
  Timing& pass = report.pass_timings[0];
  pass.busy_seconds.at(static_cast<std::size_t>(Stage::decode)) = 8;
  pass.decode_latency_seconds = 4;
  EXPECT_THAT(scaling_of(report).projections,
              ElementsAre(IsPoint(2, 7, 9.0 / 7, Stage::decode), IsPoint(4, 6, 1.5, Stage::decode),
                          IsPoint(8, 5.5, 9 / 5.5, Stage::decode)));
}

TEST(Projections, OfWeakScalingLoadTheStorageInstead) {
  EXPECT_THAT(scaling_of(report_of(9, 2, 1, 8, 1), true).projections,
              ElementsAre(IsPoint(2, 9, 2, Stage::compute), IsPoint(4, 13, 36.0 / 13, Stage::read),
                          IsPoint(8, 25, 72.0 / 25, Stage::read)));
}

TEST(Projections, KnowThatPartsOfOneCardShareItsLink) {
  const Report upload_bound = report_of(9, 1, 8, 2, 0);
  EXPECT_EQ(scaling_of(upload_bound).runs[1].projected_seconds, 5);
  EXPECT_FALSE(scaling_of(upload_bound).shared_hardware);
  EXPECT_EQ(scaling_of(upload_bound, false, true).runs[1].projected_seconds, 9);
  EXPECT_TRUE(scaling_of(upload_bound, false, true).shared_hardware);
}

}  // namespace
}  // namespace headrace::test
