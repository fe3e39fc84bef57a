#include "replacement.hpp"

#include <cerrno>
#include <random>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <headrace/detail/text.hpp>
#include <headrace/error.hpp>
#include <headrace/units.hpp>

namespace headrace::io {
namespace {

namespace fs = std::filesystem;
using detail::Descriptor;
using detail::throw_system_error;

constexpr const char* kept_name = "elements";

fs::path temporary_name(const fs::path& destination) {
  return destination.parent_path() /
         fmt::format(".headrace-{:08x}.partial", std::random_device{}());
}

/// As far as this user may.
void copy_permissions(const fs::path& original, const Descriptor& file) {
  struct stat old{};
  if (stat(original.c_str(), &old) != 0) return;
  // Only root may give a file away, but anyone may keep a group that they are in.
  std::ignore = fchown(file.number(), geteuid() == 0 ? old.st_uid : -1, old.st_gid);
  fchmod(file.number(), old.st_mode & ACCESSPERMS);

  // Access control lists are extended attributes. The folder may have passed on one of its own.
  fremovexattr(file.number(), "system.posix_acl_access");
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  names.resize(std::max<ssize_t>(listxattr(original.c_str(), names.data(), names.size()), 0));
  for (std::size_t at = 0; at < names.size(); at = names.find('\0', at) + 1) {
    const ssize_t bytes = getxattr(original.c_str(), &names[at], value.data(), value.size());
    if (bytes >= 0) fsetxattr(file.number(), &names[at], value.data(), bytes, 0);
  }
}

}  // namespace

Replacement::Replacement(fs::path destination, std::stop_token stop)
    : destination_(std::move(destination)),
      stop_(std::move(stop)),
      original_(Stamp(destination_).signature()),
      file_(open(destination_.parent_path().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666)) {
  // Network file systems have no files without names.
  if (!file_) {
    name_ = temporary_name(destination_);
    file_ = Descriptor(name_, O_RDWR | O_CREAT | O_EXCL);
    temporary_ = true;
  }
  copy_permissions(destination_, file_);
}

Replacement::Replacement(fs::path destination, const Delivery& delivery)
    : destination_(std::move(destination)),
      stop_(delivery.stop),
      name_(delivery.folder / kept_name),
      file_(name_, O_RDWR) {
  const std::string checkpoint = delivery.checkpoint.value_or("");
  const std::vector<std::string_view> fields = detail::split(checkpoint, ' ');
  elements_offset_ = detail::to_integer(fields.front()).value_or(-1);
  original_ = fields.back();
  if (elements_offset_ < 0 ||
      elements_offset_ > file_.status().st_size - size_of(delivery.shape, delivery.dtype)) {
    throw JournalError(name_.string() + " is damaged");
  }
}

Replacement::~Replacement() {
  if (temporary_) unlink(name_.c_str());
}

fs::path Replacement::path() const { return fmt::format("/proc/self/fd/{}", file_.number()); }

void Replacement::copy_destination() const {
  const Descriptor original(destination_, O_RDONLY);
  while (const ssize_t count = TEMP_FAILURE_RETRY(
             copy_file_range(original.number(), nullptr, file_.number(), nullptr, 16 * MiB, 0))) {
    if (count < 0) throw_system_error("copy the file's other objects");
    throw_if_stopped(stop_);
  }
}

void Replacement::reserve(std::int64_t bytes) const {
  const std::string action = "reserve " + format_bytes(bytes) + " on the disk";
  const off_t end = file_.status().st_size;
  if (TEMP_FAILURE_RETRY(fallocate(file_.number(), FALLOC_FL_KEEP_SIZE, end, bytes)) != 0 &&
      errno != EOPNOTSUPP) {
    throw_system_error(action);
  }
}

void Replacement::hold_elements(const Delivery& delivery, std::int64_t offset) {
  elements_offset_ = offset;
  if (!delivery.folder.empty()) move_to(delivery.folder / kept_name);
}

std::string Replacement::checkpoint(const std::stop_token& stop) const {
  file_.sync(stop);
  return fmt::format("{} {}", elements_offset_, original_);
}

void Replacement::settle(bool sync) const {
  // They may have been narrowed while the job ran.
  copy_permissions(destination_, file_);
  if (std::error_code absent; sync || (!fs::is_empty(destination_, absent) && !absent))
    file_.sync(stop_);
  // A network file system may report a failed write only on closing.
  if (close(dup(file_.number())) != 0) throw_system_error("write the file");
}

void Replacement::install(bool sync) {
  settle(sync);
  move_to(destination_);
  if (sync) detail::sync_folder(destination_.parent_path());
}

void Replacement::move_to(const fs::path& name) {
  const auto require = [&](bool done) {
    if (done) return;
    if (errno != EXDEV) throw_system_error("give the file its name");
    throw UsageError("the folder for resuming must be on the same file system");
  };
  const auto link_as = [&](const fs::path& link) {
    return linkat(AT_FDCWD, path().c_str(), AT_FDCWD, link.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  // A link replaces nothing, so a name that is taken needs a rename from another.
  if (name_.empty() && !link_as(name)) {
    require(errno == EEXIST);
    const fs::path link = temporary_name(destination_);
    require(link_as(link));
    name_ = link;
    temporary_ = true;
  }
  if (!name_.empty()) require(rename(name_.c_str(), name.c_str()) == 0);
  name_ = name;
  temporary_ = false;
}

fs::path writable_place(const fs::path& file) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(file), error);
  if (error) throw IoError("could not find its folder: " + error.message());
  if (access(path.parent_path().c_str(), W_OK) != 0) throw_system_error("write to its folder");
  return path;
}

Descriptor lock_folder_of(const fs::path& destination, const std::stop_token& stop) {
  // Where folders cannot be locked, as on some network file systems, jobs go ahead without.
  Descriptor folder(open(destination.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  while (flock(folder.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw_if_stopped(stop);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return folder;
}

}  // namespace headrace::io
