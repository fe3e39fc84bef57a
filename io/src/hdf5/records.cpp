#include "records.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::hdf5 {
namespace {

constexpr const char* reading_type = "read a type";

std::int64_t bytes_of(hid_t type) { return static_cast<std::int64_t>(H5Tget_size(type)); }

Handle element_of(hid_t array) { return {H5Tget_super(array), reading_type}; }

std::vector<hsize_t> extents_of(hid_t array) {
  std::vector<hsize_t> extents(check(H5Tget_array_ndims(array), reading_type));
  check(H5Tget_array_dims2(array, extents.data()), reading_type);
  return extents;
}

/// Text of a fixed length and opaque data are bytes to a struct.
bool is_fixed_bytes(hid_t type) {
  return H5Tget_class(type) == H5T_OPAQUE ||
         (H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) <= 0);
}

bool is_plain_record(hid_t type);

/// Whether a type has the same bytes in the file as in memory, and those can be decoded.
bool is_plain(hid_t type) {
  if (const auto encoding = number_encoding_of(type)) return encoding->plain;
  return is_plain_record(type);
}

/// The same, but a pair that could be a complex number counts as two members.
bool is_plain_record(hid_t type) {
  if (H5Tget_class(type) == H5T_ARRAY) return is_plain(element_of(type));
  if (H5Tget_class(type) != H5T_COMPOUND) return is_fixed_bytes(type);
  return std::ranges::all_of(members_of_type(type),
                             [](const TypeMember& member) { return is_plain(member.type); });
}

bool has_fixed_length(hid_t type) {
  if (H5Tget_class(type) == H5T_ARRAY) return has_fixed_length(element_of(type));
  if (H5Tget_class(type) != H5T_COMPOUND) return number_encoding_of(type) || is_fixed_bytes(type);
  return std::ranges::all_of(members_of_type(type), [](const TypeMember& member) {
    return has_fixed_length(member.type);
  });
}

/// Returns no valid handle if nothing of the type can be read.
Handle readable_part(hid_t type) {
  const std::optional<Encoding> encoding = number_encoding_of(type);
  return encoding ? transfer_type(type, *encoding) : record_transfer_type(type);
}

/// Returns the member at a path, with its offset in the outermost record.
std::optional<TypeMember> find_member(hid_t type, const std::string& path) {
  if (path.empty()) return TypeMember{path, 0, Handle(H5Tcopy(type), reading_type)};
  if (H5Tget_class(type) != H5T_COMPOUND) return std::nullopt;
  for (TypeMember& member : members_of_type(type)) {
    if (member.name == path) return std::move(member);
    if (!path.starts_with(member.name + '/')) continue;
    if (auto inner = find_member(member.type, path.substr(member.name.size() + 1))) {
      inner->offset += member.offset;
      return inner;
    }
  }
  return std::nullopt;
}

/// The fields of a value, with the size and the alignment that a compiler gives it.
struct Laid {
  /// Adds a member of a struct, which lies at `from` in the record.
  void add(const Laid& member, std::int64_t from) {
    bytes = round_up(bytes, member.alignment);
    for (io::RecordSelection::Field field : member.fields) {
      field.from += from;
      field.to += bytes;
      fields.push_back(field);
    }
    bytes += member.bytes;
    alignment = std::max(alignment, member.alignment);
    if (bytes <= max_element_bytes) return;
    throw IoError(
        fmt::format("a struct takes at most {} bytes; choose members", max_element_bytes));
  }

  std::vector<io::RecordSelection::Field> fields;
  std::int64_t bytes = 0;
  std::int64_t alignment = 1;
};

Laid laid_out(hid_t type) {
  if (const auto encoding = number_encoding_of(type)) {
    const std::int64_t bytes = size_of(encoding->dtype);
    return {{{0, 0, encoding->dtype, 1, encoding->big_endian}},
            bytes,
            is_complex(encoding->dtype) ? bytes / 2 : bytes};
  }
  if (is_fixed_bytes(type)) return {{{0, 0, DType::uint8, bytes_of(type), false}}, bytes_of(type)};
  Laid laid;
  if (H5Tget_class(type) == H5T_ARRAY) {
    const Handle element = element_of(type);
    const Laid one = laid_out(element);
    for (std::int64_t at = 0; at < bytes_of(type); at += bytes_of(element)) laid.add(one, at);
  } else {
    for (const TypeMember& member : members_of_type(type))
      laid.add(laid_out(member.type), member.offset);
  }
  laid.bytes = round_up(laid.bytes, laid.alignment);
  return laid;
}

