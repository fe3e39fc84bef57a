#include <algorithm>

#include <fmt/format.h>

#include <headrace/checkup.hpp>

#include "pcie.hpp"

namespace headrace {
namespace {

using Findings = std::vector<std::string>;

/// A sound link reaches about 0.8 of its raw rate, and two ways about 0.8 of one.
constexpr double suspect_share = 0.6;

std::string gb_per_s(double rate) { return fmt::format("{:.1f} GB/s", rate / 1e9); }

void judge_link(const Checkup::Gpu& gpu, Findings& findings) {
  if (!gpu.link) return;
  const Checkup::Link card = gpu.card_link.value_or(*gpu.link);
  const Checkup::Link slot = gpu.slot_link.value_or(card);
  if (gpu.link->width < card.width) {
    findings.push_back(fmt::format(
        "{} is an x{} card running at x{}. {}", gpu.name, card.width, gpu.link->width,
        slot.width <= gpu.link->width
            ? "Its slot has no more lanes: move it to a wider one."
            : "Reseat it, take out any riser, and see whether another slot takes its lanes."));
  }
  if (gpu.link->generation < card.generation) {
    findings.push_back(fmt::format(
        "{} is a PCIe {} card running at PCIe {} under load. {}", gpu.name, card.generation,
        gpu.link->generation,
        slot.generation <= gpu.link->generation
            ? "Its slot is no faster."
            : "Look at the slot's speed in the firmware's settings, and take out any riser."));
  }
  if (gpu.upload > 0 && gpu.upload < suspect_share * detail::raw_rate(*gpu.link)) {
    findings.push_back(fmt::format(
        "{} uploads {} on a link of {}. Something else is using it, a switch further up is "
        "narrower, or the host's memory is slow.",
        gpu.name, gb_per_s(gpu.upload), gb_per_s(detail::raw_rate(*gpu.link))));
  }
}

void judge_copies(const Checkup::Gpu& gpu, Findings& findings) {
  if (gpu.upload == 0) {
    findings.push_back(gpu.name + " could not be given pinned memory, so all copies are slow.");
  } else if (gpu.copy_engines < 2) {
    findings.push_back(gpu.name + " has one copy engine, so uploads and downloads take turns.");
  } else if (gpu.two_way < suspect_share * std::min(gpu.upload, gpu.download)) {
    findings.push_back(
        fmt::format("{} copies only {} each way when it uploads and downloads at once.", gpu.name,
                    gb_per_s(gpu.two_way)));
  }
}

void judge_gpus_together(const Checkup& checkup, Findings& findings) {
  int relayed = 0;
  for (const auto& [from, to, route, corrupts, rate] : checkup.peerings) {
    if (route == Route::host && !corrupts) ++relayed;
    if (!corrupts) continue;
    findings.push_back(fmt::format(
        "Peer copies from {} to {} deliver wrong bytes. Headrace goes through the host, but other "
        "programs may not. The IOMMU is the usual cause: turn it off, or boot with iommu=pt.",
        checkup.gpus[from].name, checkup.gpus[to].name));
  }
  const std::size_t count = checkup.gpus.size();
  if (relayed > 0) {
    findings.push_back(fmt::format(
        "{} of the {} directions between GPUs have no peer copies, so exchanges there go through "
        "the host. That slows only iterations with thin slabs.",
        relayed, count * (count - 1)));
  }
  if (count > 1 && checkup.all_uploading < 0.75 * checkup.uploading_apart()) {
    findings.push_back(fmt::format(
        "The GPUs upload {} together, and would reach {} apart. They share a switch, or the host's "
        "memory is the limit, so jobs that stream will not scale.",
        gb_per_s(checkup.all_uploading), gb_per_s(checkup.uploading_apart())));
  }
}

void judge_folder(const Checkup& checkup, Findings& findings) {
  const Checkup::Folder& folder = checkup.folder;
  if (!folder.problem.empty()) {
    findings.push_back("The folder was not measured: " + folder.problem + ".");
  } else if (folder.disk_read < suspect_share * checkup.all_uploading) {
    findings.push_back(fmt::format(
        "The disk reads {} and the GPUs take {}, so a simple job on a file that is not cached "
        "waits for the disk.",
        gb_per_s(folder.disk_read), gb_per_s(checkup.all_uploading)));
  }
}

}  // namespace

double Checkup::uploading_apart() const {
  if (gpus.empty()) return 0;
  return static_cast<double>(gpus.size()) * std::ranges::min(gpus, {}, &Gpu::upload).upload;
}

std::vector<std::string> Checkup::findings() const {
  Findings findings = faults;
  if (!why_no_gpu.empty() && faults.empty())
    findings.push_back("Jobs run on the CPU: " + why_no_gpu + ".");
  for (const Gpu& gpu : gpus) {
    judge_link(gpu, findings);
    judge_copies(gpu, findings);
  }
  judge_gpus_together(*this, findings);
  judge_folder(*this, findings);
  return findings;
}

}  // namespace headrace
