#include <algorithm>
#include <cstring>
#include <utility>

#include <headrace/convert.hpp>
#include <headrace/detail/assembly.hpp>
#include <headrace/toolkit/columns.hpp>
#include <headrace/toolkit/tabulate.hpp>
#include <headrace/words.hpp>

namespace headrace::detail {
namespace {

/// An Assembly as a table for `tabulate`. Elements are moved as unsigned words, in which its last
/// axis is counted.
template <class Word>
struct Gather {
  struct Row {
    Word* out;
    const Word* in;  ///< It is null if the whole row lies outside a constant boundary.
    std::int64_t out_origin;
    std::int64_t in_origin;
    std::int64_t extent;
    Boundary::Mode mode;
    Word constant;
    int words;

    [[nodiscard]] HEADRACE_HD std::int64_t column_for(std::int64_t x) const {
      x += out_origin;
      if (x >= 0 && x < extent) return x;
      if (words == 1) return fold(x, extent, mode);
      const std::int64_t word = modulo(x, words);
      const std::int64_t element = fold((x - word) / words, extent / words, mode);
      return element == outside ? outside : element * words + word;
    }

    HEADRACE_HD Word operator()(std::int64_t x) const {
      const std::int64_t column = column_for(x);
      return in == nullptr || column == outside ? constant : in[column - in_origin];
    }
  };

  [[nodiscard]] HEADRACE_HD Row row(const Index& start) const {
    Row row{nullptr, nullptr, 0, 0, 1, {}, constant, words};
    Index to_position = start;
    Index from_position = start;
    bool inside = true;
    HEADRACE_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      if (axis >= part.rank()) continue;
      to_position[axis] += part.origin[axis];
      if (axis < part.rank() - 1) {
        from_position[axis] = fold(to_position[axis], array_shape[axis], modes[axis]);
        inside = inside && from_position[axis] != outside;
      } else {
        row.out_origin = part.origin[axis];
        row.in_origin = from_position[axis] = from.box().origin[axis];
        row.extent = array_shape[axis];
        row.mode = modes[axis];
      }
    }
    row.out = to.data() + to.box().offset_of(to_position);
    if (inside && from.data() != nullptr)
      row.in = from.data() + from.box().offset_of(from_position);
    return row;
  }