/// Returns nothing unless the member is a number, or an array of those.
std::optional<io::RecordSelection> as_numbers(const TypeMember& member, std::int64_t record_bytes) {
  Shape extents;
  Handle type(H5Tcopy(member.type), reading_type);
  for (; H5Tget_class(type) == H5T_ARRAY; type = element_of(type)) {
    for (const hsize_t extent : extents_of(type))
      extents.push_back(static_cast<std::int64_t>(extent));
  }
  const std::optional<Encoding> encoding = number_encoding_of(type);
  if (!encoding) return std::nullopt;
  return {{record_bytes,
           encoding->dtype,
           extents,
           {{member.offset, 0, encoding->dtype, extents.product(), encoding->big_endian}}}};
}

void require_member(hid_t stored, const std::string& path) {
  const std::optional<TypeMember> member = find_member(stored, path);
  if (member && has_fixed_length(member->type) && !is_fixed_bytes(member->type)) return;
  const std::vector<std::string> names = numeric_members_of(stored);
  std::string problem = "there is no such member" + toolkit::suggestion_for(path, names);
  if (member) {
    problem =
        H5Tget_class(member->type) == H5T_COMPOUND
            ? "it is a compound with members whose lengths vary"
            : fmt::format("its type is {}, and only numbers can be read", kind_of(member->type));
  }
  throw IoError(fmt::format("{}; the numeric members are {}", problem, fmt::join(names, ", ")));
}

}  // namespace

std::optional<Encoding> record_encoding_of(hid_t stored) {
  const H5T_class_t kind = H5Tget_class(stored);
  if ((kind != H5T_COMPOUND && kind != H5T_ARRAY) || numeric_members_of(stored).empty())
    return std::nullopt;
  // The readers take the size from the type, since a record may be larger than any element.
  return Encoding{record_dtype(1), is_plain_record(stored), false};
}

Handle record_transfer_type(hid_t type) {
  if (is_fixed_bytes(type)) return {H5Tcopy(type), reading_type};
  if (H5Tget_class(type) == H5T_ARRAY) {
    const Handle element = readable_part(element_of(type));
    if (!element.valid()) return {};
    const std::vector<hsize_t> extents = extents_of(type);
    return {H5Tarray_create2(element, extents.size(), extents.data()), reading_type};
  }
  if (H5Tget_class(type) != H5T_COMPOUND) return {};

  std::vector<TypeMember> kept;
  std::int64_t bytes = 0;
  for (const TypeMember& member : members_of_type(type)) {
    if (Handle part = readable_part(member.type); part.valid())
      kept.push_back({member.name, std::exchange(bytes, bytes + bytes_of(part)), std::move(part)});
  }
  if (kept.empty()) return {};
  Handle compound(H5Tcreate(H5T_COMPOUND, bytes), reading_type);
  for (const auto& [name, offset, part] : kept)
    check(H5Tinsert(compound, name.c_str(), offset, part), reading_type);
  return compound;
}

std::vector<std::string> numeric_members_of(hid_t stored) {
  if (number_encoding_of(stored)) return {""};
  if (H5Tget_class(stored) == H5T_ARRAY)
    return numeric_members_of(element_of(stored)) == std::vector<std::string>{""}
               ? std::vector<std::string>{""}
               : std::vector<std::string>{};
  std::vector<std::string> paths;
  if (H5Tget_class(stored) != H5T_COMPOUND) return paths;
  for (const TypeMember& member : members_of_type(stored)) {
    for (const std::string& inner : numeric_members_of(member.type))
      paths.push_back(inner.empty() ? member.name : member.name + '/' + inner);
  }
  return paths;
}

io::RecordSelection select_members(hid_t stored, const std::vector<std::string>& paths) {
  const Handle type = is_plain_record(stored) ? Handle(H5Tcopy(stored), reading_type)
                                              : record_transfer_type(stored);
  Laid laid;
  for (const std::string& path : paths) {
    require_member(stored, path);
    const std::optional<TypeMember> member = find_member(type, path);
    if (!member) throw IoError("it has no members");
    if (const auto numbers = as_numbers(*member, bytes_of(type)); numbers && paths.size() == 1)
      return *numbers;
    laid.add(laid_out(member->type), member->offset);
  }
  return {bytes_of(type), record_dtype(round_up(laid.bytes, laid.alignment)), {}, laid.fields};
}

}  // namespace headrace::hdf5
