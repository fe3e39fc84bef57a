#include "machine.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "stand_in.hpp"

namespace headrace::stand_in {
namespace {

using toolkit::split;

int number_of(std::string_view text) { return std::stoi(std::string(text)); }

void apply_setting(Machine& machine, std::string_view key, std::string_view value) {
  const std::vector<std::string_view> fields = split(value, ':');
  const auto card = [&]() -> Card& { return machine.cards.at(number_of(fields[0])); };
  if (key == "cards") {
    machine.cards.resize(number_of(value));
  } else if (key == "driver") {
    machine.driver = value;
  } else if (key == "busy") {
    card().busy = true;
  } else if (key == "free") {
    card().free_bytes = parse_bytes(fields.at(1));
  } else if (key == "pascal") {
    card().pascal = true;
  } else if (key == "display") {
    card().display = true;
  } else if (key == "flips") {
    card().flips = true;
  } else if (key == "route") {
    card().routes[number_of(split(fields[0], '>').at(1))] = {
        std::string(fields.at(1)), fields.size() > 2 ? number_of(fields[2]) : 0};
  } else {
    require(key == "block_us", "the machine's description has only known words");
    machine.block_time = std::chrono::microseconds(number_of(value));
  }
}

Machine described_by(std::string_view description) {
  Machine machine{.cards = std::vector<Card>(4)};
  for (const std::string_view word : split(description, ' ')) {
    if (!word.empty()) apply_setting(machine, split(word, '=')[0], split(word, '=').at(1));
  }
  return machine;
}

/// The fault that this copy meets on its way to a peer, if any.
std::string fault_between(int from, int to) {
  PeerRoute& route = machine().cards[from].routes[to];
  require(route.enabled, "a copy to a peer has peer access enabled in its direction");
  return route.sound_copies-- > 0 ? "" : route.fault;
}

}  // namespace

// These are never destroyed, since static objects may call CUDA as the program ends.
Machine& machine() {
  static auto* installed = [] {
    const char* description = std::getenv("HEADRACE_STAND_IN");
    return new Machine(described_by(description ? description : ""));
  }();
  return *installed;
}

std::unique_lock<std::mutex> lock_machine() {
  static auto* mutex = new std::mutex;
  return std::unique_lock(*mutex);
}

void install(std::string_view description) {
  require(resources_in_use() == 0, "everything of the last machine has been released");
  const auto lock = lock_machine();
  machine() = described_by(description);
  selected_card().reset();
  last_error() = cudaSuccess;
}

bool has_context(int card) {
  const auto lock = lock_machine();
  return machine().cards.at(card).has_context;
}

std::int64_t resources_in_use() {
  const auto lock = lock_machine();
  return std::ssize(machine().regions) + std::ssize(machine().streams) +
         std::ssize(machine().events);
}

void require(bool kept, const char* rule) {
  if (kept) return;
  std::fprintf(stderr, "CUDA stand-in: broken rule: %s\n", rule);
  std::abort();
}

std::optional<int>& selected_card() {
  thread_local std::optional<int> card;
  return card;
}

int current_card() {
  require(selected_card().has_value(), "a thread selects a GPU before it uses one");
  return selected_card().value_or(0);
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

cudaError_t noted(cudaError_t status) {
  if (status != cudaSuccess) last_error() = status;
  return status;
}

const Region* Machine::region_of(const void* data, std::int64_t bytes) const {
  const auto* first = static_cast<const std::byte*>(data);
  const auto found = regions.lower_bound(first);
  if (found == regions.end() || first >= found->first + found->second.bytes) return nullptr;
  require(first + bytes <= found->first + found->second.bytes,
          "a range lies within one allocation or registration");
  return &found->second;
}

bool Machine::in_reach(int card, const Region* region) const {
  if (region == nullptr) return false;
  if (region->on_host) return region->mapped && (region->portable || region->card == card);
  const auto route = cards[card].routes.find(region->card);
  return region->card == card || (route != cards[card].routes.end() && route->second.enabled);
}

cudaError_t Machine::open(int number) {
  if (number < 0 || number >= std::ssize(cards)) return cudaErrorInvalidDevice;
  Card& card = cards[number];
  if (card.busy) return cudaErrorDevicesUnavailable;
  if (!card.has_context && card.free_bytes == 0) return cudaErrorMemoryAllocation;
  card.has_context = true;
  return cudaSuccess;
}

bool Machine::is_stuck() const {
  return std::ranges::any_of(streams, [](cudaStream_t stream) {
    return std::ranges::any_of(stream->queue, std::logical_not{});
  });
}

bool begin_kernel(cudaStream_t stream) {
  require(machine().streams.contains(stream), "a kernel is launched on a stream that exists");
  require(stream->card == current_card(), "a kernel is launched on a stream of the current GPU");
  const Card& card = machine().cards[stream->card];
  return noted(card.pascal ? cudaErrorNoKernelImageForDevice : card.fault) == cudaSuccess;
}

void enqueue_copy(cudaStream_t stream, const std::string& kind, void* to, std::int64_t to_bytes,
                  const void* from, std::int64_t from_bytes, std::function<void()> copy) {
  require(machine().streams.contains(stream), "a copy is on a stream that exists");
  current_card();
  const auto ends = [=] {
    return std::pair(machine().region_of(to, to_bytes), machine().region_of(from, from_bytes));
  };
  const auto [target, origin] = ends();
  const auto on_card = [](const Region* region) { return region && !region->on_host; };
  require(on_card(origin) || on_card(target), "a copy has an end on a GPU");
  require((on_card(origin) ? origin : target)->card == stream->card,
          "a copy is on a stream of the GPU that sends, or that receives from the host");

  const bool to_peer = on_card(target) && target->card != stream->card;
  const std::string fault = to_peer ? fault_between(stream->card, target->card) : "";
  if (fault == "hangs") return void(stream->queue.emplace_back());
  const bool flips = machine().cards[stream->card].flips && !on_card(origin) && to_bytes > 4096;
  stream->queue.emplace_back([=, before = ends(), copy = std::move(copy)] {
    require(ends() == before, "memory stays allocated and pinned until its copies have ended");
    copy();
    if (fault == kind || flips) *static_cast<std::byte*>(to) ^= std::byte{4};
  });

  // Pageable memory may be used again as soon as the call returns.
  const auto is_pageable = [&](const Region* region) {
    return !region || (region->on_host && !region->portable && region->card != stream->card);
  };
  if (is_pageable(target) || is_pageable(origin))
    require(stream->advance(), "no copy of pageable memory waits behind one that never ends");
}

}  // namespace headrace::stand_in

bool CUstream_st::advance(const headrace::stand_in::Mark* mark) {
  for (; !queue.empty() && !(mark && mark->reached); queue.pop_front()) {
    if (!queue.front()) return false;
    queue.front()();
  }
  return true;
}
