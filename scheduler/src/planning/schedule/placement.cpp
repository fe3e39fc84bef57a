#include "placement.hpp"

#include <algorithm>
#include <utility>

#include <headrace/detail/device.hpp>

namespace headrace::detail {
namespace {

static_assert(device_alignment % chunk_alignment == 0);

/// The first and last operations that use a buffer.
struct Lifetime {
  int first = Schedule::none;
  int last = Schedule::none;
};

std::vector<Lifetime> lifetimes_in(const Schedule& schedule) {
  std::vector<Lifetime> lifetimes(schedule.buffers.size());
  int now = 0;
  const auto use = [&](int buffer) {
    if (buffer == Schedule::none) return;
    if (lifetimes[buffer].first == Schedule::none) lifetimes[buffer].first = now;
    lifetimes[buffer].last = now;
  };
  for (const auto& operation : schedule.operations) {
    if (const auto* call = std::get_if<Schedule::Call>(&operation)) {
      std::ranges::for_each(call->inputs, use);
      for (int output = 0; output < call->outputs; ++output) use(call->output + output);
      use(call->scratch);
    } else if (const auto* encode = std::get_if<Schedule::Encode>(&operation)) {
      use(encode->work);
    } else {
      use(std::get<Schedule::Gather>(operation).from);
      use(std::get<Schedule::Gather>(operation).to);
    }
    ++now;
  }
  return lifetimes;
}

/// Hands out the lowest gap that fits, to buffers that come in the order of their first use.
class WorkArea {
 public:
  std::int64_t place(std::int64_t bytes, Lifetime lifetime) {
    std::erase_if(placed_, [&](const Placed& other) { return other.last < lifetime.first; });
    std::int64_t offset = 0;
    auto next = placed_.begin();
    for (; next != placed_.end() && next->begin < offset + bytes; ++next) offset = next->end;
    placed_.insert(next, {offset, offset + bytes, lifetime.last});
    return offset;
  }

 private:
  struct Placed {
    std::int64_t begin;
    std::int64_t end;
    int last;
  };

  std::vector<Placed> placed_;  ///< They are in the order of their addresses.
};

}  // namespace

void place_buffers(Schedule& schedule) {
  const std::vector<Lifetime> lifetimes = lifetimes_in(schedule);
  Footprint& footprint = schedule.footprint;
  WorkArea work;
  for (std::size_t i = 0; i < schedule.buffers.size(); ++i) {
    Schedule::Buffer& buffer = schedule.buffers[i];
    const std::int64_t bytes = round_up(size_of(buffer.box.shape, buffer.dtype), device_alignment);
    if (bytes == 0 || buffer.store) continue;
    if (buffer.area == Area::work) {
      buffer.offset = work.place(bytes, lifetimes[i]);
      footprint.work = std::max(footprint.work, buffer.offset + bytes);
    } else {
      std::int64_t& of_slot = buffer.area == Area::input ? footprint.input : footprint.output;
      std::int64_t& used = buffer.area == Area::carried ? footprint.carried : of_slot;
      buffer.offset = std::exchange(used, used + bytes);
    }
  }
}

}  // namespace headrace::detail
