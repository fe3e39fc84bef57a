// A chunk's mask is compacted in groups of elements, each by one thread: the groups are counted,
// the counts are summed level by level, and each group then writes its rows from its own start.
// That reads the mask twice, and still takes a GPU far less time than the link took to bring the
// chunk.

#include <cstring>

#include <headrace/align.hpp>
#include <headrace/cast.hpp>
#include <headrace/for_each.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/select.hpp>
#include <headrace/words.hpp>

#include "keys.hpp"
#include "prefix_sums.hpp"

namespace headrace {
namespace {

using kernels::bits_in;

constexpr int mask_word = sizeof(std::uint64_t);
constexpr int group_words = 32;
constexpr int group_elements = group_words * mask_word;

/// The elements of a mask, eight to a word.
struct Mask {
  /// Each byte of the result is 0 or 1, though a caller's memory may hold any other for true.
  [[nodiscard]] HEADRACE_HD std::uint64_t word(std::int64_t number) const {
    constexpr std::uint64_t ones = 0x0101010101010101;
    constexpr std::uint64_t low_bits = 0x7f * ones;
    const std::uint64_t bytes = stored_word(number);
    return (bytes | ((bytes & low_bits) + low_bits)) >> 7 & ones;
  }

  [[nodiscard]] HEADRACE_HD std::uint64_t stored_word(std::int64_t number) const {
    const std::int64_t left = size - number * mask_word;
    if (left >= mask_word) return words[number];
    std::uint64_t last = 0;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(words) + number * mask_word;
    for (int i = 0; i < left; ++i) last |= std::uint64_t{bytes[i]} << 8 * i;
    return last;
  }

  const std::uint64_t* words;
  std::int64_t size;
};

struct CountGroup {
  HEADRACE_HD void operator()(std::int64_t group) const {
    // No byte of the sum can overflow, since each adds up one element of every word.
    std::uint64_t sums = 0;
    HEADRACE_UNROLL_BY(8)
    for (int i = 0; i < group_words; ++i) sums += mask.word(group * group_words + i);
    std::int64_t count = 0;
    for (; sums != 0; sums >>= 8) count += static_cast<std::int64_t>(sums & 0xff);
    counts[group] = count;
  }

  Mask mask;
  std::int64_t* counts;
};

std::int64_t scratch_for(const Shape& chunk) {
  const std::int64_t counts = ceil_div(chunk.product(), group_elements);
  return scratch_bytes<std::int64_t>(counts) + kernels::sum_before_scratch(counts);
}

/// A row has its element's offset in the whole array, and then the words of any value.
template <class Word>
struct WriteRows {
  [[nodiscard]] HEADRACE_HD std::int64_t key_of(std::int64_t offset) const {
    std::int64_t key = 0;
    HEADRACE_UNROLL
    for (int axis = max_rank - 1; axis >= 0; --axis) {
      if (axis >= box.rank()) continue;
      key += (box.origin[axis] + offset % box.shape[axis]) * strides[axis];
      offset /= box.shape[axis];
    }
    return key;
  }

  HEADRACE_HD void operator()(std::int64_t group) const {
    std::int64_t* row = rows + starts[group] * columns;
    for (std::int64_t number = group * group_words; number < (group + 1) * group_words; ++number) {
      std::int64_t offset = number * mask_word;
      for (std::uint64_t flags = mask.word(number); flags != 0; flags >>= 8, ++offset) {
        if ((flags & 1) == 0) continue;
        row[columns - 1] = 0;
        row[0] = key_of(offset);
        auto* value = reinterpret_cast<Word*>(row + 1);
        for (int i = 0; i < words; ++i)
          std::memcpy(value + i, values + offset * words + i, sizeof(Word));
        row += columns;
      }
    }
  }

