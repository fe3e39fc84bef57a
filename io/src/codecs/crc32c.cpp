// Zarr's checksum, which follows the data in little-endian order.

#include <array>
#include <cstring>

#include "framing.hpp"

namespace headrace::codecs {
namespace {

std::uint32_t add_bytes(std::uint32_t sum, Bytes bytes) {
  static constexpr auto table = [] {
    constexpr std::uint32_t castagnoli = 0x82f6'3b78;
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t byte = 0; std::uint32_t& remainder : remainders) {
      remainder = byte++;
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder % 2 * castagnoli);
    }
    return remainders;
  }();
  for (const std::byte byte : bytes)
    sum = sum >> 8 ^ table[(sum ^ std::to_integer<unsigned>(byte)) % 256];
  return sum;
}

#ifdef __x86_64__
/// Takes all whole words from the bytes.
__attribute__((target("sse4.2"))) std::uint32_t add_words(std::uint64_t sum, Bytes& bytes) {
  const Bytes words = take(bytes, bytes.size() - bytes.size() % sizeof sum);
  for (std::size_t at = 0; at < words.size(); at += sizeof sum) {
    std::uint64_t word = 0;
    std::memcpy(&word, &words[at], sizeof word);
    sum = __builtin_ia32_crc32di(sum, word);
  }
  return static_cast<std::uint32_t>(sum);
}
#endif

std::uint32_t crc32c_of(Bytes bytes) {
  std::uint32_t sum = ~0U;
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) sum = add_words(sum, bytes);
#endif
  return ~add_bytes(sum, bytes);
}

Bytes decode(Bytes in, MutableBytes /*out*/, Parameters /*parameters*/) {
  const Bytes data = take(in, in.size() - sizeof(std::uint32_t));
  if (take_native<std::uint32_t>(in) != crc32c_of(data))
    throw IoError("the checksum does not match");
  return data;
}

Bytes encode(Bytes in, MutableBytes out, Parameters /*parameters*/) {
  return with_checksum(in, crc32c_of(in), out);
}

std::optional<OnDevice::Speed> speed(Parameters /*parameters*/, std::size_t /*element_bytes*/) {
  return OnDevice::Speed{.core = 1e12, .multiprocessor = 1e12, .stream = 1e12};
}

/// The host checks the bytes on their way, so it has the same cost wherever they are decoded.
Bytes add_tasks(Bytes in, Parameters parameters, device_codecs::BatchWriter& /*batch*/) {
  return decode(in, {}, parameters);
}

constexpr OnDevice on_device{OnDevice::Role::checksum, speed, add_tasks};

}  // namespace

const Codec crc32c{-3, "crc32c", decode, encode, nullptr, &on_device};

}  // namespace headrace::codecs
