#include "routes.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

#include "failure.hpp"

namespace headrace::detail {
namespace {

/// A part of the test pattern, seen as elements of some type.
struct TrialCopy {
  DType dtype;
  Box part;
};

/// A GPU has different means for each of these, and any one of them may fail alone: its copy
/// engines for one, two and three axes, and a kernel for short runs of each width. The parts do not
/// overlap.
std::vector<TrialCopy> partial_copies(std::int64_t planes, std::int64_t rows) {
  return {{DType::uint8, {{0, 0, 1}, {1, 1, 77}}},
          {DType::uint8, {{1, 0, 2}, {1, rows, 72}}},
          {DType::uint8, {{2, 1, 3}, {planes - 2, rows - 1, 72}}},
          {DType::uint8, {{0, 0, 81}, {planes, rows, 1}}},
          {DType::uint16, {{0, 0, 42}, {planes, rows, 1}}},
          {DType::uint32, {{0, 0, 22}, {planes, rows, 1}}},
          {DType::uint64, {{0, 0, 13}, {planes, rows, 1}}}};
}

/// Sends parts of a block in every kind of copy, and then all of it. The receiver starts with the
/// opposite bits, so a copy that goes nowhere is caught too.
bool delivers_a_pattern(const DeviceContext& from, const DeviceContext& to, std::int64_t room) {
  constexpr std::int64_t planes = 4;
  constexpr std::int64_t width = 128;
  const std::int64_t rows = std::max<std::int64_t>(std::min(room, MiB) / planes / width, 3);
  const Box all = Box::whole({planes, rows, width});

  std::vector<std::byte> pattern(all.size());
  std::ranges::generate(pattern, [random = std::minstd_rand(from.number + 1)]() mutable {
    return static_cast<std::byte>(random());
  });
  std::vector<std::byte> expected(pattern.size());
  std::ranges::transform(pattern, expected.begin(), std::bit_not{});
  std::vector<std::byte> arrived(pattern.size());

  const Allocation sent = from.device->allocate(all.size());
  const Allocation received = to.device->allocate(all.size());
  const auto block = [&](std::byte* data, DType dtype) {
    return Block{data, dtype, Box::whole({planes, rows, width / size_of(dtype)})};
  };
  const auto copy = [&](Stream& stream, std::byte* target, std::byte* origin,
                        const TrialCopy& trial) {
    std::ignore =
        stream.copy(block(target, trial.dtype), block(origin, trial.dtype), trial.part)->result();
  };
  const TrialCopy whole{DType::uint8, all};
  copy(*from.upload, sent.get(), pattern.data(), whole);
  copy(*to.upload, received.get(), expected.data(), whole);
  const auto deliver = [&](const std::vector<TrialCopy>& trials) {
    for (const TrialCopy& trial : trials) {
      copy(*from.download, received.get(), sent.get(), trial);
      copy_box(block(expected.data(), trial.dtype), block(pattern.data(), trial.dtype), trial.part);
    }
    copy(*to.download, arrived.data(), received.get(), whole);
    return arrived == expected;
  };
  return deliver(partial_copies(planes, rows)) && deliver({whole});
}

}  // namespace

Path find_path(const DeviceContext& from, const DeviceContext& to, std::int64_t room) {
  if (from.info().card == to.info().card) return {Route::local};
  if (!from.device->enable_peer(*to.device)) return {Route::host};
  bool sound = false;
  locate_errors<DeviceError>(
      [&] {
        return fmt::format("testing peer copies from {} to {}", from.info().name, to.info().name);
      },
      [&] { sound = delivers_a_pattern(from, to, room); });
  if (sound) return {Route::peer};
  // Left enabled, it would spoil the program's own copies between the two as well.
  from.device->disable_peer(*to.device);
  return {Route::host, true};
}

void Routes::survey(const DeviceContexts& device_contexts, std::int64_t room) {
  if (!routes_.empty()) return;
  warnings_.clear();
  std::vector<std::vector<Route>> routes(device_contexts.size());
  for (const DeviceContext& from : device_contexts) {
    for (const DeviceContext& to : device_contexts)
      routes[from.number].push_back(choose(from, to, room));
  }
  routes_ = std::move(routes);
}

Route Routes::choose(const DeviceContext& from, const DeviceContext& to, std::int64_t room) {
  if (from.number == to.number) return Route::local;
  if (mode_ == Exchange::host) return Route::host;
  const auto [route, corrupts] = find_path(from, to, room);
  if (route != Route::host || !from.info().staged || !to.info().staged) return route;

  const std::string fault =
      fmt::format("peer copies from {} to {} {}", from.info().name, to.info().name,
                  corrupts ? "deliver wrong bytes" : "are not supported");
  if (mode_ == Exchange::peer) throw DeviceError(fault + "; let the exchange go through the host");
  if (corrupts) warnings_.push_back(fault + ", so they go through the host");
  return route;
}

}  // namespace headrace::detail
