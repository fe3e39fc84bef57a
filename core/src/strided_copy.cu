#include <headrace/detail/assembly.hpp>
#include <headrace/toolkit/tabulate.hpp>
#include <headrace/words.hpp>

namespace headrace::detail {
namespace {

/// A table for `tabulate`. Elements are moved as unsigned words, in which all strides and
/// the last axis are counted.
template <class Word>
struct StridedWords {
  struct Row {
    Word* out;
    const Word* in;
    std::int64_t step;
    int words;

    HEADRACE_HD Word operator()(std::int64_t x) const {
      return words == 1 ? in[x * step] : in[x / words * step + x % words];
    }
  };

  [[nodiscard]] HEADRACE_HD Row row(const Index& start) const {
    Row row{to, from, step, words};
    HEADRACE_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      row.out += start[axis] * to_strides[axis];
      row.in += start[axis] * from_strides[axis];
    }
    return row;
  }

  Word* to;
  const Word* from;
  Index to_strides;
  Index from_strides;
  std::int64_t step;
  int words;  ///< How many make one element.
};

}  // namespace

void copy_strided(const Executor& executor, const Block& to, const std::byte* from,
                  const Index& from_strides) {
  dispatch_words(to.dtype, to.data, from, [&]<class Word>(Word, int words) {
    Shape shape = to.box.rank() > 0 ? to.box.shape : Shape{1};
    const int last = shape.rank() - 1;
    StridedWords<Word> table{reinterpret_cast<Word*>(to.data), reinterpret_cast<const Word*>(from),
                             row_major_strides(shape, words),  from_strides,
                             from_strides[last] * words,       words};
    for (int axis = 0; axis < from_strides.rank(); ++axis) table.from_strides[axis] *= words;
    shape[last] *= words;
    tabulate(executor, shape, table);
  });
}

}  // namespace headrace::detail
