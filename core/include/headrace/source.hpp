#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <headrace/block.hpp>
#include <headrace/layout.hpp>
#include <headrace/packing.hpp>

namespace headrace {

struct Metadata;

/// Where an array's values come from. The arrays that are made of it own it together. Planning asks
/// for its `layout` and calls `require`, on the caller's thread. A run then calls `read` on its I/O
/// threads, which have no GPU work to order, and `verify` before it commits.
class Source {
 public:
  /// @param name stands for the source in plans and errors.
  Source(std::string name, const Shape& shape, DType dtype)
      : name_(std::move(name)), shape_(shape), dtype_(dtype) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] DType dtype() const { return dtype_; }

  [[nodiscard]] virtual Layout layout() const { return {}; }

  /// The names of the axes, their coordinates, and the attributes of the values as they are stored.
  [[nodiscard]] virtual Metadata metadata() const;

  /// What the values that `read` gives stand for. `unpack` applies it. By default it is what the
  /// metadata says.
  [[nodiscard]] virtual Packing packing() const;

  /// Throws if it is already known that a box cannot be read. Planning calls this for each box that
  /// a pass will read, so that such a job fails before it begins.
  virtual void require(const Box& /*box*/) const {}

  /// Comes as each run begins, before anything is read.
  virtual void begin() const {}

  /// Fills `piece`, in host memory, with the values of its box. Unless the layout is serial, many
  /// threads call this at once. `scratch` is page-aligned, at least three pages long, and this
  /// call's own.
  virtual void read(const Block& piece, std::span<std::byte> scratch) const = 0;

  /// Blocks in pinned memory, or in a GPU's, that hold a box between them, if there are such.
  /// Devices then copy from those and skip `read`.
  [[nodiscard]] virtual std::vector<ConstBlock> pinned(const Box& /*box*/) const { return {}; }

  /// Comes only if the layout has `device_costs`, on a device's thread. It returns what is to fill
  /// a buffer in that device's memory, or null to have `read` called instead.
  [[nodiscard]] virtual std::unique_ptr<DeviceDecoder> device_decoder(
      const Block& /*buffer*/) const {
    return nullptr;
  }

  /// Text that differs if the values may. A job is resumed only while it is the same.
  [[nodiscard]] virtual std::string signature() const { return name_; }

  /// Throws if the values may have changed since the source was opened. A run calls this a few
  /// times a second, beside `read`, and before it commits.
  virtual void verify() const {}

 private:
  std::string name_;
  Shape shape_;
  DType dtype_;
};

}  // namespace headrace
