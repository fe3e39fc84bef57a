#pragma once

#include <algorithm>

#include <headrace/for_each.hpp>

namespace headrace::kernels {

template <class Body>
void for_each_task_on_cpu(Chunk& chunk, std::int64_t count, std::int64_t elements,
                          const Body& body) {
  chunk.parallel_for(count, std::max<std::int64_t>(toolkit::element_grain / elements, 16),
                     [&body](std::int64_t begin, std::int64_t end) {
                       for (std::int64_t i = begin; i < end; ++i) body(i);
                     });
}

/// Is `for_each` for a body that handles about so many elements in each call. Far fewer calls are
/// then worth a thread of the CPU.
template <class Body>
void for_each_task(Chunk& chunk, std::int64_t count, std::int64_t elements, const Body& body) {
#ifdef __CUDACC__
  if (chunk.on_gpu()) return toolkit::for_each_on_gpu(chunk.stream(), count, body);
#endif
  for_each_task_on_cpu(chunk, count, elements, body);
}

}  // namespace headrace::kernels
