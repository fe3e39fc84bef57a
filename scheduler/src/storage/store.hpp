#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <headrace/layout.hpp>

#include "resources.hpp"
#include "scratch_file.hpp"
#include "split.hpp"

namespace headrace::detail {

/// Where a store lies.
struct Site {
  enum class Place : std::uint8_t { devices, pinned_host, host, scratch };

  Place place;
  Split split{};  ///< Only a store on the devices has one.
  Shape tile{};   ///< In pageable memory or a scratch file, if the array is not kept row by row.
  std::vector<Box> shares{};  ///< In a cluster, what each rank holds.
  std::optional<Box> held{};  ///< It is set if this rank holds less than the whole array.
  bool may_move = false;      ///< Whether planes may go to other devices after planning.
};

/// An array that is held between passes, or between jobs. It has no memory until it is opened.
class Store {
 public:
  /// A box of the array in one piece of memory.
  struct Part {
    int number;                      ///< The device's place in its runtime.
    std::shared_ptr<Device> device;  ///< It is null for host memory.
    Box box;
    Meter::Charge charge;  ///< Memory on a device counts itself.
    Allocation memory;
    Block block;  ///< It includes the halo.
  };

  Store(std::string name, const Shape& shape, DType dtype, Site site)
      : name_(std::move(name)), shape_(shape), dtype_(dtype), site_(std::move(site)) {}

  /// Says whether kernels on a device can use a box as it lies, which is as one aligned run.
  [[nodiscard]] bool lies_in_place(int device, const Box& box) const;

  /// Returns where such a box begins, and null for any other.
  [[nodiscard]] std::byte* in_place(int device, const Box& box) const;

  /// The name says where the store lies.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Site& site() const { return site_; }
  [[nodiscard]] Layout layout() const;
  [[nodiscard]] Box held() const { return site_.held.value_or(Box::whole(shape_)); }
  [[nodiscard]] std::int64_t bytes() const { return size_of(held().shape, dtype_); }
  [[nodiscard]] bool holds(const Box& box) const { return bytes() > 0 && held().contains(box); }

  /// Takes the memory or the file, with no values in it. It may change the thread's GPU.
  void open(const Resources& resources);
  void close();

  /// Opens one whose place is scratch in this file instead, with the values that it has.
  void open_in(Descriptor file) {
    contents_.file = std::make_unique<ScratchFile>(std::move(file), held(), dtype_);
  }

  /// An unopened store of the same array, split otherwise.
  [[nodiscard]] Store resplit(const Split& split) const {
    return {name_, shape_, dtype_, {.place = site_.place, .split = split, .may_move = true}};
  }

  /// Exchanges memory and sites. Plans that refer to either then see the other's values.
  void swap(Store& other) noexcept;

  /// On devices, there is one for each slab of the split.
  [[nodiscard]] const std::vector<Part>& parts() const { return contents_.parts; }

  /// Whether another runtime has opened it, by whose devices its parts are numbered.
  [[nodiscard]] bool is_foreign_to(const Resources& resources) const {
    return contents_.owner && contents_.owner != resources.host_meter;
  }

  /// Returns a device's part, which it must have.
  [[nodiscard]] const Part& part_on(int device) const;

  /// Fills what it holds of a piece. From devices it is the slow way, for a runtime that does not
  /// own them.
  void read(const Block& piece, std::span<std::byte> scratch) const;

  /// These are as a Sink's, for a store that is not on the devices.
  void write(const ConstBlock& piece, std::span<std::byte> scratch) const;

  [[nodiscard]] bool is_pinned() const { return contents_.pinned != nullptr; }

  template <class Byte>
  [[nodiscard]] std::vector<BasicBlock<Byte>> pinned(const Box& box) const {
    if (!is_pinned() || !holds(box)) return {};
    return {contents_.parts[0].block};
  }

 private:
  struct Pinned {
    Meter::Charge charge;
    Pinning pinning;
  };

  struct Contents {
    std::shared_ptr<const Meter> owner;
    std::vector<Part> parts;
    std::unique_ptr<Pinned> pinned;
    std::unique_ptr<ScratchFile> file;
  };

  /// Calls `body(part, tile)` for each part of a box that lies in one tile in host memory.
  template <class Body>
  void for_each_tile(const Box& box, const Body& body) const;

  void open_on_devices(const Resources& resources);
  void open_on_host(const Resources& resources);
  void open_in_scratch(const Resources& resources);

  std::string name_;
  Shape shape_;
  DType dtype_;
  Site site_;
  Contents contents_;
};

}  // namespace headrace::detail
