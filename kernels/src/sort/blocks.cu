#include <algorithm>

#include <headrace/for_each.hpp>
#include <headrace/map_chunks.hpp>

#include "blocks.hpp"
#include "keys.hpp"
#include "radix_sort.hpp"

namespace headrace::kernels {
namespace {

template <class Key>
using Wide = std::conditional_t<sizeof(Key) == 8, std::uint64_t, std::uint32_t>;

template <class Key>
struct ToKey {
  HEADRACE_HD void operator()(std::int64_t i) const { to[i] = keys.key_of(from[i]); }

  Keys<Key> keys;
  const Key* from;
  Wide<Key>* to;
};

template <class Key>
struct FromKey {
  HEADRACE_HD void operator()(std::int64_t i) const {
    to[i] = keys.bits_of(static_cast<Key>(from[i]));
  }

  Keys<Key> keys;
  const Wide<Key>* from;
  Key* to;
};

template <class Key>
void sort_each(Chunk& chunk, const ConstBlock& in, const Block& out, std::int64_t length) {
  const Keys<Key> keys(out.dtype);
  const std::int64_t size = out.box.size();
  const RadixSort<Wide<Key>> sort(chunk, std::min(length, size), false);
  for (std::int64_t first = 0; first < size; first += length) {
    const std::int64_t count = std::min(length, size - first);
    for_each(chunk, count, ToKey<Key>{keys, bits_in<Key>(in) + first, sort.input().keys});
    for_each(
        chunk, count,
        FromKey<Key>{keys, sort.sorted(count, 8 * sizeof(Key)).keys, bits_in<Key>(out) + first});
  }
}

}  // namespace

AnyArray sort_blocks(const AnyArray& array, std::int64_t length) {
  const auto scratch = [length, item = size_of(array.dtype())](const Shape& chunk) {
    const std::int64_t count = std::min(length, chunk[0]);
    return item == 8 ? RadixSort<std::uint64_t>::scratch(count, false)
                     : RadixSort<std::uint32_t>::scratch(count, false);
  };
  return map_blocks({array}, array.dtype(),
                    {.name = "sort blocks of " + std::to_string(length),
                     .runs_on = compiled_for,
                     .granule = Shape{length},
                     .scratch = scratch},
                    [length](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                      dispatch_width(out.dtype, [&]<class Key>(Key) {
                        sort_each<Key>(chunk, in[0], out, length);
                      });
                    });
}

}  // namespace headrace::kernels
