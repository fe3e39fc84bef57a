#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include <headrace/cast.hpp>
#include <headrace/convert.hpp>
#include <headrace/error.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/metadata.hpp>
#include <headrace/toolkit/pointwise.hpp>
#include <headrace/unpack.hpp>

#include "copy_bits.hpp"
#include "scaled.hpp"

namespace headrace {
namespace {

constexpr int max_missing = 16;

template <class T>
constexpr bool has_sign_to_flip = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class T>
using Flipped =
    std::conditional_t<std::is_signed_v<T>, std::make_unsigned_t<T>, std::make_signed_t<T>>;

DType flipped(DType dtype) {
  return dispatch(dtype, [&](auto value) {
    if constexpr (has_sign_to_flip<decltype(value)>) dtype = dtype_of<Flipped<decltype(value)>>;
    return dtype;
  });
}

template <class T>
bool holds(long double value) {
  return value >= std::numeric_limits<T>::lowest() && value <= std::numeric_limits<T>::max() &&
         value == std::trunc(value);
}

/// A value as an element would have it. Floats are rounded, as they were when they were stored.
template <class T>
std::optional<T> as_element(long double value, bool either_sign) {
  if constexpr (std::is_integral_v<T>) {
    if (holds<T>(value)) return static_cast<T>(value);
    if constexpr (has_sign_to_flip<T>) {
      if (either_sign && holds<Flipped<T>>(value))
        return static_cast<T>(static_cast<Flipped<T>>(value));
    }
    return std::nullopt;
  } else {
    const T rounded = convert<T>(static_cast<double>(value));
    const bool overflowed = std::isinf(convert<double>(rounded)) && !std::isinf(value);
    return overflowed ? std::nullopt : std::optional(rounded);
  }
}

/// A table for `tabulate`, whose rows share one row of the mask.
template <class Real, class Stored>
struct Unpacking {
  using Number = std::conditional_t<std::is_class_v<Stored>, float, Stored>;

  struct Row {
    Real* out;
    const Stored* in;
    const bool* mask;
    const Unpacking& table;

    HEADRACE_HD Real operator()(std::int64_t x) const {
      const auto stored = static_cast<Number>(in[x]);
      bool absent = stored < table.valid_min || stored > table.valid_max;
      if (mask) absent |= mask[x * table.mask.step];
      for (int k = 0; k < table.count; ++k) absent |= stored == table.missing[k];
      return absent ? table.nan : kernels::scaled(convert<Real>(stored), table.scale, table.offset);
    }
  };

  [[nodiscard]] HEADRACE_HD Row row(const Index& start) const {
    const auto* in = stored.row<Stored>(start);
    return {to + (in - static_cast<const Stored*>(stored.data)), in,
            mask.data ? mask.row<bool>(start) : nullptr, *this};
  }

