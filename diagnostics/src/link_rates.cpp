#include "link_rates.hpp"

#include <algorithm>
#include <future>

#include <headrace/detail/assembly.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/detail/pinning.hpp>
#include <headrace/error.hpp>

#include "execution/context/routes.hpp"
#include "pcie.hpp"

namespace headrace::detail {
namespace {

/// Several times a GPU's cache, and long enough for a copy to reach its full speed.
constexpr std::int64_t ideal_bytes = 256 * MiB;
constexpr std::chrono::milliseconds time_for_a_rate{100};

/// A card, with two buffers on it and two on its NUMA node.
class Rig {
 public:
  Rig(const DeviceContext& device_context, std::int64_t bytes)
      : context_(device_context),
        box_(Box::whole({bytes / 8})),
        device_(device_context.device->allocate(2 * bytes)),
        host_(allocate_pages(2 * bytes)) {
    std::fill_n(host_.get(), 2 * bytes, std::byte{0x5a});
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { context_.drain(); }

  void pin_host() {
    context_.device->bind();
    pinning_ = pin(host_.get(), 2 * box_.size() * 8);
  }

  /// Only a GPU needs its memory pinned.
  [[nodiscard]] bool pinned() const { return pinning_ || !context_.info().gpu; }

  [[nodiscard]] EventPtr upload() const {
    return context_.upload->copy(half(device_, 0), half(host_, 0), box_);
  }
  [[nodiscard]] EventPtr download() const {
    return context_.download->copy(half(host_, 1), half(device_, 1), box_);
  }
  [[nodiscard]] EventPtr send_to(const Rig& other) const {
    return context_.download->copy(half(other.device_, 0), half(device_, 1), box_);
  }
  [[nodiscard]] EventPtr read_in_place() const {
    return context_.compute->launch([this](const Executor& executor) {
      assemble(executor, half(device_, 0), half(host_, 0), box_);
    });
  }

 private:
  [[nodiscard]] Block half(const Allocation& memory, int which) const {
    return {memory.get() + which * box_.size() * 8, DType::uint64, box_};
  }

  const DeviceContext& context_;
  Box box_;
  Allocation device_;
  Allocation host_;
  Pinning pinning_;
};

class LinkSurvey {
 public:
  LinkSurvey(const Devices& cards, std::stop_token stop) : stop_(std::move(stop)) {
    bytes_ = std::min(ideal_bytes, available_host_memory() / 8 / std::ssize(cards));
    for (const auto& card : cards) bytes_ = std::min(bytes_, card->available_memory() / 8);
    bytes_ = round_up(bytes_, page_bytes);

    std::vector<std::shared_ptr<DeviceMemory>> memories;
    for (const auto& card : cards) memories.push_back(std::make_shared<DeviceMemory>(card));
    contexts_ = open_device_contexts(cards, memories);
    for (const DeviceContext& device_context : contexts_) {
      const auto build = [&] {
        device_context.bind();
        return std::make_unique<Rig>(device_context, bytes_);
      };
      rigs_.push_back(std::async(std::launch::async, build).get());
    }
  }

  Checkup::Gpu gpu(int number) {
    const DeviceInfo& info = contexts_[number].info();
    Rig& rig = *rigs_[number];
    Checkup::Gpu gpu{.name = info.name, .copy_engines = info.copy_engines, .ordinal = info.ordinal};
    gpu.pageable = rate_of([&] { return Events{rig.upload()}; });
    rig.pin_host();
    const EventPtr load = rig.upload();
    read_links(info.bus, gpu);
    load->wait();
    if (!rig.pinned()) return gpu;
    gpu.upload = rate_of([&] { return Events{rig.upload()}; });
    gpu.download = rate_of([&] { return Events{rig.download()}; });
    if (info.zero_copy) gpu.zero_copy = rate_of([&] { return Events{rig.read_in_place()}; });
    gpu.two_way = rate_of([&] { return Events{rig.upload(), rig.download()}; });
    return gpu;
  }

  Checkup::Peering peering(int from, int to) {
    const auto [route, corrupts] = find_path(contexts_[from], contexts_[to], bytes_);
    const auto direct = [&] { return Events{rigs_[from]->send_to(*rigs_[to])}; };
    const auto relayed = [&] { return Events{rigs_[from]->download(), rigs_[to]->upload()}; };
    return {from, to, route, corrupts, route == Route::host ? rate_of(relayed) : rate_of(direct)};
  }

  double all_uploading() {
    if (!std::ranges::all_of(rigs_, &Rig::pinned)) return 0;
    Events uploads(rigs_.size());
    return static_cast<double>(rigs_.size()) * rate_of([&] {
             std::ranges::transform(rigs_, uploads.begin(), &Rig::upload);
             return uploads;
           });
  }

 private:
  using Events = std::vector<EventPtr>;

  /// The best of several rounds, each from the first copy's start to the last one's end.
  [[nodiscard]] double rate_of(const std::function<Events()>& round) const {
    // Draining sets each stream's clock by the host's, so that their times can be compared.
    for (const DeviceContext& device_context : contexts_) device_context.drain();
    auto shortest = Clock::duration::max();
    const auto deadline = Clock::now() + time_for_a_rate;
    for (int done = 0; done < 2 || Clock::now() < deadline; ++done) {
      if (stop_.stop_requested()) throw Cancelled();
      Interval all{Clock::time_point::max(), Clock::time_point::min()};
      for (const EventPtr& event : round()) {
        const auto [begin, end] = event->result();
        all = {std::min(all.begin, begin), std::max(all.end, end)};
      }
      shortest = std::min(shortest, all.end - all.begin);
    }
    return static_cast<double>(bytes_) / std::chrono::duration<double>(shortest).count();
  }

  std::stop_token stop_;
  std::int64_t bytes_;
  DeviceContexts contexts_;
  std::vector<std::unique_ptr<Rig>> rigs_;
};

}  // namespace

void measure_links(const Devices& cards, Links links, const std::stop_token& stop,
                   Checkup& checkup) {
  if (cards.empty()) return;
  LinkSurvey survey(cards, stop);
  const auto count = static_cast<int>(cards.size());
  for (int card = 0; card < count; ++card) checkup.gpus.push_back(survey.gpu(card));
  checkup.all_uploading = survey.all_uploading();
  if (links == Links::to_host) return;
  // These come last, since a peer copy that never ends leaves no GPU usable.
  try {
    for (int from = 0; from < count; ++from) {
      for (int to = 0; to < count; ++to) checkup.peerings.push_back(survey.peering(from, to));
    }
  } catch (const DeviceError& error) {
    checkup.peerings.clear();
    checkup.faults.push_back(std::string("Copies between the GPUs were not measured: ") +
                             error.what() + ".");
  }
}

}  // namespace headrace::detail
