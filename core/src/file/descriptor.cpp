#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/error.hpp>
#include <headrace/units.hpp>

namespace headrace::detail {

void throw_system_error(std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  throw IoError(fmt::format("could not {}: {}", action, reason));
}

void Unmap::operator()(std::byte* data) const { munmap(data, bytes); }

Descriptor::Descriptor(const std::filesystem::path& path, int flags) : DescriptorView(-1) {
  const std::string action = ((flags & O_CREAT) != 0 ? "create " : "open ") + path.string();
  number_ = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number_ < 0) throw_system_error(action);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

struct stat DescriptorView::status() const {
  struct stat status{};
  if (fstat(number_, &status) != 0) throw_system_error("examine the file");
  return status;
}

void DescriptorView::read(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(number_, bytes.data(), bytes.size(), offset));
    if (count < 0) throw_system_error("read the file");
    if (count == 0)
      throw IoError(fmt::format("the file ends before byte {}; it is truncated", offset));
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void DescriptorView::write(std::int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pwrite(number_, bytes.data(), bytes.size(), offset));
    if (count < 0) throw_system_error("write the file");
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void DescriptorView::sync(const std::stop_token& stop) const {
  constexpr std::string_view action = "write the file to disk";
  // Nothing interrupts fsync, so the data goes first, in parts. One starts while the last ends.
  constexpr std::int64_t part = 16 * MiB;
  constexpr unsigned and_wait =
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  const std::int64_t size = stop.stop_possible() ? status().st_size : 0;
  for (std::int64_t offset = 0; offset + part < size; offset += part) {
    throw_if_stopped(stop);
    if (sync_file_range(number_, offset + part, part, SYNC_FILE_RANGE_WRITE) != 0 ||
        sync_file_range(number_, offset, part, and_wait) != 0) {
      throw_system_error(action);
    }
  }
  if (fsync(number_) != 0) throw_system_error(action);
}

Mapping DescriptorView::map(std::int64_t bytes, int protection) const {
  void* data = mmap(nullptr, bytes, protection, MAP_SHARED, number_, 0);
  if (data == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(data), Unmap{static_cast<std::size_t>(bytes)}};
}

void sync_folder(const std::filesystem::path& folder) { Descriptor(folder, O_RDONLY).sync(); }

Descriptor open_regular_file(const std::filesystem::path& path) {
  Descriptor file(path, O_RDONLY | O_NONBLOCK);
  if (S_ISREG(file.status().st_mode)) return file;
  throw IoError(fmt::format("could not open {}: it is not a regular file", path.string()));
}

}  // namespace headrace::detail
