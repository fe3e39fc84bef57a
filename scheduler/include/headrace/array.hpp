#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include <headrace/block.hpp>
#include <headrace/source.hpp>

namespace headrace {
namespace detail {

struct Node;
using NodePtr = std::shared_ptr<const Node>;

}  // namespace detail

/// A lazy N-d value: a source, or a step applied to other arrays. It is immutable and cheap to
/// copy, and nothing is read or computed until a Runtime runs a job that needs it. It shares the
/// ownership of its sources, and any thread may use it.
class AnyArray {
 public:
  /// The values of a source.
  /// @throws UsageError if there is none, or its shape is past the limits.
  explicit AnyArray(std::shared_ptr<const Source> source);
  explicit AnyArray(detail::NodePtr node) : node_(std::move(node)) {}

  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] int rank() const { return shape().rank(); }

  /// Returns the names of its axes, its coordinates and its attributes. See
  /// <headrace/metadata.hpp>.
  [[nodiscard]] Metadata metadata() const;

  /// Whether that says anything besides the shape.
  [[nodiscard]] bool has_metadata() const { return metadata_ != nullptr; }

  /// Returns the same values with other metadata.
  /// @throws UsageError if that is of another shape, or a variable does not suit its axes.
  [[nodiscard]] AnyArray with_metadata(const Metadata& metadata) const;

  /// Returns the number of the axis that has this name.
  /// @throws UsageError, which lists the names.
  [[nodiscard]] int axis(std::string_view name) const;

  [[nodiscard]] const detail::NodePtr& node() const { return node_; }

 private:
  detail::NodePtr node_;
  std::shared_ptr<const Metadata> metadata_;
};

namespace toolkit {

/// A step that does arithmetic calls this first.
/// @throws UsageError, naming the step and the type, unless the array holds real numbers.
void require_numbers(std::string_view step, const AnyArray& array);

}  // namespace toolkit

namespace detail {

/// Returns the array itself, or for the integers in which a file holds a struct, that struct.
/// @throws UsageError if it holds another type.
AnyArray with_elements(AnyArray array, DType dtype);

}  // namespace detail

/// An array whose element type is known at compile time.
template <Element T>
class Array : public AnyArray {
 public:
  using value_type = T;

  /// @throws UsageError if the array holds another type. `cast` converts.
  explicit Array(AnyArray array)
      : AnyArray(detail::with_elements(std::move(array), named_dtype<T>())) {}

  explicit Array(std::shared_ptr<const Source> source) : Array(AnyArray(std::move(source))) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it only keeps the type.
  [[nodiscard]] Array with_metadata(const Metadata& metadata) const {
    return Array(AnyArray::with_metadata(metadata));
  }
};

}  // namespace headrace
