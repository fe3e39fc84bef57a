#include "scratch_folder.hpp"

#include <cstdlib>
#include <utility>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace headrace::detail {
namespace {

bool is_in_memory(const char* folder) {
  struct statfs system{};
  return statfs(folder, &system) == 0 &&
         (std::cmp_equal(system.f_type, TMPFS_MAGIC) || std::cmp_equal(system.f_type, RAMFS_MAGIC));
}

const char* folder_named_by(const char* variable, const char* otherwise) {
  const char* folder = std::getenv(variable);
  return folder != nullptr && folder[0] != '\0' ? folder : otherwise;
}

}  // namespace

std::optional<std::filesystem::path> default_scratch_folder() {
  // If this one is missing or closed, the user hears of it when a file is made there.
  const char* usual = folder_named_by("TMPDIR", "/tmp");
  if (!is_in_memory(usual)) return usual;
  for (const char* folder : {"/var/tmp", ".", folder_named_by("HOME", ".")}) {
    if (access(folder, W_OK | X_OK) == 0 && !is_in_memory(folder)) return folder;
  }
  return std::nullopt;
}

/// `O_TMPFILE` would save a call, but network file systems lack it.
Descriptor create_nameless(const std::filesystem::path& folder) {
  std::string name = folder / ".headrace-XXXXXX";
  const std::string action = "create a file in " + folder.string();
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw_system_error(action);
  unlink(name.c_str());
  return file;
}

}  // namespace headrace::detail
