#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <headrace/source.hpp>

namespace headrace {

/// The elements of a 1-d source in another order, which may depend on earlier passes. If that
/// source is stored on the devices, they exchange the stretches, and nothing passes through the
/// host.
class Rearrangement : public Source {
 public:
  struct Stretch {
    std::int64_t from;  ///< Where it begins in the original.
    Box to;
  };

  Rearrangement(std::string name, std::shared_ptr<const Source> original)
      : Source(std::move(name), original->shape(), original->dtype()),
        original_(std::move(original)) {}

  [[nodiscard]] const Source& original() const { return *original_; }

  /// They tile the box. Many threads call this at once.
  /// @param scratch is for reading the original, and empty if that is on the devices.
  [[nodiscard]] virtual std::vector<Stretch> stretches_of(const Box& box,
                                                          std::span<std::byte> scratch) const = 0;

  void read(const Block& piece, std::span<std::byte> scratch) const final {
    for (const auto& [from, to] : stretches_of(piece.box, scratch))
      original_->read({piece.address_of(to.origin), dtype(), {{from}, to.shape}}, scratch);
  }

 private:
  std::shared_ptr<const Source> original_;
};

}  // namespace headrace
