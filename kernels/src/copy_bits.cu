#include <headrace/for_each.hpp>

#include "copy_bits.hpp"
#include "keys.hpp"

namespace headrace::kernels {
namespace {

template <class Word>
struct CopyWord {
  HEADRACE_HD void operator()(std::int64_t i) const { to[i] = from[i]; }

  Word* to;
  const Word* from;
};

}  // namespace

void copy_bits(Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
  dispatch_words(out.dtype, out.data, nullptr, [&]<class Word>(Word, int words) {
    Word* to = bits_in<Word>(out);
    for (const ConstBlock& part : in) {
      if (part.box.empty()) continue;
      for_each(chunk, part.box.size() * words, CopyWord<Word>{to, bits_in<Word>(part)});
      to += part.box.size() * words;
    }
  });
}

}  // namespace headrace::kernels
