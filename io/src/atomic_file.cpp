#include "atomic_file.hpp"

#include <cerrno>
#include <random>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>
#include <headrace/units.hpp>

#include "disk_space.hpp"
#include "permissions.hpp"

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

}  // namespace

AtomicFile::AtomicFile(fs::path destination, std::stop_token stop, const fs::path& model)
    : destination_(std::move(destination)),
      model_(model.empty() ? destination_ : model),
      stop_(std::move(stop)),
      original_(Stamp(destination_).signature()),
      file_(open(destination_.parent_path().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666)) {
  // Network file systems have no files without names.
  if (!file_) {
    name_ = temporary_name(destination_);
    // Whoever opened it before it has the model's permissions could read on afterwards.
    const mode_t mode = access(model_.c_str(), F_OK) == 0 ? 0600 : 0666;
    file_ = Descriptor(open(name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_) throw_system_error("create a file in its folder");
    temporary_ = true;
  }
  copy_permissions(model_, file_);
}

AtomicFile::AtomicFile(fs::path destination, const Delivery& delivery, const fs::path& model)
    : destination_(std::move(destination)),
      model_(model.empty() ? destination_ : model),
      stop_(delivery.stop),
      name_(delivery.folder / kept_name),
      file_(name_, O_RDWR) {
  const std::string checkpoint = delivery.checkpoint.value_or("");
  const std::vector<std::string_view> fields = toolkit::split(checkpoint, ' ');
  elements_offset_ = toolkit::to_integer(fields.front()).value_or(-1);
  original_ = fields.back();
  if (elements_offset_ < 0 ||
      elements_offset_ > file_.status().st_size - size_of(delivery.shape, delivery.dtype)) {
    throw JournalError(name_.string() + " is damaged");
  }
}

std::unique_ptr<AtomicFile> AtomicFile::for_results(const fs::path& destination,
                                                    const Delivery& delivery,
                                                    const fs::path& model) {
  if (!delivery.irreplaceable || is_open_ended(delivery.shape))
    return std::make_unique<AtomicFile>(destination, delivery.stop, model);
  try {
    auto atomic_file = std::make_unique<AtomicFile>(destination, delivery.stop, model);
    constexpr std::int64_t for_metadata = 16 * KiB;
    reserve_up_to(atomic_file->file_, size_of(delivery.shape, delivery.dtype) + for_metadata);
    resize(atomic_file->file_, 0);
    return atomic_file;
  } catch (const IoError& error) {
    auto elsewhere = in_temporary_folder(salvage_name(destination), delivery.stop);
    elsewhere->obstacle_ = error.what();
    elsewhere->mark_stale();
    return elsewhere;
  }
}

std::unique_ptr<AtomicFile> AtomicFile::in_temporary_folder(const fs::path& name,
                                                            const std::stop_token& stop) {
  auto atomic_file = std::make_unique<AtomicFile>(fs::temp_directory_path() / name, stop);
  // The destination's folder may have been all that kept others out.
  fchmod(atomic_file->file_.number(), S_IRUSR | S_IWUSR);
  return atomic_file;
}

AtomicFile::~AtomicFile() {
  if (temporary_) unlink(name_.c_str());
}

fs::path AtomicFile::path() const { return fmt::format("/proc/self/fd/{}", file_.number()); }

void AtomicFile::copy_destination() const {
  copy_with_holes(Descriptor(destination_, O_RDONLY), file_, stop_);
}

void AtomicFile::hold_elements(const Delivery& delivery, std::int64_t offset) {
  elements_offset_ = offset;
  if (!delivery.folder.empty()) move_to(delivery.folder / kept_name);
}

std::string AtomicFile::checkpoint(const std::stop_token& stop) const {
  file_.sync(stop);
  return fmt::format("{} {}", elements_offset_, original_);
}

void AtomicFile::settle(bool sync) const {
  // They may have been narrowed while the job ran.
  copy_permissions(model_, file_);
  if (std::error_code absent; sync || (!fs::is_empty(destination_, absent) && !absent))
    file_.sync(stop_);
  // A network file system may report a failed write only on closing.
  if (close(dup(file_.number())) != 0) throw_system_error("write the file");
}

void AtomicFile::install(bool sync) {
  if (obstacle_) throw IoError(*obstacle_);
  settle(sync);
  move_to(destination_);
  if (sync) detail::sync_folder(destination_.parent_path());
}

fs::path AtomicFile::salvage() {
  // Whatever has reached the disk is worth its name, even if the rest has not.
  fsync(file_.number());
  const fs::path name = obstacle_ ? destination_.filename() : salvage_name(destination_);
  try {
    move_to(destination_.parent_path() / name);
    return name_;
  } catch (const IoError&) {
    if (obstacle_) throw;
  }
  // The folder may be gone, or its disk too full for another name.
  const std::unique_ptr<AtomicFile> copy = in_temporary_folder(name, {});
  std::vector<std::byte> buffer(MiB);
  for (std::int64_t done = 0, size = file_.status().st_size; done < size; done += MiB) {
    const std::span part = std::span(buffer).first(std::min(size - done, MiB));
    file_.read(done, part);
    copy->file_.write(done, part);
  }
  copy->install(true);
  return copy->name_;
}

void AtomicFile::move_to(const fs::path& name) {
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

fs::path salvage_name(const fs::path& destination) {
  return fmt::format("{:.200}.partial-{:08x}{}", destination.stem().string(),
                     std::random_device{}(), destination.extension().string());
}

std::string salvage_note(const fs::path& file, std::optional<std::int64_t> frames) {
  return fmt::format(
      "{} holds {}", file.string(),
      frames ? "the first " + toolkit::counted(*frames, "frame") + " of the result" : "the result");
}

fs::path writable_place(const fs::path& file) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(file), error);
  // That resolves no link whose target is yet to be made.
  constexpr int max_links = 40;
  std::error_code absent;
  for (int links = 0; !error && fs::is_symlink(path, absent); ++links) {
    path = fs::weakly_canonical(path.parent_path() / fs::read_symlink(path), error);
    if (links == max_links) error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  }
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
