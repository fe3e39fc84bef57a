#include "selecting.hpp"

namespace headrace::kernels {

void select_highest(Chunk& chunk, const toolkit::Lines& lines, const ConstBlock& in,
                    const Block& out, Order order, Nan nan) {
  dispatch_width(out.dtype, [&]<class Key>(Key) {
    walk_windows(
        chunk, lines,
        HighestKey<Key>{Keys<Key>(out.dtype, nan, order), bits_in<Key>(in), bits_in<Key>(out)});
  });
}

}  // namespace headrace::kernels
