#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>
#endif

#include <headrace/error.hpp>
#include <headrace/units.hpp>

#include "radix_sort.hpp"

namespace headrace::kernels {
namespace {

/// More than CUB takes beside its two buffers: nothing for one tile, and else some histograms and a
/// row of counts for each tile. Asking it needs a device, which planning does without.
std::int64_t temporary_bytes(std::int64_t count) { return count <= 1024 ? 1 : count + 64 * KiB; }

template <class Key>
KeyedNumbers<Key> take_buffer(Chunk& chunk, std::int64_t count, bool has_numbers) {
  return {chunk.scratch<Key>(count), has_numbers ? chunk.scratch<std::uint32_t>(count) : nullptr};
}

}  // namespace

template <class Key>
std::int64_t RadixSort<Key>::scratch(std::int64_t capacity, bool has_numbers) {
  return 2 * scratch_bytes<Key>(capacity) +
         2 * scratch_bytes<std::uint32_t>(has_numbers ? capacity : 0) +
         scratch_bytes<char>(temporary_bytes(capacity));
}

template <class Key>
RadixSort<Key>::RadixSort(Chunk& chunk, std::int64_t capacity, bool has_numbers)
    : chunk_(chunk),
      input_(take_buffer<Key>(chunk, capacity, has_numbers)),
      spare_(take_buffer<Key>(chunk, capacity, has_numbers)) {}

template <class Key>
KeyedNumbers<Key> RadixSort<Key>::sorted(std::int64_t count, [[maybe_unused]] int bits) const {
#ifdef __CUDACC__
  if (chunk_.on_gpu()) {
    cub::DoubleBuffer<Key> keys(input_.keys, spare_.keys);
    cub::DoubleBuffer<std::uint32_t> numbers(input_.numbers, spare_.numbers);
    std::size_t bytes = temporary_bytes(count);
    char* temporary = chunk_.scratch<char>(bytes);
    const auto items = static_cast<int>(count);
    const cudaError_t status =
        input_.numbers ? cub::DeviceRadixSort::SortPairs(temporary, bytes, keys, numbers, items, 0,
                                                         bits, chunk_.stream())
                       : cub::DeviceRadixSort::SortKeys(temporary, bytes, keys, items, 0, bits,
                                                        chunk_.stream());
    if (status != cudaSuccess)
      throw DeviceError(std::string("could not sort: ") + cudaGetErrorString(status));
    chunk_.release(temporary);
    return {keys.Current(), numbers.Current()};
  }
#endif
  return sort_on_cpu(chunk_, input_, spare_, count);
}

// Before Hopper, CUB sorts narrower keys in another way, with temporaries that depend on the GPU.
template class RadixSort<std::uint32_t>;
template class RadixSort<std::uint64_t>;

}  // namespace headrace::kernels
