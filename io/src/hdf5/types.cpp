#include "types.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "file_type.hpp"
#include "records.hpp"

namespace headrace::hdf5 {
namespace {

constexpr std::array signed_types{DType::int8, DType::int16, DType::int32, DType::int64};
constexpr std::array unsigned_types{DType::uint8, DType::uint16, DType::uint32, DType::uint64};
constexpr std::array float_types{DType::float16, DType::bfloat16, DType::float32, DType::float64};

Handle copy_of(hid_t type) { return {H5Tcopy(type), "make a type"}; }

Handle short_float(std::size_t fraction_bits) {
  const std::size_t exponent_bits = 15 - fraction_bits;
  Handle type = copy_of(H5T_IEEE_F32LE);
  check(H5Tset_fields(type, 15, fraction_bits, exponent_bits, 0, fraction_bits), "make a type");
  check(H5Tset_size(type, 2), "make a type");
  check(H5Tset_ebias(type, (std::size_t{1} << (exponent_bits - 1)) - 1), "make a type");
  return type;
}

Handle boolean() {
  Handle type(H5Tenum_create(H5T_STD_I8LE), "make a type");
  for (const std::int8_t value : {std::int8_t{0}, std::int8_t{1}}) {
    check(H5Tenum_insert(type, value == 0 ? "FALSE" : "TRUE", &value), "make a type");
  }
  return type;
}

/// This is the form that h5py writes, and every version of libhdf5 reads.
Handle complex_of(hid_t part, const std::string& real = "r", const std::string& imaginary = "i") {
  const std::size_t bytes = H5Tget_size(part);
  Handle type(H5Tcreate(H5T_COMPOUND, 2 * bytes), "make a type");
  check(H5Tinsert(type, real.c_str(), 0, part), "make a type");
  check(H5Tinsert(type, imaginary.c_str(), bytes, part), "make a type");
  return type;
}

bool is_boolean(hid_t enumeration) {
  std::int8_t no = -1;
  std::int8_t yes = -1;
  return H5Tget_size(enumeration) == 1 && H5Tget_nmembers(enumeration) == 2 &&
         H5Tenum_valueof(enumeration, "FALSE", &no) >= 0 &&
         H5Tenum_valueof(enumeration, "TRUE", &yes) >= 0 && no == 0 && yes == 1;
}

bool is_big_endian(hid_t type) { return H5Tget_order(type) == H5T_ORDER_BE; }

std::optional<Encoding> integer_encoding(hid_t type, bool is_signed) {
  const std::size_t bits = H5Tget_precision(type);
  if (bits == 0 || bits > 64) return std::nullopt;
  const std::size_t bytes = std::min<std::size_t>(std::bit_ceil(H5Tget_size(type)), 8);
  const DType dtype = (is_signed ? signed_types : unsigned_types).at(std::countr_zero(bytes));
  const bool plain = H5Tget_size(type) == bytes && bits == 8 * bytes;
  return Encoding{dtype, plain, plain && is_big_endian(type)};
}

/// All that defines a floating-point format but the order of its bytes.
std::array<std::size_t, 9> format_of(hid_t type) {
  std::array<std::size_t, 9> format{0,
                                    0,
                                    0,
                                    0,
                                    0,
                                    H5Tget_size(type),
                                    H5Tget_ebias(type),
                                    static_cast<std::size_t>(H5Tget_norm(type)),
                                    static_cast<std::size_t>(H5Tget_offset(type))};
  auto& [sign_at, exponent_at, exponent_bits, fraction_at, fraction_bits, size, bias, norm,
         offset] = format;
  check(H5Tget_fields(type, &sign_at, &exponent_at, &exponent_bits, &fraction_at, &fraction_bits),
        "read a type");
  return format;
}

Encoding float_encoding(hid_t type) {
  for (const DType dtype : float_types) {
    if (H5Tget_order(type) != H5T_ORDER_VAX && format_of(type) == format_of(type_for(dtype))) {
      return {dtype, true, is_big_endian(type)};
    }
  }
  return {DType::float64, false, false};
}

/// Returns the real and the imaginary member of a compound, by the names that h5py, MATLAB and
/// others give them, or none.
std::vector<TypeMember> complex_parts_of(hid_t stored) {
  if (H5Tget_class(stored) != H5T_COMPOUND || H5Tget_nmembers(stored) != 2) return {};
  std::vector<TypeMember> parts = members_of_type(stored);
  if (toolkit::lower_case(parts[0].name).starts_with('i')) std::swap(parts[0], parts[1]);
  constexpr std::array<std::string_view, 4> known{"r i", "re im", "real imag", "real imaginary"};
  const bool is_complex =
      std::ranges::count(known, toolkit::lower_case(parts[0].name + ' ' + parts[1].name)) > 0 &&
      H5Tequal(parts[0].type, parts[1].type) > 0;
  if (!is_complex) parts.clear();
  return parts;
}

/// @param is_dense says that the imaginary part follows the real one, with nothing else.
std::optional<Encoding> complex_encoding(hid_t part, bool is_dense) {
  const std::optional<Encoding> real = encoding_of(part);
  if (!real || H5Tget_class(part) == H5T_ENUM || H5Tget_class(part) == H5T_BITFIELD)
    return std::nullopt;
  const DType wide = real_for(real->dtype);
  const bool plain = is_dense && real->plain && real->dtype == wide;
  return Encoding{wide == DType::float32 ? DType::complex64 : DType::complex128, plain,
                  plain && real->big_endian};
}

}  // namespace

std::vector<TypeMember> members_of_type(hid_t compound) {
  std::vector<TypeMember> members;
  for (int i = 0, count = check(H5Tget_nmembers(compound), "read a type"); i < count; ++i) {
    const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(compound, i),
                                                               H5free_memory);
    members.push_back({name ? name.get() : "",
                       static_cast<std::int64_t>(H5Tget_member_offset(compound, i)),
                       Handle(H5Tget_member_type(compound, i), "read a type")});
    if (members.back().offset + H5Tget_size(members.back().type) > H5Tget_size(compound))
      throw IoError("it is corrupt: a member lies outside its compound type");
  }
  std::ranges::sort(members, {}, &TypeMember::offset);
  return members;
}

