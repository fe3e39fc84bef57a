#pragma once

#include <filesystem>
#include <optional>

#include <headrace/detail/file/descriptor.hpp>

namespace headrace::detail {

/// `$TMPDIR`, or else `/tmp`, unless its files are in memory, where they would escape the host
/// budget. Then it is the first writable one on a disk of `/var/tmp`, the current folder and
/// `$HOME`.
std::optional<std::filesystem::path> default_scratch_folder();

/// Creates a file that has no name, and so cannot outlive the process.
/// @throws IoError
Descriptor create_nameless(const std::filesystem::path& folder);

}  // namespace headrace::detail
