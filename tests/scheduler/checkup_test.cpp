#include <fstream>
#include <sstream>

#include <headrace/checkup.hpp>

#include "examination.hpp"
#include "pcie.hpp"
#include "support/each_device.hpp"
#include "support/temporary_folder.hpp"
#include "support/test_device.hpp"

namespace headrace::test {
namespace {

using testing::AllOf, testing::Contains, testing::ElementsAre, testing::HasSubstr;

Checkup examined(const detail::Devices& devices) {
  const TemporaryFolder folder;
  Checkup checkup =
      detail::examine_devices(devices, {.folder = folder.path(), .file_bytes = 8 * MiB});
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_GT(checkup.folder.disk_read, 0);
  EXPECT_GT(checkup.memory_rate, 0);
  for (const Checkup::Gpu& gpu : checkup.gpus) {
    EXPECT_THAT((std::array{gpu.pageable, gpu.upload, gpu.download, gpu.zero_copy, gpu.two_way,
                            gpu.gzip, gpu.gzip_on_host}),
                testing::Each(testing::Gt(0)));
  }
  for (const Checkup::Peering& peering : checkup.peerings) EXPECT_GT(peering.rate, 0);
  EXPECT_GT(checkup.all_uploading, 0);
  return checkup;
}

TEST(Checkups, MeasureEachCardOnceAndTestEachDirection) {
  const TestDevices cards = linked_cards(3, [](int from, int /*to*/) {
    return from == 0 ? TestDevice::PeerLink::sound : TestDevice::PeerLink::flips_a_bit;
  });
  cards[2]->share_card_of(*cards[1]);
  const Checkup checkup = examined(as_devices(cards));
  using testing::FieldsAre, testing::_;
  EXPECT_THAT(
      checkup.peerings,
      ElementsAre(FieldsAre(0, 0, Route::local, false, _), FieldsAre(0, 1, Route::peer, false, _),
                  FieldsAre(1, 0, Route::host, true, _), FieldsAre(1, 1, Route::local, false, _)));
  EXPECT_THAT((std::ostringstream() << checkup).str(),
              AllOf(HasSubstr("peer, checked"), HasSubstr("host, CORRUPTS"), HasSubstr("IOMMU")));
  EXPECT_THAT(to_json(checkup), HasSubstr(R"("corrupts": true)"));
  for (const auto& card : cards) EXPECT_FALSE(card->has_had_this_thread());
}

TEST(Checkups, MeasureEveryGpu) {
  if (!has_gpu()) GTEST_SKIP() << "there is no GPU";
  const detail::Devices gpus = detail::open_devices("all");
  EXPECT_EQ(examined(gpus).peerings.size(), gpus.size() * gpus.size());
}

TEST(Checkups, ReadACardsLinkAndItsSlotsFromSysfs) {
  const TemporaryFolder root;
  std::filesystem::create_directories(root / "port/card");
  std::filesystem::create_directory_symlink("port/card", root / "bus");
  const auto put = [&](const std::string& prefix, const char* speed, int width) {
    std::ofstream(root / (prefix + "_link_speed")) << speed << '\n';
    std::ofstream(root / (prefix + "_link_width")) << width << '\n';
  };
  put("port/card/current", "2.5 GT/s PCIe", 1);
  put("port/card/max", "32.0 GT/s PCIe", 16);
  put("port/max", "8 GT/s", 4);
  Checkup::Gpu gpu;
  detail::read_links(root / "bus", gpu);
  EXPECT_EQ(gpu.link, (Checkup::Link{1, 1}));
  EXPECT_EQ(gpu.card_link, (Checkup::Link{5, 16}));
  EXPECT_EQ(gpu.slot_link, (Checkup::Link{3, 4}));

  put("port/card/current", "Unknown", 0);
  detail::read_links(root / "bus", gpu);
  EXPECT_EQ(gpu.link, std::nullopt);
}

class Findings : public testing::Test {
 protected:
  Findings() {
    constexpr Checkup::Link best{5, 16};
    checkup.gpus = {{"gpu 0", best, best, best, 3, 7e9, 53e9, 54e9, 50e9, 44e9}};
    checkup.all_uploading = 53e9;
    checkup.folder.disk_read = 100e9;
  }

  Checkup::Gpu& gpu() { return checkup.gpus[0]; }

  Checkup checkup;
};

TEST_F(Findings, AreNoneOnASoundMachine) { EXPECT_THAT(checkup.findings(), ElementsAre()); }

TEST_F(Findings, TellANarrowSlotFromABadContact) {
  gpu().link = {5, 1};
  EXPECT_THAT(checkup.findings(), ElementsAre(HasSubstr("an x16 card running at x1. Reseat")));
  gpu().slot_link = gpu().link = {3, 1};
  EXPECT_THAT(checkup.findings(), ElementsAre(HasSubstr("Its slot has no more lanes"),
                                              HasSubstr("PCIe 5 card running at PCIe 3")));
}

TEST_F(Findings, NameSlowCopies) {
  gpu().upload = 20e9;
  gpu().two_way = 10e9;
  EXPECT_THAT(checkup.findings(), ElementsAre(HasSubstr("uploads 20.0 GB/s on a link of 63.0 GB/s"),
                                              HasSubstr("only 10.0 GB/s each way")));
  gpu().copy_engines = 1;
  EXPECT_THAT(checkup.findings(), Contains(HasSubstr("one copy engine")));
  gpu().upload = 0;
  EXPECT_THAT(checkup.findings(), ElementsAre(HasSubstr("pinned memory")));
}

TEST_F(Findings, NameWhatSeveralGpusShare) {
  checkup.gpus.push_back(gpu());
  checkup.peerings = {{0, 1, Route::host, false, 1e9}, {1, 0, Route::peer, false, 1e9}};
  checkup.folder.disk_read = 2.4e9;
  EXPECT_THAT(checkup.findings(),
              ElementsAre(HasSubstr("1 of the 2 directions"),
                          HasSubstr("53.0 GB/s together, and would reach 106.0"),
                          HasSubstr("The disk reads 2.4 GB/s")));
}

}  // namespace
}  // namespace headrace::test
