#include <sstream>

#include <headrace/scaling.hpp>

#include "study.hpp"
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
  return detail::study_scaling([&](const Trial&) { return report; }, {.repeat = 1, .weak = weak},
                               as_devices(cards),
                               [](const Report&, double) { return detail::SharedLoad{}; });
}

/// Each of its cards copies 10 bytes a second, and nothing that they share would hold them up.
Checkup roomy_machine(int cards) {
  Checkup machine;
  machine.cores = 16;
  machine.memory_rate = 1e6;
  machine.gpus.assign(cards, {.name = "a card", .upload = 10, .download = 10});
  machine.all_uploading = 10.0 * cards;
  return machine;
}

Scaling scaling_in(const Checkup& machine, const Report& report, double core_seconds = 0) {
  return detail::study_scaling([&](const Trial&) { return report; }, {.repeat = 1},
                               as_devices(linked_cards(2, all_links(TestDevice::PeerLink::absent))),
                               [&](const Report& alone, double) {
                                 return detail::shared_load_of(alone, core_seconds, machine);
                               });
}

auto Takes(double seconds, const std::string& limit) {
  return testing::AllOf(testing::Field(&Scaling::Point::seconds, DoubleNear(seconds, 1e-9)),
                        testing::Property(&Scaling::Point::limit, limit));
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

TEST(Projections, StopWhereTheHostsCoresAreAllBusy) {
  const Scaling scaling = scaling_in(roomy_machine(1), report_of(9, 1, 1, 8, 0), 0.5 + 16 * 3);
  EXPECT_THAT(scaling.projections,
              ElementsAre(Takes(5, "compute"), Takes(3.5, "host cores"), Takes(3.5, "host cores")));
  EXPECT_THAT(scaling.with_half_the_cores, Takes(9, "compute"));
  EXPECT_THAT(
      scaling_in(roomy_machine(1), report_of(9, 1, 1, 8, 0), 0.5 + 16 * 6).with_half_the_cores,
      Takes(12.5, "host cores"));
}

TEST(Projections, CountAStagedByteThreeTimesInTheHostsMemory) {
  Checkup machine = roomy_machine(1);
  machine.memory_rate = 60;
  EXPECT_THAT(
      scaling_in(machine, report_of(9, 1, 8, 1, 0)).projections,
      ElementsAre(Takes(5, "upload"), Takes(4.5, "host memory"), Takes(4.5, "host memory")));
  EXPECT_THAT(scaling_in(machine, report_of(9, 0, 8, 1, 0)).projections[1], Takes(3, "upload"));
}

TEST(Projections, KnowASwitchOnlyFromCardsThatHinderEachOther) {
  Checkup machine = roomy_machine(2);
  const Report upload_bound = report_of(9, 1, 8, 1, 0);
  EXPECT_THAT(scaling_in(machine, upload_bound).projections[1], Takes(3, "upload"));
  machine.all_uploading = 12.5;
  const Scaling scaling = scaling_in(machine, upload_bound);
  EXPECT_THAT(scaling.projections, testing::Each(Takes(6.9, "PCIe switch")));
  EXPECT_DOUBLE_EQ(scaling.runs[1].projected_seconds, 6.9);
}

TEST(Projections, NeverContradictTheRunThatTheyComeFrom) {
  Checkup machine = roomy_machine(1);
  machine.memory_rate = 1;
  EXPECT_DOUBLE_EQ(scaling_in(machine, report_of(9, 1, 8, 1, 0), 1e6).runs[0].projected_seconds, 9);
}

TEST(Projections, SayWhatASourceThatIsNotCachedWouldTake) {
  Checkup machine = roomy_machine(1);
  Report report = report_of(9, 1, 1, 8, 0);
  report.array_bytes = 200;
  report.bytes_read = 400;
  EXPECT_EQ(scaling_in(machine, report).projections[0].seconds_from_disk, 0);
  machine.folder.disk_read = 100;
  const Scaling scaling = scaling_in(machine, report);
  EXPECT_EQ(scaling.projections[0].seconds_from_disk, 5);
  EXPECT_EQ(scaling.projections[2].seconds_from_disk, 4.5);
  EXPECT_THAT(scaling.projections[2], Takes(2, "compute"));
  report.pass_timings.emplace_back();
  EXPECT_EQ(scaling_in(machine, report).projections[2].seconds_from_disk, 2.5);
}

}  // namespace
}  // namespace headrace::test
