#include "byte_order.hpp"

#include <algorithm>
#include <span>

#include <headrace/words.hpp>

namespace headrace::io {
namespace {

template <class Word, class Function>
void transform_words(const Block& block, Function function) {
  const std::span words(reinterpret_cast<Word*>(block.data), block.bytes() / sizeof(Word));
  std::ranges::transform(words, words.begin(), function);
}

std::uint8_t swapped(std::uint8_t word) { return word; }
std::uint16_t swapped(std::uint16_t word) { return __builtin_bswap16(word); }
std::uint32_t swapped(std::uint32_t word) { return __builtin_bswap32(word); }
std::uint64_t swapped(std::uint64_t word) { return __builtin_bswap64(word); }

}  // namespace

void make_native(const Block& block, bool big_endian) {
  // C++ leaves a bool undefined unless it is 0 or 1, and a file may hold anything.
  if (block.dtype == DType::boolean)
    return transform_words<std::uint8_t>(block, [](auto byte) { return byte != 0; });
  if (!big_endian) return;
  dispatch_width(size_of(block.dtype) / (is_complex(block.dtype) ? 2 : 1), [&]<class Word>(Word) {
    transform_words<Word>(block, [](Word word) { return swapped(word); });
  });
}

}  // namespace headrace::io
