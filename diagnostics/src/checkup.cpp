#include <future>
#include <set>

#include <headrace/checkup.hpp>
#include <headrace/detail/host_memory.hpp>

#include "decoding_rates.hpp"
#include "folder_rates.hpp"
#include "link_rates.hpp"
#include "storage/device_choice.hpp"
#include "storage/staging.hpp"

namespace headrace {

Checkup examine_machine(const CheckupOptions& options) {
  if (!detail::gpu_driver_is_faulty())
    return examine_machine(options, detail::open_devices(options.devices));
  Checkup checkup = examine_machine(options, {});
  checkup.faults.push_back("The GPUs cannot be used: " + checkup.why_no_gpu +
                           ". Jobs fail unless they are given --devices cpu.");
  return checkup;
}

Checkup examine_machine(const CheckupOptions& options, const detail::Devices& devices) {
  detail::Devices cards;
  std::set<std::string> seen;
  for (const auto& device : devices) {
    if (device->info().staged && seen.insert(device->info().card).second) cards.push_back(device);
  }
  Checkup checkup;
  checkup.cores = detail::usable_core_count();
  checkup.available_memory = detail::available_host_memory();
  if (cards.empty()) checkup.why_no_gpu = detail::why_no_gpu();
  detail::Devices usable;
  for (std::size_t card = 0; const std::string& objection : detail::objections_to(cards)) {
    if (objection.empty()) {
      usable.push_back(cards[card]);
    } else {
      checkup.faults.push_back(objection + ". It is not measured, and `all` leaves it out.");
    }
    ++card;
  }
  checkup.folder = detail::measure_folder(
      options, detail::plan_staging({}, checkup.available_memory / 2, checkup.cores, true).threads);
  // The links come last, since a peer copy that never ends leaves no GPU usable.
  std::vector<detail::DecodingRates> decoding;
  for (const auto& card : usable) decoding.push_back(detail::measure_decoding(card, options));
  std::async(std::launch::async, [&] { measure_links(usable, options.stop, checkup); }).get();
  for (std::size_t card = 0; card < decoding.size(); ++card) {
    checkup.gpus[card].gzip = decoding[card].on_card;
    checkup.gpus[card].gzip_on_host = decoding[card].on_host;
  }
  return checkup;
}

}  // namespace headrace