std::optional<Encoding> number_encoding_of(hid_t stored) {
#if H5_VERSION_GE(2, 0, 0)
  if (H5Tget_class(stored) == H5T_COMPLEX)
    return complex_encoding(Handle(H5Tget_super(stored), "read a type"), true);
#endif
  const std::vector<TypeMember> parts = complex_parts_of(stored);
  if (parts.empty()) return encoding_of(stored);
  return complex_encoding(
      parts[0].type, parts[0].offset == 0 && H5Tget_size(stored) == 2 * H5Tget_size(parts[0].type));
}

std::optional<Encoding> encoding_of(hid_t stored) {
  switch (H5Tget_class(stored)) {
    case H5T_INTEGER: return integer_encoding(stored, H5Tget_sign(stored) == H5T_SGN_2);
    case H5T_BITFIELD: return integer_encoding(stored, false);
    case H5T_FLOAT: return float_encoding(stored);
    case H5T_ENUM:
      if (is_boolean(stored)) return Encoding{DType::boolean, true, false};
      return encoding_of(Handle(H5Tget_super(stored), "read a type"));
    default: return std::nullopt;
  }
}

Handle transfer_type(hid_t stored, const Encoding& encoding) {
  if (encoding.plain) return copy_of(stored);
  if (is_struct(encoding.dtype)) return record_transfer_type(stored);
  // libhdf5 converts the members of compounds by their names.
  if (const std::vector<TypeMember> parts = complex_parts_of(stored); !parts.empty()) {
    return complex_of(encoding.dtype == DType::complex64 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE,
                      parts[0].name, parts[1].name);
  }
  if (H5Tget_class(stored) != H5T_BITFIELD) return type_for(encoding.dtype);
  const std::array bitfields{H5T_STD_B8LE, H5T_STD_B16LE, H5T_STD_B32LE, H5T_STD_B64LE};
  return copy_of(bitfields.at(std::countr_zero(static_cast<unsigned>(size_of(encoding.dtype)))));
}

std::string kind_of(hid_t stored) {
  switch (H5Tget_class(stored)) {
    case H5T_STRING: return "string";
    case H5T_COMPOUND: return "compound";
    case H5T_ARRAY: return "array";
    case H5T_VLEN: return "variable-length";
    case H5T_OPAQUE: return "opaque";
    case H5T_REFERENCE: return "reference";
    case H5T_INTEGER: return "wide integer";
    default: return "unknown";
  }
}

Handle type_for(DType dtype) {
  switch (io::type_in_file(dtype)) {
    case DType::complex64: return complex_of(H5T_IEEE_F32LE);
    case DType::complex128: return complex_of(H5T_IEEE_F64LE);
    case DType::boolean: return boolean();
    case DType::int8: return copy_of(H5T_STD_I8LE);
    case DType::uint8: return copy_of(H5T_STD_U8LE);
    case DType::int16: return copy_of(H5T_STD_I16LE);
    case DType::uint16: return copy_of(H5T_STD_U16LE);
    case DType::int32: return copy_of(H5T_STD_I32LE);
    case DType::uint32: return copy_of(H5T_STD_U32LE);
    case DType::int64: return copy_of(H5T_STD_I64LE);
    case DType::uint64: return copy_of(H5T_STD_U64LE);
    case DType::float16: return short_float(10);
    case DType::bfloat16: return short_float(7);
    case DType::float32: return copy_of(H5T_IEEE_F32LE);
    case DType::float64: break;
  }
  return copy_of(H5T_IEEE_F64LE);
}

Handle type_for(DType dtype, const std::vector<Column>& columns) {
  if (columns.empty()) return type_for(dtype);
  Handle row(H5Tcreate(H5T_COMPOUND, size_of(dtype)), "make a type");
  for (const Column& column : columns)
    check(H5Tinsert(row, column.name.c_str(), column.offset, type_for(column.dtype)),
          "make a type");
  return row;
}

}  // namespace headrace::hdf5
