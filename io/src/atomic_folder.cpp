#include "atomic_folder.hpp"

#include <cerrno>
#include <cstdio>
#include <random>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <headrace/error.hpp>

#include "atomic_file.hpp"
#include "permissions.hpp"

namespace headrace::io {
namespace {

namespace fs = std::filesystem;

/// NFS and Lustre may show a folder's lock to one machine only, so each has a prefix of its own.
std::string staging_prefix(const fs::path& destination) {
  utsname machine{};
  uname(&machine);
  return fmt::format(".{:.150}.headrace-{}+", destination.filename().string(), machine.nodename);
}

/// A folder that is in use is locked. Where folders cannot be locked, none is removed.
void remove_abandoned(const fs::path& destination) {
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(destination.parent_path(), ignored)) {
    const std::string name = entry.filename();
    if (!name.starts_with(staging_prefix(destination)) || !name.ends_with(".partial")) continue;
    const detail::Descriptor folder(
        open(entry.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (folder && flock(folder.number(), LOCK_EX | LOCK_NB) == 0) fs::remove_all(entry, ignored);
  }
}

void require_renamed(int status) {
  if (status != 0) detail::throw_system_error("give the output its name");
}

}  // namespace

AtomicFolder::AtomicFolder(const fs::path& destination, const Delivery& delivery)
    : destination_(destination), is_owner_(delivery.cluster.rank() == 0) {
  const Cluster& cluster = delivery.cluster;
  try {
    if (is_owner_) create_beside(destination, delivery.stop);
  } catch (const IoError& error) {
    if (!delivery.irreplaceable || is_open_ended(delivery.shape)) throw;
    obstacle_ = error.what();
    create_beside(fs::temp_directory_path() / destination.filename(), delivery.stop);
  }
  try {
    const std::string name = cluster.gather(path_.filename())[0];
    if (is_owner_) return;
    path_ = destination.parent_path() / name;
    if (!fs::exists(path_))
      throw IoError(path_.string() + " is out of sight; all ranks must share the folder");
    folder_ = detail::Descriptor(path_, O_RDONLY);
  } catch (...) {
    if (is_owner_) rmdir(path_.c_str());
    throw;
  }
}

void AtomicFolder::create_beside(const fs::path& destination, const std::stop_token& stop) {
  const detail::Descriptor turn = lock_folder_of(destination, stop);
  with_io_errors([&] { remove_abandoned(destination); });
  path_ = destination.parent_path() /
          fmt::format("{}{:08x}.partial", staging_prefix(destination), std::random_device{}());
  if (mkdir(path_.c_str(), S_IRWXU) != 0) detail::throw_system_error("create a folder beside it");
  try {
    folder_ = detail::Descriptor(path_, O_RDONLY);
  } catch (...) {
    rmdir(path_.c_str());
    throw;
  }
  flock(folder_.number(), LOCK_EX | LOCK_NB);
}

AtomicFolder::~AtomicFolder() {
  if (std::error_code ignored; is_owner_) fs::remove_all(path_, ignored);
}

void AtomicFolder::require_intact() const {
  // Writing a file makes its folders anew, so the files after a removal would hide that.
  struct stat named{};
  if (stat(path_.c_str(), &named) != 0 || named.st_ino != folder_.status().st_ino)
    throw IoError(path_.string() + " was removed while the output was put together in it");
}

void AtomicFolder::sync() const {
  // One call for the file system costs far less than one for each of thousands of files.
  if (syncfs(folder_.number()) != 0) detail::throw_system_error("write the files to disk");
}

void AtomicFolder::install(const fs::path& staged, const fs::path& name) const {
  if (obstacle_) throw IoError(*obstacle_);
  require_intact();
  if (std::error_code absent; !fs::exists(fs::symlink_status(name, absent)))
    return require_renamed(rename(staged.c_str(), name.c_str()));

  copy_permissions(name, detail::Descriptor(staged, O_RDONLY));
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, name.c_str(), RENAME_EXCHANGE) == 0) return;
  require_renamed(errno == EINVAL || errno == ENOSYS ? 0 : -1);

  // Between the two steps the old one has a name that no job removes, in case of a kill.
  const fs::path aside = fs::path(name) += fmt::format(".replaced-{:08x}", std::random_device{}());
  require_renamed(rename(name.c_str(), aside.c_str()));
  const int status = rename(staged.c_str(), name.c_str());
  const int cause = errno;
  rename(aside.c_str(), (status == 0 ? staged : name).c_str());
  errno = cause;
  require_renamed(status);
}

fs::path AtomicFolder::salvage(const fs::path& staged) const {
  require_intact();
  // Whatever has reached the disk is worth its name, even if the rest has not.
  syncfs(folder_.number());
  fs::path name = path_.parent_path() / salvage_name(destination_);
  // The destination's folder may have been all that kept others out.
  if (obstacle_) chmod(staged.c_str(), S_IRWXU);
  require_renamed(rename(staged.c_str(), name.c_str()));
  return name;
}

detail::Descriptor open_to_write(const fs::path& file) {
  constexpr int flags = O_RDWR | O_CREAT;
  if (detail::Descriptor opened(open(file.c_str(), flags | O_CLOEXEC, 0666)); opened) return opened;
  with_io_errors([&] { fs::create_directories(file.parent_path()); });
  return {file, flags};
}

void require_written(const detail::Descriptor& file) {
  if (close(dup(file.number())) != 0) detail::throw_system_error("write the file");
}

void with_io_errors(const std::function<void()>& body) try {
  body();
} catch (const fs::filesystem_error& error) {
  throw IoError(
      fmt::format("could not use {}: {}", error.path1().string(), error.code().message()));
}

}  // namespace headrace::io