  Mask mask;
  const std::int64_t* starts;
  Box box;
  Index strides;
  const Word* values;
  int words;
  std::int64_t* rows;
  std::int64_t columns;
};

/// @param inputs are the mask, and the values if there are any.
AnyList rows_where(const std::string& name, const std::vector<AnyArray>& inputs) {
  const std::int64_t columns =
      1 + (inputs.size() > 1 ? ceil_div(size_of(inputs[1].dtype()), 8) : 0);
  // NOLINTBEGIN(readability-non-const-parameter): a generic lambda writes the rows.
  const auto compact = [columns, strides = row_major_strides(inputs[0].shape())](
                           Chunk& chunk, std::span<const ConstBlock> in, std::int64_t* rows,
                           std::int64_t* count) {
    const Mask mask{bits_in<std::uint64_t>(in[0]), chunk.box().size()};
    const std::int64_t groups = ceil_div(mask.size, group_elements);
    auto* starts = chunk.scratch<std::int64_t>(groups);
    for_each(chunk, groups, CountGroup{mask, starts});
    kernels::sum_before(chunk, starts, groups, count);
    dispatch_words(in.back().dtype, in.back().data, nullptr, [&]<class Word>(Word, int words) {
      for_each(chunk, groups,
               WriteRows<Word>{mask, starts, chunk.box(), strides, bits_in<Word>(in.back()),
                               columns > 1 ? words : 0, rows, columns});
    });
  };
  // NOLINTEND(readability-non-const-parameter)
  return list_blocks(inputs, columns,
                     {.name = name,
                      .runs_on = compiled_for,
                      .scratch = scratch_for,
                      .fingerprint = toolkit::by_signature()},
                     compact);
}

/// Makes a step that turns each row of a list into one of another shape, which may have no axis.
AnyArray map_rows(const AnyArray& rows, const std::string& name, Shape shape, DType dtype,
                  const BlockKernel& kernel) {
  const auto whole_rows = [columns = rows.shape()[1]](const Box& output, int /*input*/) {
    return Box{{output.origin[0], 0}, {output.shape[0], columns}};
  };
  return map_blocks(
      {rows}, dtype,
      {.name = name, .runs_on = compiled_for, .shape = shape, .input_box = whole_rows}, kernel);
}

struct IndexOfKey {
  HEADRACE_HD void operator()(std::int64_t row, std::int64_t axis) const {
    const auto own = static_cast<int>(axis);
    indices.global(row, axis) = keys.global(row, 0) / strides[own] % shape[own];
  }

  View<const std::int64_t, 2> keys;
  View<std::int64_t, 2> indices;
  Shape shape;
  Index strides;
};

template <class Word>
struct ValueOfRow {
  HEADRACE_HD void operator()(std::int64_t i) const {
    std::memcpy(values + i,
                reinterpret_cast<const Word*>(rows + i / words * columns + 1) + i % words,
                sizeof(Word));
  }

  const std::int64_t* rows;
  std::int64_t columns;
  Word* values;
  int words;
};

AnyArray flags_of(const std::string& step, const AnyArray& mask) {
  toolkit::require_numbers(step, mask);
  return cast(mask, DType::boolean);
}

}  // namespace

List<std::int64_t> argwhere(const AnyArray& array) {
  const Shape shape = array.shape();
  const auto unravel = [shape](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    for_each(chunk, out.box,
             IndexOfKey{in[0].view<std::int64_t, 2>(), out.view<std::int64_t, 2>(), shape,
                        row_major_strides(shape)});
  };
  return List<std::int64_t>(
      rows_where("argwhere", {flags_of("argwhere", array)}).then([=](const AnyArray& rows) {
        return map_rows(rows, "indices", {rows.shape()[0], shape.rank()}, DType::int64, unravel);
      }));
}

AnyList select(const AnyArray& values, const AnyArray& mask) {
  std::vector<AnyArray> inputs = align({values, flags_of("select", mask)});
  const Shape shape = broadcast_shape(inputs);
  const auto strip = [](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
    dispatch_words(out.dtype, out.data, nullptr, [&]<class Word>(Word, int words) {
      for_each(chunk, out.box.size() * words,
               ValueOfRow<Word>{bits_in<std::int64_t>(in[0]), in[0].box.shape[1],
                                bits_in<Word>(out), words});
    });
  };
  return rows_where("select", {broadcast_to(inputs[1], shape), broadcast_to(inputs[0], shape)})
      .then([strip, dtype = values.dtype()](const AnyArray& rows) {
        return map_rows(rows, "values", {rows.shape()[0]}, dtype, strip);
      });
}

}  // namespace headrace
