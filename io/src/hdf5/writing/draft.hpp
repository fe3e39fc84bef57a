#pragma once

#include <memory>
#include <string>
#include <vector>

#include "atomic_file.hpp"
#include "file_driver.hpp"
#include "hdf5/netcdf.hpp"

namespace headrace::hdf5 {

/// The next version of a file, to which a dataset is being added. The Lock is held for all uses of
/// it. Failures are thrown as IoError.
class Draft {
 public:
  /// It is closed at first. @param name is the dataset's.
  Draft(std::unique_ptr<io::AtomicFile> atomic_file, std::string name, DataModel data_model)
      : atomic_file_(std::move(atomic_file)),
        driver_(atomic_file_->file()),
        name_(std::move(name)),
        data_model_(data_model) {}

  /// Makes it an HDF5 file, if it is empty.
  /// @param alignment of what is added to it and is at least that long.
  void open(std::int64_t alignment);

  [[nodiscard]] io::AtomicFile& atomic_file() const { return *atomic_file_; }
  [[nodiscard]] hid_t file() const { return file_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_open() const { return file_.valid(); }
  /// Whether the file had no other objects when it was opened.
  [[nodiscard]] bool is_new() const { return is_new_; }
  [[nodiscard]] bool is_netcdf() const { return data_model_ != DataModel::hdf5; }
  [[nodiscard]] DataModel data_model() const { return data_model_; }

  /// Takes room on the disk for the open file to grow by so much.
  void reserve(std::int64_t bytes) { driver_.reserve(bytes); }

  /// This is as a FileDriver's.
  std::optional<std::int64_t> divert(std::span<const std::byte> bytes,
                                     const std::function<void()>& call) {
    return driver_.divert(bytes, call);
  }

  /// Removes the dataset that is to be replaced, under all of its names, and erases its values.
  /// What Headrace wrote to describe it alone goes too.
  void remove_dataset();

  /// Gives the new dataset the other names of the one that it replaces.
  void restore_other_names(hid_t dataset) const;

  /// Writes all that there is so far, and from then on keeps what `salvage` needs.
  void prepare_for_salvage();

  /// A call to libhdf5 does not show that it could not write. This does, and so does `close`.
  void require_no_failure() const { driver_.require_no_failure(); }

  [[nodiscard]] Handle create(const std::string& name, hid_t type, const Shape& shape,
                              hid_t creation, const std::vector<int>& unlimited_axes = {}) const;

  /// Takes the dataset, without its attributes, from another draft that is closed.
  [[nodiscard]] Handle copy_from(Draft& other) const;

  /// It fails unless libhdf5 has let go of the file, and the dataset then opens.
  void close();

  /// Closes it, in spite of writes that have failed, and keeps it beside its destination.
  /// @return its name there.
  [[nodiscard]] std::filesystem::path salvage();

 private:
  [[nodiscard]] Handle open_to_read();
  void verify();

  std::unique_ptr<io::AtomicFile> atomic_file_;
  FileDriver driver_;
  Handle file_;
  std::string name_;
  DataModel data_model_;
  bool is_new_ = false;
  std::vector<std::string> other_names_;
};

}  // namespace headrace::hdf5
