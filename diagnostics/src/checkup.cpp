#include <future>
#include <set>

#include <headrace/checkup.hpp>
#include <headrace/detail/host_memory.hpp>

#include "decoding_rates.hpp"
#include "examination.hpp"
#include "folder_rates.hpp"
#include "link_rates.hpp"
#include "memory_rate.hpp"
#include "storage/device_choice.hpp"
#include "storage/staging.hpp"

namespace headrace {
namespace detail {
namespace {

Devices one_for_each_card(const Devices& devices) {
  Devices cards;
  std::set<std::string> seen;
  for (const auto& device : devices) {
    if (device->info().staged && seen.insert(device->info().card).second) cards.push_back(device);
  }
  return cards;
}

Checkup examine_host() {
  Checkup checkup;
  checkup.cores = usable_core_count();
  checkup.available_memory = available_host_memory();
  checkup.memory_rate = measure_memory_rate(checkup.cores);
  return checkup;
}

void examine_folder(const CheckupOptions& options, Checkup& checkup) {
  const Staging staging = plan_staging({}, checkup.available_memory / 2, checkup.cores, true);
  checkup.folder = measure_folder(options, staging.threads);
}

/// It takes a thread of its own, so that the caller's keeps its GPU.
void examine_links(const Devices& cards, Links links, const std::stop_token& stop,
                   Checkup& checkup) {
  std::async(std::launch::async, [&] { measure_links(cards, links, stop, checkup); }).get();
}

}  // namespace

Checkup examine_devices(const Devices& devices, const CheckupOptions& options) {
  const Devices cards = one_for_each_card(devices);
  Checkup checkup = examine_host();
  if (cards.empty()) checkup.why_no_gpu = why_no_gpu();
  Devices usable;
  for (std::size_t card = 0; const std::string& objection : objections_to(cards)) {
    if (objection.empty()) {
      usable.push_back(cards[card]);
    } else {
      checkup.faults.push_back(objection + ". It is not measured, and `all` leaves it out.");
    }
    ++card;
  }
  examine_folder(options, checkup);
  // The links come last, since a peer copy that never ends leaves no GPU usable.
  std::vector<DecodingRates> decoding;
  for (const auto& card : usable) decoding.push_back(measure_decoding(card, options));
  examine_links(usable,
                options.exchange == Exchange::host ? Links::to_host : Links::to_host_and_peers,
                options.stop, checkup);
  for (std::size_t card = 0; card < decoding.size(); ++card) {
    checkup.gpus[card].gzip = decoding[card].on_card;
    checkup.gpus[card].gzip_on_host = decoding[card].on_host;
  }
  return checkup;
}

Checkup examine_shared_resources(const Devices& devices,
                                 const std::optional<std::filesystem::path>& folder,
                                 std::int64_t file_bytes) {
  Checkup checkup = examine_host();
  if (folder) examine_folder({.folder = *folder, .file_bytes = file_bytes}, checkup);
  // The projection is for devices like the first, and CPUs have no links.
  if (devices.front()->info().staged)
    examine_links(one_for_each_card(devices), Links::to_host, {}, checkup);
  return checkup;
}

}  // namespace detail

Checkup examine_machine(const CheckupOptions& options) {
  if (!detail::gpu_driver_is_faulty())
    return detail::examine_devices(detail::open_devices(options.devices), options);
  Checkup checkup = detail::examine_devices({}, options);
  checkup.faults.push_back("The GPUs cannot be used: " + checkup.why_no_gpu +
                           ". Jobs fail unless they are given --devices cpu.");
  return checkup;
}

}  // namespace headrace