  Real* to;
  toolkit::Operand stored;
  toolkit::Operand mask;  ///< It has no data if there is none.
  Real scale;
  Real offset;
  Number valid_min;
  Number valid_max;
  Real nan = std::numeric_limits<Real>::quiet_NaN();
  int count = 0;
  Number missing[max_missing] = {};
};

template <class Real, class Stored>
void unpack_as(Chunk& chunk, const Packing& packing, std::span<const ConstBlock> blocks,
               Block out) {
  using Table = Unpacking<Real, Stored>;
  using Number = Table::Number;
  std::vector in(blocks.begin(), blocks.end());
  toolkit::flatten(in, {&out, 1});
  const int rank = out.box.rank();
  // Adding a zero that is negative changes no value, not even the sign of a zero.
  const Packing::Scaling scaling = packing.scaling.value_or(Packing::Scaling{1, -0.0});
  const bool is_whole = std::is_integral_v<Number>;
  Table table{
      out.view<Real>().data(),
      toolkit::Operand::of(in[0], rank),
      in.size() > 1 ? toolkit::Operand::of(in[1], rank) : toolkit::Operand{},
      static_cast<Real>(scaling.scale),
      static_cast<Real>(scaling.offset),
      toolkit::convert_exactly<Number>(is_whole ? std::ceil(packing.valid_min) : packing.valid_min),
      toolkit::convert_exactly<Number>(is_whole ? std::floor(packing.valid_max)
                                                : packing.valid_max)};
  if constexpr (std::is_same_v<Number, bool>)
    std::tie(table.valid_min, table.valid_max) = std::pair(false, true);
  for (const long double value : packing.missing) {
    if (const auto stored = as_element<Stored>(value, packing.flips_sign))
      table.missing[table.count++] = static_cast<Number>(*stored);
  }
  toolkit::tabulate(chunk.executor(), out.box.shape, table);
}

DType stored_type_under(const Packing& packing, DType dtype) {
  return packing.flips_sign ? flipped(dtype) : dtype;
}

DType real_type_under(const Packing& packing, DType dtype) {
  return real_for(packing.scaling ? packing.scaling->dtype : dtype);
}

/// @throws UsageError if the kernel has no room for its missing values.
std::string signature_of_numbers(const Packing& packing) {
  if (packing.missing.size() > max_missing) {
    throw UsageError("unpack: at most " + std::to_string(max_missing) +
                     " values can stand for NaN");
  }
  const Packing::Scaling scaling = packing.scaling.value_or(Packing::Scaling{});
  return signature_of(packing.flips_sign, packing.missing, scaling.scale, scaling.offset) +
         (packing.has_valid_range() ? signature_of(packing.valid_min, packing.valid_max) : "");
}

void unpack_blocks(Chunk& chunk, const Packing& packing, std::span<const ConstBlock> in,
                   const Block& out) {
  dispatch(stored_type_under(packing, in[0].dtype), [&]<class Stored>(Stored) {
    const auto run =
        out.dtype == DType::float32 ? unpack_as<float, Stored> : unpack_as<double, Stored>;
    run(chunk, packing, in, out);
  });
}

/// Cuts a block to a range of an axis, unless it is broadcast along that.
/// @param axes_after says which axis it is, counted from the last.
template <class Byte>
BasicBlock<Byte> cut(BasicBlock<Byte> block, int axes_after, std::int64_t begin, std::int64_t end) {
  const int axis = block.box.rank() - 1 - axes_after;
  if (axis < 0 || block.box.shape[axis] == 1) return block;
  Box part = block.box;
  part.set(axis, begin, end);
  return {block.address_of(part.origin), block.dtype, part};
}

void unpack_parts(Chunk& chunk, const Packing& packing, std::span<const ConstBlock> in,
                  const Block& out) {
  const int axis = packing.parted_axis;
  const int axes_after = out.box.rank() - 1 - axis;
  auto part =
      std::ranges::upper_bound(packing.parts, out.box.origin[axis], {}, &Packing::Part::end);
  for (std::int64_t begin = out.box.origin[axis]; begin < out.box.end(axis);
       begin = (part++)->end) {
    const std::int64_t end = std::min(part->end, out.box.end(axis));
    std::vector<ConstBlock> own;
    own.reserve(in.size());
    for (const ConstBlock& block : in) own.push_back(cut(block, axes_after, begin, end));
    unpack_blocks(chunk, *part->packing, own, cut(out, axes_after, begin, end));
  }
}

void require_sound_parts(const Packing& packing, const Shape& shape) {
  const int axis = packing.parted_axis;
  bool sound = axis >= 0 && axis < shape.rank() && packing.parts.back().end == shape[axis];
  for (int before = 0; before < axis && sound; ++before) sound = shape[before] == 1;
  for (std::int64_t begin = 0; const Packing::Part& part : packing.parts)
    sound = sound && part.packing && std::exchange(begin, part.end) < part.end;
  if (!sound) throw UsageError("unpack: the packing's parts do not divide " + to_string(shape));
}

AnyArray unpacked_values(const AnyArray& array, const Packing& packing) {
  toolkit::require_numbers("unpack", array);
  ChunkOptions options{
      .name = "unpack", .runs_on = compiled_for, .signature = signature_of_numbers(packing)};
  if (!packing.has_missing() && !packing.scaling && packing.parts.empty()) {
    const DType stored = stored_type_under(packing, array.dtype());
    return cast(map_blocks({array}, stored, options, kernels::copy_bits),
                packing.is_bool ? DType::boolean : stored);
  }

  DType real = real_type_under(packing, array.dtype());
  if (!packing.parts.empty()) require_sound_parts(packing, array.shape());
  for (const Packing::Part& part : packing.parts) {
    options.signature += signature_of(part.end) + signature_of_numbers(*part.packing);
    real = std::max(real, real_type_under(*part.packing, array.dtype()));
  }
  std::vector inputs{array};
  if (packing.mask) inputs.push_back(Array<bool>(packing.mask));
  if (broadcast_shape(inputs) != array.shape())
    throw UsageError("unpack: the mask is larger than the array");
  return map_blocks(inputs, real, options,
                    [packing](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                      (packing.parts.empty() ? unpack_blocks : unpack_parts)(chunk, packing, in,
                                                                             out);
                    });
}

}  // namespace

AnyArray unpack(const AnyArray& array, const Packing& packing) {
  if (packing.empty()) return array;
  Metadata metadata = array.metadata();
  packing.scaling || !packing.parts.empty() ? metadata.unpack()
                                            : metadata.compute(Meaning::converted);
  return unpacked_values(array, packing).with_metadata(metadata);
}

bool can_be_missing(long double value, DType stored, const Packing& packing) {
  return is_number(stored) && dispatch(stored, [&]<class T>(T) {
           return as_element<T>(value, packing.flips_sign).has_value();
         });
}

Packing with_invalid(Packing packing, DType stored, const std::vector<long double>& invalid) {
  for (Packing::Part& part : packing.parts)
    part.packing = std::make_shared<Packing>(with_invalid(*part.packing, stored, invalid));
  for (const long double value : invalid) {
    if (!std::isnan(value) && can_be_missing(value, stored, packing))
      packing.missing.push_back(value);
  }
  return packing;
}

}  // namespace headrace
