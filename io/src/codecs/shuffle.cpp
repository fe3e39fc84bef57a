#include <type_traits>

#include "device_codecs/decoding/batch_writer.hpp"
#include "framing.hpp"
#include "planes.hpp"

namespace headrace::codecs {
namespace {

/// With a size that it knows, the compiler turns a loop into vector shuffles.
template <class Loop>
void with_size(std::size_t size, const Loop& loop) {
  switch (size) {
    case 1: return loop(std::integral_constant<std::size_t, 1>{});
    case 2: return loop(std::integral_constant<std::size_t, 2>{});
    case 4: return loop(std::integral_constant<std::size_t, 4>{});
    case 8: return loop(std::integral_constant<std::size_t, 8>{});
    default: return loop(size);
  }
}

template <class Size>
void split(const std::byte* __restrict items, std::byte* __restrict planes, std::size_t count,
           Size size) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < size; ++j) planes[j * count + i] = items[i * size + j];
  }
}

template <class Size>
void join(const std::byte* __restrict planes, std::byte* __restrict items, std::size_t count,
          Size size) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < size; ++j) items[i * size + j] = planes[j * count + i];
  }
}

/// Bytes past the last whole item stay where they are.
template <auto rearrange>
Bytes transform(Bytes in, MutableBytes out, Parameters parameters) {
  const std::size_t size = parameters.at(0, 1);
  if (size <= 1) return in;
  const MutableBytes result = first_of(out, in.size());
  const std::size_t count = in.size() / size;
  rearrange(in.data(), result.data(), count, size);
  std::ranges::copy(in.subspan(count * size), result.begin() + count * size);
  return result;
}

std::optional<OnDevice::Speed> speed(Parameters parameters, std::size_t element_bytes) {
  if (parameters.at(0, 1) != element_bytes) return std::nullopt;
  return OnDevice::Speed{.core = 3e9, .multiprocessor = 6e9, .stream = 500e9};
}

Bytes add_tasks(Bytes in, Parameters /*parameters*/, device_codecs::BatchWriter& batch) {
  const int count = static_cast<int>(batch.plain_bytes()) / batch.element_bytes();
  if (batch.element_bytes() > 1)
    batch.unshuffle({device_codecs::Shuffle::Planes::bytes, count, count});
  return in;
}

constexpr OnDevice on_device{OnDevice::Role::shuffle, speed, add_tasks};

}  // namespace

void split_into_planes(const std::byte* items, std::byte* planes, std::size_t count,
                       std::size_t size) {
  with_size(size, [&](auto known) { split(items, planes, count, known); });
}

void join_planes(const std::byte* planes, std::byte* items, std::size_t count, std::size_t size) {
  with_size(size, [&](auto known) { join(planes, items, count, known); });
}

const Codec shuffle{2,       "shuffle", transform<join_planes>, transform<split_into_planes>,
                    nullptr, &on_device};

}  // namespace headrace::codecs
