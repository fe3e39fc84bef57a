#include <cstring>

#include <headrace/toolkit/processors.hpp>

#include "device_codecs/decoding/batch_writer.hpp"
#include "framing.hpp"

namespace headrace::codecs {
namespace {

/// Modulo 65535, but only zero stays zero.
std::uint64_t folded(std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 0xffff + 1; }

std::uint32_t with_bytes_swapped(std::uint32_t sums) {
  return (sums & 0x00ff00ff) << 8 | (sums >> 8 & 0x00ff00ff);
}

/// The running sums of little-endian words. Swapping a word's bytes multiplies it by 256 modulo
/// 65535, so the sums of big-endian words are these with their bytes swapped.
struct Sums {
  using Vector = std::uint32_t __attribute__((vector_size(32)));
  static constexpr std::uint64_t words_per_vector = sizeof(Vector) / 2;
  /// The sums of sums of so many words fit in 32 bits.
  static constexpr std::size_t most_vectors = 256;
  static constexpr std::size_t lead_bytes = 8192;

  void add_word(std::uint64_t word) { sums += words += word; }

  /// Each of a vector's words has sums of its own, which are weighted by its place afterwards.
  void add_vectors(const std::byte* data, std::size_t count) {
    Vector even{};
    Vector odd{};
    Vector even_sums{};
    Vector odd_sums{};
    for (std::size_t i = 0; i < count; ++i) {
      // This is the first read of a storage chunk, and the CPU prefetches only within a page.
      __builtin_prefetch(data + i * sizeof(Vector) + lead_bytes, 0, 2);
      Vector pairs;
      std::memcpy(&pairs, data + i * sizeof pairs, sizeof pairs);
      even_sums += even += pairs & 0xffff;
      odd_sums += odd += pairs >> 16;
    }
    sums += count * words_per_vector * words;
    for (std::uint64_t pair = 0; pair < words_per_vector / 2; ++pair) {
      sums += words_per_vector * even_sums[pair] - 2 * pair * even[pair];
      sums += words_per_vector * odd_sums[pair] - (2 * pair + 1) * odd[pair];
      words += std::uint64_t{even[pair]} + odd[pair];
    }
    words = folded(words);
    sums = folded(sums);
  }

  std::uint64_t words = 0;
  std::uint64_t sums = 0;
};

/// Over big-endian words, the last of which may be half of one.
HEADRACE_FOR_EACH_PROCESSOR std::uint32_t checksum_of(Bytes bytes) {
  Sums total;
  while (const std::size_t count =
             std::min(bytes.size() / sizeof(Sums::Vector), Sums::most_vectors))
    total.add_vectors(take(bytes, count * sizeof(Sums::Vector)).data(), count);
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    std::uint16_t word = 0;
    std::memcpy(&word, &bytes[i], std::min(sizeof word, bytes.size() - i));
    total.add_word(word);
  }
  return with_bytes_swapped(folded(total.sums) << 16 | folded(total.words));
}

Bytes decode(Bytes in, MutableBytes /*out*/, Parameters /*parameters*/) {
  std::uint32_t stored = 0;
  const Bytes data = take(in, in.size() - sizeof stored);
  std::memcpy(&stored, in.data(), sizeof stored);
  const std::uint32_t sum = checksum_of(data);
  // Before 1.6.3, libhdf5 summed little-endian words.
  if (stored != sum && stored != with_bytes_swapped(sum))
    throw IoError("the checksum does not match");
  return data;
}

Bytes encode(Bytes in, MutableBytes out, Parameters /*parameters*/) {
  return with_checksum(in, checksum_of(in), out);
}

std::optional<OnDevice::Speed> speed(Parameters /*parameters*/, std::size_t /*element_bytes*/) {
  return OnDevice::Speed{.core = 20e9, .multiprocessor = 40e9, .stream = 40e9};
}

Bytes add_tasks(Bytes in, Parameters /*parameters*/, device_codecs::BatchWriter& batch) {
  const device_codecs::Stream stream{batch.place_of(in.data()), static_cast<int>(in.size()), 0, 0};
  const Bytes data = take(in, in.size() - sizeof(std::uint32_t));
  batch.add(device_codecs::Task::verify_fletcher32, stream);
  return data;
}

constexpr OnDevice on_device{OnDevice::Role::checksum, speed, add_tasks};

}  // namespace

const Codec fletcher32{3, "fletcher32", decode, encode, nullptr, &on_device};

}  // namespace headrace::codecs
