#include "memory_budget.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/units.hpp>

#include "regions.hpp"
#include "storage/kept_states.hpp"

namespace headrace::detail {
namespace {

/// What stores leave for the passes that fill and read them.
std::int64_t kept_for_passes(std::int64_t room) { return std::min(room / 8, GiB); }

std::int64_t plane_size(const Shape& shape, int axis, const Index& halo) {
  const Box padded = Split::padded(Box::whole(shape), axis, halo);
  return shape.rank() > 0 ? padded.size() / padded.shape[axis] : 1;
}

/// The other half keeps decoded storage chunks, or stores.
std::int64_t room_for_threads(const Resources& resources) {
  return (resources.host_budget - resources.host_meter->held() - resources.staging.bytes()) / 2;
}

}  // namespace

MemoryBudget::MemoryBudget(const Resources& resources, std::vector<int> job_devices,
                           const std::vector<Target>& targets)
    : resources_(resources),
      io_budget_(targets, resources.staging, room_for_threads(resources)),
      job_devices_(std::move(job_devices)),
      budgets_(resources.devices.size()) {
  const auto info = [&](int device) -> const DeviceInfo& {
    return resources.devices[device]->info();
  };
  for (const auto& memory : resources.device_memories)
    taken_.devices.push_back(memory->meter().held());
  for (const int device : job_devices_) {
    const auto sharers = std::ranges::count(job_devices_, info(device).card,
                                            [&](int other) { return info(other).card; });
    const auto free = [&] {
      return resources.device_memories[device]->capacity(sharers * resources.tenants[device]);
    };
    // The host can page, so the CPU has whatever is asked for.
    const std::optional<std::int64_t>& asked = resources.device_budget;
    budgets_[device] = asked && !info(device).staged ? *asked : free();
    if (asked) budgets_[device] = std::min(budgets_[device], *asked);
    if (info(device).gpu) holders_.push_back(device);
  }
  // Every step would wait for the CPU's slab, and it could add a few percent at best.
  if (holders_.empty()) holders_ = job_devices_;

  const Staging& staging = resources.staging;
  const std::int64_t persisting = resources.host_meter->held();
  const std::int64_t host_bytes = io_budget_.bytes();
  taken_.host = persisting + host_bytes + staging.bytes();
  taken_.pinned = resources.pinned_meter->held() + (staging.pinned ? staging.buffers_bytes() : 0);
  peak_ = taken_;
  if (taken_.host <= resources.host_budget) return;
  throw BudgetError(
      fmt::format("{} of host memory is too little, since the storage chunks of the files take "
                  "{}{}; {} would do",
                  format_bytes(resources.host_budget), format_bytes(host_bytes),
                  persisting > 0 ? ", and arrays that persist " + format_bytes(persisting) : "",
                  format_bytes(2 * (host_bytes + persisting))));
}

std::optional<Split> MemoryBudget::spread(const Shape& shape, std::int64_t item_bytes) const {
  if (shape.product() == 0 || cluster().size() > 1) return std::nullopt;
  const int axis = Split::axis_for(shape, holders());
  const Index no_halo = Index::filled(shape.rank(), 0);
  const std::vector<Split::Candidate> devices = candidates(shape, axis, no_halo, item_bytes);
  if (std::optional<Split> even = Split::evenly_among(shape, axis, devices)) return even;
  return Split::among(shape, Box::whole(shape), axis, no_halo, devices);
}

std::vector<Split::Candidate> MemoryBudget::candidates(const Shape& shape, int axis,
                                                       const Index& halo, std::int64_t item_bytes,
                                                       std::int64_t other_bytes) const {
  const std::int64_t extent = shape.rank() > 0 ? shape[axis] : 1;
  const std::int64_t margins = shape.rank() > 0 ? 2 * halo[axis] : 0;
  std::vector<Split::Candidate> found;
  for (const int device : holders_) {
    const std::int64_t bytes = left_on(device) - kept_for_passes(left_on(device)) - other_bytes;
    const std::int64_t planes = bytes / item_bytes / plane_size(shape, axis, halo) - margins;
    found.push_back({device, std::clamp<std::int64_t>(planes, 0, extent)});
  }
  return found;
}

bool MemoryBudget::holders_are_one_card() const {
  const auto card_of = [&](int device) { return resources_.devices[device]->info().card; };
  return std::ranges::count(holders_, card_of(holders_[0]), card_of) == holders();
}

void MemoryBudget::take_for_states(const std::vector<const Node*>& nodes) {
  for (const Node* node : nodes) {
    if (!node->state || !states_.insert(&node->state->states()).second) continue;
    for (const int device : job_devices_)
      taken_.devices[device] += node->state->states().bytes_due(resources_, device);
  }
}

std::int64_t MemoryBudget::take_some_host(std::int64_t most) {
  const std::int64_t bytes = std::min(most, (resources_.host_budget - taken_.host) / 4);
  add({std::vector<std::int64_t>(budgets_.size()), bytes}, 1);
  return bytes;
}

Site::Place MemoryBudget::place_off_devices(std::int64_t bytes) const {
  if (taken_.host + bytes > resources_.host_budget) return Site::Place::scratch;
  const bool pinned =
      resources_.staging.pinned && taken_.pinned + bytes <= resources_.pinned_budget;
  return pinned ? Site::Place::pinned_host : Site::Place::host;
}

Site MemoryBudget::site_off_devices(const Shape& shape, std::int64_t item_bytes) const {
  Site site{};
  if (cluster().size() > 1) {
    site.shares = shares_of(shape, cluster().size());
    site.held = share_of(site.shares, cluster().rank());
  }
  site.place = place_off_devices((site.held ? site.held->shape : shape).product() * item_bytes);
  return site;
}

bool MemoryBudget::can_spill(std::int64_t bytes) const {
  // An unknown amount counts as enough, so that opening the store says what is wrong.
  std::error_code unknown;
  return resources_.scratch &&
         std::cmp_less_equal(taken_.scratch + bytes,
                             std::filesystem::space(*resources_.scratch, unknown).available);
}

MemoryBudget::Claim MemoryBudget::take(const Store& store,
                                       const std::vector<Split::Candidate>& candidates) {
  Claim claim = claim_of(store, candidates);
  add(claim, 1);
  return claim;
}

MemoryBudget::Claim MemoryBudget::claim_of(const Store& store,
                                           const std::vector<Split::Candidate>& candidates) const {
  const Site::Place place = store.site().place;
  const Split& split = store.site().split;
  const std::int64_t bytes = store.bytes();
  Claim claim{std::vector<std::int64_t>(budgets_.size())};
  if (place == Site::Place::scratch) claim.scratch = bytes;
  if (place == Site::Place::pinned_host) claim.pinned = bytes;
  if (place == Site::Place::pinned_host || place == Site::Place::host) claim.host = bytes;

  for (int slab = 0; slab < std::ssize(split.slabs); ++slab) {
    claim.devices[split.slabs[slab].device] = size_of(split.padded(slab).shape, store.dtype());
  }
  for (const auto& [device, capacity, speed] : candidates) {
    Shape largest = split.padded(0).shape;
    largest[split.axis] = capacity + 2 * split.halo[split.axis];
    if (capacity > 0) claim.devices[device] = size_of(largest, store.dtype());
  }
  return claim;
}

void MemoryBudget::add(const Claim& claim, int sign) {
  for (std::size_t device = 0; device < budgets_.size(); ++device) {
    taken_.devices[device] += sign * claim.devices[device];
  }
  for (const auto total : {&Claim::host, &Claim::pinned, &Claim::scratch}) {
    taken_.*total += sign * claim.*total;
    peak_.*total = std::max(peak_.*total, taken_.*total);
  }
}

Machine MemoryBudget::machine(int pipeline_slots) const {
  const int fullest =
      std::ranges::min(job_devices_, {}, [&](int device) { return left_on(device); });
  const DeviceInfo& info = resources_.devices[fullest]->info();
  const bool card_limits = info.staged && budgets_[fullest] != resources_.device_budget;
  const DeviceInfo& holder = resources_.devices[holders_[0]]->info();
  const Staging& staging = resources_.staging;
  const auto is_like_holder = [&](int device) {
    return resources_.devices[device]->info().staged == holder.staged;
  };
  return {.budget = left_on(fullest),
          .devices = static_cast<int>(job_devices_.size()),
          .pipeline_slots = pipeline_slots,
          .gpu = holder.gpu,
          .held = taken_.devices[fullest],
          .limiting_card = card_limits ? info.card : "",
          .multiprocessors = staging.pinned ? holder.multiprocessors : 0,
          .cores = std::min(staging.threads, staging.cores),
          .alike = std::ranges::all_of(job_devices_, is_like_holder),
          .decode = resources_.decode,
          .job_devices = job_devices_,
          .staging_buffer_bytes = staging.buffer_bytes};
}

std::vector<PassGraph> MemoryBudget::graphs(const std::vector<Target>& targets) const {
  std::vector<PassGraph> graphs = graphs_of(targets);
  for (PassGraph& graph : graphs) {
    for (PassGraph::Output& output : graph.outputs) output.endpoint.shrink_storage_chunk(halvings_);
    for (PassGraph::Vertex& vertex : graph.vertices) {
      if (vertex.held && vertex.held->is_foreign_to(resources_)) vertex.held = nullptr;
    }
    set_region(graph, cluster());
    io_budget_.grant(graph, resources_.host_budget - taken_.host);
  }
  return graphs;
}

std::int64_t MemoryBudget::device_budget() const {
  return budgets_[std::ranges::min(job_devices_, {}, [&](int device) { return budgets_[device]; })];
}

std::int64_t MemoryBudget::most_on_a_device() const { return std::ranges::max(taken_.devices); }

}  // namespace headrace::detail