  View<Word> to;
  View<const Word> from;
  Box part;
  Shape array_shape;
  Boundary::Modes modes;
  Word constant;
  int words;  ///< How many make one element.
};

/// Fills `count` elements along an axis that is not the last. Those within the array have one step.
template <class Word>
void gather_column(const Gather<Word>& gather, int axis, Index start, std::int64_t count) {
  const std::int64_t x = std::exchange(start[start.rank() - 1], 0);
  const std::int64_t begin = start[axis];
  const std::int64_t end = begin + count;
  const auto row_at = [&](std::int64_t place) {
    start[axis] = place;
    return gather.row(start);
  };
  const auto fill_one_by_one = [&](std::int64_t from, std::int64_t to) {
    for (; from < to; ++from) {
      const auto row = row_at(from);
      row.out[x] = row(x);
    }
  };
  const std::int64_t origin = gather.part.origin[axis];
  const std::int64_t first = std::clamp(-origin, begin, end);
  const std::int64_t last = std::clamp(gather.array_shape[axis] - origin, first, end);
  fill_one_by_one(begin, first);
  fill_one_by_one(last, end);
  if (first == last) return;

  const auto row = row_at(first);
  const std::int64_t column = row.column_for(x);
  const bool is_constant = row.in == nullptr || column == outside;
  const Word* in = is_constant ? &row.constant : row.in + (column - row.in_origin);
  const std::int64_t in_step = is_constant ? 0 : row_major_strides(gather.from.box().shape)[axis];
  const std::int64_t out_step = row_major_strides(gather.to.box().shape)[axis];
  for (std::int64_t i = 0; i < last - first; ++i) row.out[x + i * out_step] = in[i * in_step];
}

/// Folding each column defeats the vectoriser, so the CPU folds only the two ends of a row.
template <class Word>
void gather_on_cpu(const Executor& executor, const Gather<Word>& gather) {
  if (const std::optional<int> axis = column_axis(gather.part.shape)) {
    return for_each_column(executor, gather.part.shape, *axis,
                           [&](const Index& start, std::int64_t count) {
                             gather_column(gather, *axis, start, count);
                           });
  }
  const Rows rows(gather.part.shape);
  rows.for_each_stretch(executor, [&](std::int64_t index, std::int64_t begin, std::int64_t end) {
    const auto row = gather.row(rows.start(index));
    const std::int64_t first = row.in ? std::clamp(-row.out_origin, begin, end) : end;
    const std::int64_t last = std::clamp(row.extent - row.out_origin, first, end);
    for (std::int64_t x = begin; x < first; ++x) row.out[x] = row(x);
    if (first < last) {
      std::copy_n(row.in + (row.out_origin + first - row.in_origin), last - first, row.out + first);
    }
    for (std::int64_t x = last; x < end; ++x) row.out[x] = row(x);
  });
}

/// The result's last axis counts words. A scalar of several words gets such an axis.
Box in_words(Box box, int words) {
  if (box.rank() == 0) return words == 1 ? box : Box::whole({words});
  box.origin[box.rank() - 1] *= words;
  box.shape[box.rank() - 1] *= words;
  return box;
}

template <class Word>
void assemble_words(const Executor& executor, const Assembly& assembly, int words) {
  Word constant = 0;
  // The only constant of any other elements is 0.
  if (is_number(assembly.to.dtype)) {
    dispatch(assembly.to.dtype, [&](auto zero) {
      const auto value = convert_exactly<decltype(zero)>(assembly.boundary.value);
      if constexpr (sizeof value == sizeof constant) constant = bit_cast<Word>(value);
    });
  }
  const Gather<Word> gather{
      {reinterpret_cast<Word*>(assembly.to.data), in_words(assembly.to.box, words)},
      {reinterpret_cast<const Word*>(assembly.from.data), in_words(assembly.from.box, words)},
      in_words(assembly.part, words),
      in_words(Box::whole(assembly.array_shape), words).shape,
      assembly.boundary.modes(),
      constant,
      words};
  if (executor.on_gpu()) {
    tabulate(executor, gather.part.shape, gather);
    check_launch(executor);
  } else {
    gather_on_cpu(executor, gather);
  }
}

/// The result's coordinates count from the corner of `frame`.
Box seen_from(const Box& frame, Box box) {
  for (int axis = 0; axis < box.rank(); ++axis) box.origin[axis] -= frame.origin[axis];
  return box;
}

template <class Byte>
BasicBlock<Byte> seen_from(const Box& frame, const BasicBlock<Byte>& block) {
  return {block.data, block.dtype, seen_from(frame, block.box)};
}

}  // namespace

void assemble(const Executor& executor, const Assembly& assembly) {
  dispatch_words(
      assembly.to.dtype, assembly.to.data, assembly.from.data,
      [&]<class Word>(Word, int words) { assemble_words<Word>(executor, assembly, words); });
}

void assemble(const Executor& executor, const Block& to, const ConstBlock& from, const Box& part) {
  assemble(executor, {seen_from(from.box, to),
                      seen_from(from.box, part),
                      seen_from(from.box, from),
                      from.box.shape,
                      {}});
}

void pad(const Executor& executor, const Block& block, const Box& valid, const Box& needed,
         Boundary boundary) {
  const Block local = seen_from(valid, block);
  Box rest = seen_from(valid, needed);
  for (int axis = 0; axis < rest.rank(); ++axis) {
    const std::int64_t begin = rest.origin[axis];
    const std::int64_t end = rest.end(axis);
    const std::int64_t extent = valid.shape[axis];
    for (const auto& [first, last] : {std::pair{begin, std::int64_t{0}}, std::pair{extent, end}}) {
      if (first >= last) continue;
      rest.set(axis, first, last);
      assemble(executor, {local, rest, local, valid.shape, boundary});
    }
    rest.set(axis, std::max<std::int64_t>(begin, 0), std::min(end, extent));
  }
}

}  // namespace headrace::detail
