#pragma once

#include <optional>
#include <string>
#include <vector>

#include <headrace/metadata.hpp>

#include "library.hpp"

namespace headrace::hdf5 {

/// How a stored type becomes one of Headrace's.
struct Encoding {
  DType dtype;
  /// Whether its bytes are the dtype's, in some order. If not, libhdf5 converts them.
  bool plain;
  bool big_endian;
};

/// Returns nothing unless the type is of real numbers.
std::optional<Encoding> encoding_of(hid_t stored);

/// The same for real or complex numbers.
std::optional<Encoding> number_encoding_of(hid_t stored);

struct TypeMember {
  std::string name;
  std::int64_t offset;
  Handle type;
};

/// Lists the members of a compound type, in the order of their offsets.
std::vector<TypeMember> members_of_type(hid_t compound);

/// The type in which to ask libhdf5 for elements, which are then ready for `make_native`.
Handle transfer_type(hid_t stored, const Encoding& encoding);

/// A word for a type that is not numeric.
std::string kind_of(hid_t stored);

/// The type that h5py writes for a dtype.
Handle type_for(DType dtype);

/// The same, or for the rows of a table a compound type.
Handle type_for(DType dtype, const std::vector<Column>& columns);

}  // namespace headrace::hdf5
