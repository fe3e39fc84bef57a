#include "file_driver.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <new>

#include "disk_space.hpp"

namespace headrace::hdf5 {

struct FileDriver::Driver : H5FD_t {
  static Driver& of(H5FD_t* file) { return *static_cast<Driver*>(file); }
  static const Driver& of(const H5FD_t* file) { return *static_cast<const Driver*>(file); }

  /// No exception may pass through libhdf5.
  template <class Body>
  bool attempt(const Body& body) noexcept {
    try {
      body();
      return true;
    } catch (const std::exception& error) {
      if (!driver.failure_) driver.failure_ = error.what();
      return false;
    }
  }

  /// An external link comes here with no file driver, and so leads nowhere.
  static H5FD_t* open(const char* /*name*/, unsigned /*flags*/, hid_t access, haddr_t /*most*/) {
    const auto* driver = static_cast<FileDriver* const*>(H5Pget_driver_info(access));
    if (!driver) return nullptr;
    std::unique_ptr<Driver> file(new (std::nothrow) Driver{{}, **driver});
    const auto measure = [&] { file->size = file->driver.file_.status().st_size; };
    if (!file || !file->attempt(measure)) return nullptr;
    return (*driver)->open_ = file.release();
  }

  herr_t read(haddr_t offset, std::span<std::byte> bytes) {
    const std::size_t stored = std::min<haddr_t>(bytes.size(), size - std::min(offset, size));
    std::ranges::fill(bytes.subspan(stored), std::byte{0});
    if (!attempt([&] { driver.file_.read(offset, bytes.first(stored)); })) return -1;
    for (const Write& write : driver.deferred_) {
      const haddr_t begin = std::max<haddr_t>(offset, write.offset);
      const haddr_t end = std::min(offset + bytes.size(), write.offset + write.bytes.size());
      if (begin < end)
        std::copy_n(&write.bytes[begin - write.offset], end - begin, &bytes[begin - offset]);
    }
    return 0;
  }

  herr_t write(haddr_t offset, std::span<const std::byte> bytes) {
    if (bytes.data() == driver.diverted_.data() && bytes.size() == driver.diverted_.size()) {
      driver.diverted_to_ = static_cast<std::int64_t>(offset);
      return 0;
    }
    const auto defer = [&] {
      driver.deferred_.push_back({static_cast<std::int64_t>(offset), {bytes.begin(), bytes.end()}});
    };
    if (!driver.failure_ && attempt([&] { driver.file_.write(offset, bytes); })) {
      size = std::max<haddr_t>(size, offset + bytes.size());
    } else if (driver.defers_ && !attempt(defer)) {
      driver.defers_ = false;
    }
    return 0;
  }

  herr_t truncate() {
    driver.final_size_ = static_cast<std::int64_t>(allocated);
    if (!driver.failure_ && attempt([&] { io::resize(driver.file_, driver.final_size_); }))
      size = allocated;
    return 0;
  }

  static H5FD_class_t description() {
    H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
    driver.version = H5FD_CLASS_VERSION;
    driver.value = 499;  // Among those that are left for private use.
#endif
    driver.name = "headrace";
    driver.maxaddr = std::numeric_limits<off_t>::max();
    // The high-level library leaks identifiers, which would otherwise keep the file from closing.
    driver.fc_degree = H5F_CLOSE_STRONG;
    driver.fapl_size = sizeof(FileDriver*);
    driver.open = open;
    driver.close = [](H5FD_t* file) {
      of(file).driver.open_ = nullptr;
      delete &of(file);
      return 0;
    };
    driver.query = [](const H5FD_t* /*file*/, unsigned long* features) {
      *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA |
                  H5FD_FEAT_DATA_SIEVE | H5FD_FEAT_AGGREGATE_SMALLDATA;
      return 0;
    };
    driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) { return of(file).size; };
    driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return of(file).allocated; };
    driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
      of(file).allocated = end;
      return 0;
    };
    driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, size_t bytes, void* to) {
      return of(file).read(offset, {static_cast<std::byte*>(to), bytes});
    };
    driver.write = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, size_t bytes,
                      const void* from) {
      return of(file).write(offset, {static_cast<const std::byte*>(from), bytes});
    };
    driver.truncate = [](H5FD_t* file, hid_t, hbool_t) { return of(file).truncate(); };
    const H5FD_mem_t free_lists[] = H5FD_FLMAP_DICHOTOMY;
    std::ranges::copy(free_lists, driver.fl_map);
    return driver;
  }

  FileDriver& driver;
  haddr_t size = 0;
  haddr_t allocated = 0;
};

FileDriver::FileDriver(detail::DescriptorView file) : file_(file) {
  const H5FD_class_t description = Driver::description();
  driver_ = Handle(H5FDregister(&description), "prepare the file");
}

void FileDriver::reserve(std::int64_t bytes) {
  io::reserve_up_to(file_, static_cast<std::int64_t>(open_->allocated) + bytes);
}

std::optional<std::int64_t> FileDriver::divert(std::span<const std::byte> bytes,
                                               const std::function<void()>& call) {
  diverted_ = bytes;
  diverted_to_.reset();
  const std::unique_ptr<FileDriver, void (*)(FileDriver*)> ends(
      this, [](FileDriver* self) { self->diverted_ = {}; });
  call();
  return diverted_to_;
}

void FileDriver::retry() {
  if (!failure_) return;
  if (!defers_) throw IoError(*failure_);
  // This comes first, since it frees what was reserved.
  io::resize(file_, final_size_);
  for (const auto& [offset, bytes] : deferred_) {
    const auto within = std::clamp<std::int64_t>(final_size_ - offset, 0, std::ssize(bytes));
    file_.write(offset, std::span(bytes).first(within));
  }
  deferred_.clear();
  failure_.reset();
}

Handle FileDriver::access() {
  Handle properties(H5Pcreate(H5P_FILE_ACCESS), "prepare the file");
  const FileDriver* const self = this;
  check(H5Pset_driver(properties, driver_, static_cast<const void*>(&self)), "prepare the file");
  return properties;
}

}  // namespace headrace::hdf5
