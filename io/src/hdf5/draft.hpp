#pragma once

#include <memory>
#include <string>

#include "conduit.hpp"
#include "replacement.hpp"

namespace headrace::hdf5 {

/// The next version of a file, to which a dataset is being added. The Lock is held for all uses of
/// it. Failures are thrown as IoError.
class Draft {
 public:
  /// It is closed at first. @param name is the dataset's.
  Draft(std::unique_ptr<io::Replacement> replacement, std::string name)
      : replacement_(std::move(replacement)),
        conduit_(replacement_->file()),
        name_(std::move(name)) {}

  /// Makes it an HDF5 file, if it is empty.
  /// @param alignment of what is added to it and is at least that long.
  void open(std::int64_t alignment);

  [[nodiscard]] io::Replacement& replacement() const { return *replacement_; }
  [[nodiscard]] hid_t file() const { return file_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// A call to libhdf5 does not show that it could not write. This does, and so does `close`.
  void require_no_failure() const { conduit_.require_no_failure(); }

  [[nodiscard]] Handle create(const std::string& name, hid_t type, const Shape& shape,
                              hid_t creation) const;

  /// Takes the dataset, without its attributes, from another draft that is closed.
  [[nodiscard]] Handle copy_from(Draft& other) const;

  /// Nothing in it may be open.
  void close();

 private:
  std::unique_ptr<io::Replacement> replacement_;
  Conduit conduit_;
  Handle file_;
  std::string name_;
};

}  // namespace headrace::hdf5
