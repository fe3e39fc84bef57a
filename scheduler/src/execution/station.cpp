#include "station.hpp"

#include <future>

#include <headrace/units.hpp>

#include "failure.hpp"

namespace headrace::detail {
namespace {

/// With the other three they fill the eight queues that CUDA gives a GPU by default.
constexpr std::size_t gpu_feeds = 5;

}  // namespace

Station::Station(std::shared_ptr<Device> opened, int place, std::shared_ptr<Meter> meter)
    : device(std::move(opened)), number(place), meter_(std::move(meter)) {
  bind();
  locate_errors<DeviceError>([&] { return info().name; },
                             [&] {
                               upload = device->make_stream(StreamUse::copies);
                               download = device->make_stream(StreamUse::copies);
                               compute = device->make_stream(StreamUse::kernels);
                               feeds.resize(info().gpu ? gpu_feeds : 2);
                               for (auto& feed : feeds)
                                 feed = device->make_stream(StreamUse::copies);
                             });
}

void Station::bind() const {
  run_on(info().cores);
  device->bind();
}

void Station::drain() const noexcept {
  for (Stream* stream : {upload.get(), download.get(), compute.get()}) stream->drain();
  for (const auto& feed : feeds) feed->drain();
}

std::byte* Station::workspace(std::int64_t bytes) {
  if (bytes > workspace_bytes_) {
    free_workspace();
    workspace_ = device->allocate(bytes);
    workspace_bytes_ = bytes;
  }
  if (charge_.use_count() == 0) charge_ = meter_->charge(workspace_bytes_);
  return workspace_.get();
}

void Station::free_workspace() {
  workspace_.reset();
  workspace_bytes_ = 0;
  charge_.reset();
}

void Station::shelve_workspace() {
  if (workspace_bytes_ > 64 * MiB) free_workspace();
  charge_.reset();
}

Stations open_stations(const Devices& devices, const std::vector<std::shared_ptr<Meter>>& meters) {
  std::vector<std::future<Station>> opening;
  opening.reserve(devices.size());
  for (int i = 0; i < std::ssize(devices); ++i) {
    opening.push_back(
        std::async(std::launch::async, [&, i] { return Station(devices[i], i, meters[i]); }));
  }
  Stations stations;
  for (std::future<Station>& station : opening) stations.push_back(station.get());
  return stations;
}

}  // namespace headrace::detail
