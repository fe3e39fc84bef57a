#include <algorithm>
#include <string>

#include <headrace/error.hpp>
#include <headrace/for_each.hpp>
#include <headrace/join.hpp>
#include <headrace/joining.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/toolkit/lines.hpp>

#include "copy_bits.hpp"
#include "keys.hpp"

namespace headrace {
namespace {

constexpr std::size_t max_joined_arrays = 4096;

/// Copies rows of one length from one pitch to another.
template <class Word>
struct CopyRows {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const std::int64_t row = i / length;
    const std::int64_t column = i - row * length;
    to[row * to_pitch + column] = from[row * from_pitch + column];
  }

  Word* to;
  const Word* from;
  std::int64_t length;
  std::int64_t to_pitch;
  std::int64_t from_pitch;
};

/// Each index of the axes before `axis` has one row of each input.
void copy_side_by_side(Chunk& chunk, std::span<const ConstBlock> in, const Block& out, int axis) {
  std::int64_t rows = 1;
  for (int before = 0; before < axis; ++before) rows *= out.box.shape[before];
  if (rows == 1) return kernels::copy_bits(chunk, in, out);
  dispatch_words(out.dtype, out.data, nullptr, [&]<class Word>(Word, int words) {
    Word* to = kernels::bits_in<Word>(out);
    for (const ConstBlock& part : in) {
      if (part.box.empty()) continue;
      const std::int64_t length = part.box.size() / rows * words;
      for_each(chunk, rows * length,
               CopyRows<Word>{to, kernels::bits_in<Word>(part), length,
                              out.box.size() / rows * words, length});
      to += length;
    }
  });
}

void require_parts(const std::string& step, const std::vector<AnyArray>& arrays) {
  if (!arrays.empty() && arrays.size() <= max_joined_arrays) return;
  throw UsageError(step + ": it takes 1 to " + std::to_string(max_joined_arrays) +
                   " arrays; open more files as one series");
}

/// @param parts has the metadata of each array, with the axis even if that is new.
AnyArray join(const std::string& step, const std::vector<AnyArray>& arrays,
              const std::vector<Metadata>& parts, int axis) {
  std::vector<std::int64_t> begins{0};
  Metadata known = parts[0];
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    try {
      const DType dtype = arrays[i].dtype();
      if (dtype != arrays[0].dtype())
        throw UsageError("it holds " + to_string(dtype) + ", and not " +
                         to_string(arrays[0].dtype()));
      if (i > 0) require_joinable(known, parts[i], axis);
      adopt_labels(known, parts[i]);
      if (i > 0 && !parts[i].packing(dtype).has_numbers_of(parts[0].packing(dtype)))
        throw UsageError("it is packed in another way; unpack the arrays first");
    } catch (Error& error) {
      error.locate(step + ": array " + std::to_string(i));
      throw;
    }
    begins.push_back(begins.back() + parts[i].axes[axis].length);
  }

  const Metadata metadata = joined(parts, axis);
  const bool is_new = metadata.rank() > arrays[0].rank();
  const auto input_box = [begins, axis, is_new](Box box, int input) {
    const auto within = [&](std::int64_t at) {
      return std::clamp(at, begins[input], begins[input + 1]) - begins[input];
    };
    box.set(axis, within(box.origin[axis]), within(box.end(axis)));
    if (!is_new) return box;
    Box own;
    for (int other = 0; other < box.rank(); ++other) {
      if (other == axis) continue;
      own.origin.push_back(box.origin[other]);
      own.shape.push_back(box.empty() ? 0 : box.shape[other]);
    }
    return own;
  };
  return map_blocks(arrays, arrays[0].dtype(),
                    {.name = step,
                     .runs_on = compiled_for,
                     .shape = metadata.shape(),
                     .input_box = input_box,
                     .signature = signature_of(axis),
                     .fingerprint = toolkit::by_signature()},
                    [axis](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                      copy_side_by_side(chunk, in, out, axis);
                    })
      .with_metadata(metadata);
}

}  // namespace

AnyArray concatenate(const std::vector<AnyArray>& arrays, int axis) {
  require_parts("concatenate", arrays);
  std::vector<Metadata> parts(arrays.size());
  std::ranges::transform(arrays, parts.begin(), &AnyArray::metadata);
  return join("concatenate", arrays, parts,
              toolkit::checked_axis("concatenate", axis, arrays[0].rank()));
}

AnyArray stack(const std::vector<AnyArray>& arrays, int axis) {
  require_parts("stack", arrays);
  axis = toolkit::checked_axis("stack", axis, arrays[0].rank() + 1);
  std::vector<AnyArray> inputs;
  std::vector<Metadata> parts;
  for (const AnyArray& array : arrays) {
    // No box of a scalar is empty, so a chunk could not leave one out.
    inputs.push_back(array.rank() == 0 ? flatten(array) : array);
    parts.push_back(array.metadata().insert(std::min(axis, array.rank()), 1));
  }
  return join("stack", inputs, parts, axis);
}

AnyArray member(const AnyArray& records, std::int64_t offset, DType dtype) {
  const std::int64_t bytes = size_of(dtype);
  if (offset < 0 || offset > size_of(records.dtype()) - bytes) {
    throw UsageError("member: " + to_string(records.dtype()) + " has no " + to_string(dtype) +
                     " at byte " + std::to_string(offset));
  }
  const auto copy = [offset, bytes](Chunk& chunk, std::span<const ConstBlock> in,
                                    const Block& out) {
    const std::int64_t pitch = size_of(in[0].dtype);
    const auto bits = static_cast<std::uint64_t>(offset | bytes | pitch | 8);
    dispatch_width(1 << std::countr_zero(bits), [&]<class Word>(Word) {
      constexpr std::int64_t width = sizeof(Word);
      for_each(chunk, out.bytes() / width,
               CopyRows<Word>{kernels::bits_in<Word>(out),
                              kernels::bits_in<Word>(in[0]) + offset / width, bytes / width,
                              bytes / width, pitch / width});
    });
  };
  return map_blocks({records}, dtype,
                    {.name = "member",
                     .runs_on = compiled_for,
                     .signature = signature_of(offset),
                     .fingerprint = toolkit::by_signature()},
                    copy)
      .with_metadata(records.metadata().compute(Meaning::changed));
}

}  // namespace headrace
