#include "pipeline.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include <fmt/format.h>

#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>

#include "device_codecs/decoding/batch_writer.hpp"

namespace headrace::codecs {
namespace {

Bytes apply(Codec::Transform* Codec::* direction, const Filter& filter, Bytes in,
            MutableBytes out) {
  const Codec& codec = *find_codec(filter.id);
  try {
    return (codec.*direction)(in, out, {filter.parameters});
  } catch (Error& error) {
    error.locate(codec.name);
    throw;
  }
}

}  // namespace

bool Pipeline::knows(const std::vector<Filter>& filters) {
  return std::ranges::all_of(filters,
                             [](const Filter& filter) { return find_codec(filter.id) != nullptr; });
}

std::int64_t Pipeline::scratch_bytes(std::int64_t plain_bytes) {
  return 2 * (round_up(room_for(plain_bytes), detail::page_bytes) + 2 * detail::page_bytes);
}

Pipeline::Pipeline(std::vector<Filter> filters, std::int64_t plain_bytes)
    : filters_(std::move(filters)), plain_bytes_(plain_bytes) {}

MutableBytes Pipeline::entrance(MutableBytes scratch) const {
  return scratch.first(scratch_bytes(plain_bytes_) / 2);
}

MutableBytes Pipeline::beside(Bytes data, MutableBytes scratch) const {
  const MutableBytes first = entrance(scratch);
  const bool taken = std::less_equal{}(first.data(), data.data()) &&
                     std::less{}(data.data(), first.data() + first.size());
  return taken ? scratch.subspan(first.size(), first.size()) : first;
}

Bytes Pipeline::decode(Bytes stored, unsigned skipped, MutableBytes scratch, std::byte* wanted,
                       std::optional<std::int64_t> least_bytes) const {
  const int last = std::countr_one(skipped);
  Bytes data = stored;
  for (int stage = static_cast<int>(filters_.size()) - 1; stage >= last; --stage) {
    if ((skipped >> stage & 1) != 0) continue;
    const MutableBytes out =
        wanted && stage == last ? MutableBytes(wanted, plain_bytes_) : beside(data, scratch);
    data = apply(&Codec::decode, filters_[stage], data, out);
  }
  const std::int64_t least = least_bytes.value_or(plain_bytes_);
  if (std::ssize(data) >= least && std::ssize(data) <= plain_bytes_) return data;
  throw IoError(fmt::format("it gives {} bytes instead of {}", data.size(), least));
}

std::optional<DeviceCosts> Pipeline::device_costs(std::size_t element_bytes,
                                                  std::optional<std::int64_t> encoded_bytes) const {
  if (plain_bytes_ > device_codecs::max_plain_bytes || !std::has_single_bit(element_bytes) ||
      element_bytes > sizeof(std::uint64_t))
    return std::nullopt;
  const auto bytes = static_cast<double>(plain_bytes_);
  if (filters_.empty()) {
    return DeviceCosts{.device_bytes = plain_bytes_ + device_codecs::BatchWriter::overhead_bytes,
                       .core_seconds = bytes / 4e9,
                       .multiprocessor_seconds = bytes / 8e9,
                       .latency_seconds = 20e-6};
  }
  // Each block of a storage chunk needs a task.
  double memory = static_cast<double>(encoded_bytes.value_or(plain_bytes_)) + bytes / 32;
  DeviceCosts costs{.latency_seconds = 100e-6};
  std::optional<OnDevice::Role> before;
  for (const Filter& filter : filters_) {
    const OnDevice* device = find_codec(filter.id)->on_device;
    if (!device || device->role <= before) return std::nullopt;
    const std::optional<OnDevice::Speed> speed = device->speed({filter.parameters}, element_bytes);
    if (!speed) return std::nullopt;
    before = device->role;
    memory += bytes * speed->memory;
    costs.core_seconds += bytes / speed->core;
    costs.multiprocessor_seconds += bytes / speed->multiprocessor;
    costs.latency_seconds +=
        std::min(bytes, static_cast<double>(speed->stream_bytes)) / speed->stream;
  }
  costs.device_bytes =
      static_cast<std::int64_t>(memory) + device_codecs::BatchWriter::overhead_bytes;
  return costs;
}

Bytes Pipeline::add_tasks(Bytes stored, unsigned skipped, device_codecs::BatchWriter& batch,
                          std::optional<std::int64_t> bytes) const {
  stored = batch.begin(stored, bytes.value_or(plain_bytes_));
  for (int stage = static_cast<int>(filters_.size()) - 1; stage >= 0; --stage) {
    const Filter& filter = filters_[stage];
    if ((skipped >> stage & 1) == 0)
      stored = find_codec(filter.id)->on_device->add_tasks(stored, {filter.parameters}, batch);
  }
  return stored;
}

Bytes Pipeline::encode(Bytes plain, MutableBytes scratch) const {
  Bytes data = plain;
  for (const Filter& filter : filters_) {
    const MutableBytes other = beside(data, scratch);
    const MutableBytes own = beside(other, scratch);
    // A checksum is appended where the data lies, which saves a copy.
    const bool in_place =
        (filter.id == fletcher32.id || filter.id == crc32c.id) && data.data() == own.data();
    data = apply(&Codec::encode, filter, data, in_place ? own : other);
  }
  return data;
}

}  // namespace headrace::codecs
