#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <headrace/box.hpp>
#include <headrace/layout.hpp>
#include <headrace/metadata.hpp>

#include "region.hpp"

namespace headrace::io {

/// The part of a stored array that slices pick, seen as an array of its own.
class Selection {
 public:
  /// @param slices are NumPy's, without the brackets. None picks everything.
  /// @throws UsageError
  Selection(const Shape& stored, std::string_view slices);

  [[nodiscard]] Shape shape() const { return kept(region_.count, 1); }
  [[nodiscard]] std::string signature() const;

  /// Where a box of the selection lies in the stored array, whose order the region keeps.
  [[nodiscard]] Region region_of(const Box& box) const;

  /// Returns the stored array's axis that is one of the selection's, or nothing for a new axis.
  [[nodiscard]] std::optional<int> stored_axis(int axis) const { return axes_[axis].stored; }

  /// Whether an axis of the selection runs against the stored one.
  [[nodiscard]] bool is_reversed(int axis) const { return axes_[axis].reversed; }

  /// The stored array's metadata as the selection sees it.
  [[nodiscard]] Metadata of(Metadata stored) const;

  /// The stored array's layout as the selection sees it. With steps it is approximate.
  [[nodiscard]] Layout layout(Layout stored) const;

 private:
  void pick(int axis, std::string_view slice);

  /// Returns the index without the axes that an integer dropped, and with `added` for new ones.
  [[nodiscard]] Index kept(const Index& index, std::int64_t added) const;

  struct Kept {
    std::optional<int> stored{};
    bool reversed = false;
  };

  Region region_;
  std::vector<Kept> axes_;
};

}  // namespace headrace::io
