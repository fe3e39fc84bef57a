#pragma once

// The members of compound types. The Lock is held for all calls.

#include <optional>
#include <string>
#include <vector>

#include "chunked/record_reader.hpp"
#include "types.hpp"

namespace headrace::hdf5 {

/// Returns how the records of a compound type, or the arrays of an array type, are read whole.
std::optional<Encoding> record_encoding_of(hid_t stored);

/// Returns the type in which libhdf5 is to give records that are not plain. It lacks the members
/// whose lengths vary.
Handle record_transfer_type(hid_t type);

/// Returns the paths of a type's numeric members, such as `mass` and `position/x`.
std::vector<std::string> numeric_members_of(hid_t stored);

/// Selects members by their paths. One numeric member is read as itself. Several, or a compound,
/// make a struct that is laid out as a C++ compiler would. The empty path is the whole record.
/// @throws IoError, which lists the members, if there is no such member or it cannot be read.
io::RecordSelection select_members(hid_t stored, const std::vector<std::string>& paths);

}  // namespace headrace::hdf5
