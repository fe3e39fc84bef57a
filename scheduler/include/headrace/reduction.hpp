#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/map_chunks.hpp>
#include <headrace/sink.hpp>

namespace headrace {

class Job;
class Passes;

namespace detail {

class ListStore;
class MergeTree;

/// An array that a job is to produce, and where it goes.
struct Target {
  NodePtr node;
  std::shared_ptr<Sink> sink;
  /// An array that is to persist has this instead of a sink. It is given what then stands for it.
  std::function<void(const AnyArray&)> keep{};
  /// Where planning must add passes, this stands for the sink, and then gives the real target.
  std::function<Target(Passes&, const AnyArray&)> expand{};
  std::string signature{};                     ///< It stands for what `expand` adds.
  std::shared_ptr<const Metadata> metadata{};  ///< It is set for an array that is written.
  MergeTree* merge_tree = nullptr;             ///< It is the sink itself, for a reduction.
  /// A list has this instead of a sink. It adds to a further job what is wanted of the list's rows.
  std::function<void(Job&, const AnyArray& rows)> use_rows{};
  ListStore* list = nullptr;  ///< It is the sink that planning gives a list.
};

/// A reduction whose partial results are plain bytes.
struct Reducer {
  using Partial = std::vector<std::byte>;

  NodePtr partials;
  Partial identity;
  std::function<Partial(const Partial&, const Partial&)> merge;
};

/// Makes the step that gives `count` values for each chunk, which start as `identity`.
NodePtr partials_of(const std::vector<AnyArray>& inputs, std::size_t count,
                    std::span<const std::byte> identity, ReduceOptions options, BlockKernel kernel);

Target target_of(const Reducer& reducer, std::function<void(const Reducer::Partial&)> deliver);

/// Lines arrays up by name, and gives them all the shape to which they broadcast.
/// @throws UsageError that names the step.
std::vector<AnyArray> broadcast_together(const std::string& step, std::vector<AnyArray> arrays);

template <class T>
void set_element(Reducer::Partial& bytes, std::size_t position, const T& value) {
  std::memcpy(&bytes[position * sizeof(T)], &value, sizeof(T));
}

template <class T>
T element_of(const Reducer::Partial& bytes, std::size_t position, T prototype) {
  std::memcpy(static_cast<void*>(&prototype), &bytes[position * sizeof(T)], sizeof(T));
  return prototype;
}

}  // namespace detail

/// A lazy value of type `T` that sums up a whole array. A Runtime computes it.
template <class T>
class Reduction {
 public:
  using value_type = T;
  using Deliver = std::function<void(T&&)>;

  explicit Reduction(std::function<detail::Target(Deliver)> target,
                     toolkit::Fingerprint fingerprint = {})
      : target_(std::move(target)), fingerprint_(std::move(fingerprint)) {}

  /// The same reduction, with `function` applied to its result on the host.
  template <class Function>
  [[nodiscard]] auto then(Function&& function) const {
    using Next = Reduction<std::invoke_result_t<Function, T>>;
    toolkit::Fingerprint fingerprint = fingerprint_;
    fingerprint.add<std::decay_t<Function>>(function);
    const auto target = [before = *this, function = std::forward<Function>(function)](
                            const Next::Deliver& deliver) {
      return before.target([function, deliver](T&& value) { deliver(function(std::move(value))); });
    };
    return Next(target, std::move(fingerprint));
  }

  [[nodiscard]] detail::Target target(Deliver deliver) const { return target_(std::move(deliver)); }

  /// It stands for the functions that were given to `then`, on which the end of an iteration may
  /// depend.
  [[nodiscard]] const toolkit::Fingerprint& fingerprint() const { return fingerprint_; }

 private:
  std::function<detail::Target(Deliver)> target_;
  toolkit::Fingerprint fingerprint_;
};

/// Reduces each chunk of arrays that are broadcast together to `count` values, with
/// `kernel(Chunk&, std::span<const ConstBlock>, T* results)`, where `results` is in the device's
/// memory, and then each of those with `merge(T, T)` on the host, in an order that the plan fixes.
/// For each chunk the results start as `identity`, so the kernel may set them or add to them. An
/// empty array gives `identity` for each.
template <class T, class Kernel, class Merge>
Reduction<std::vector<T>> reduce_blocks(const std::vector<AnyArray>& inputs, std::size_t count,
                                        T identity, ReduceOptions options, Kernel kernel,
                                        Merge merge) {
  static_assert(std::is_trivially_copyable_v<T>, "partial results are copied from the device");
  using Partial = detail::Reducer::Partial;
  toolkit::take_fingerprint(options, kernel, merge, identity);
  detail::Reducer reducer{
      detail::partials_of(inputs, count, std::as_bytes(std::span(&identity, 1)), std::move(options),
                          [kernel = std::move(kernel)](Chunk& chunk, std::span<const ConstBlock> in,
                                                       const Block& out) {
                            kernel(chunk, in, reinterpret_cast<T*>(out.data));
                          }),
      Partial(count * sizeof(T)), [count, identity, merge](Partial a, const Partial& b) {
        for (std::size_t i = 0; i < count; ++i) {
          detail::set_element<T>(
              a, i, merge(detail::element_of(a, i, identity), detail::element_of(b, i, identity)));
        }
        return a;
      }};
  for (std::size_t i = 0; i < count; ++i) detail::set_element(reducer.identity, i, identity);

  return Reduction<std::vector<T>>([reducer, count, identity](const auto& deliver) {
    return detail::target_of(reducer, [count, identity, deliver](const Partial& total) {
      std::vector<T> values(count, identity);
      for (std::size_t i = 0; i < count; ++i) values[i] = detail::element_of(total, i, identity);
      deliver(std::move(values));
    });
  });
}

/// The same with `kernel(Chunk&, View<const In, Rank>..., T* results)`.
/// @throws UsageError if the arrays' types or ranks are not those of the kernel's parameters.
template <class T, class Kernel, class Merge>
Reduction<std::vector<T>> reduce_chunks(const std::vector<AnyArray>& inputs, std::size_t count,
                                        T identity, ReduceOptions options, Kernel kernel,
                                        Merge merge) {
  using Parameters = detail::ParametersOf<Kernel>;
  if constexpr (Parameters::template end_with<T*>()) {
    toolkit::take_fingerprint(options, kernel, merge, identity);
    detail::require_views(options.name, "input", detail::with_tables(inputs, options.tables),
                          Parameters::input_types());
    return reduce_blocks(
        inputs, count, identity, std::move(options),
        [kernel = std::move(kernel)](Chunk& chunk, std::span<const ConstBlock> in, T* results) {
          Parameters::call(kernel, chunk, in, results);
        },
        std::move(merge));
  } else {
    static_assert(
        toolkit::dependent_false<Kernel>,
        "reduce_chunks: the kernel takes Chunk&, a View<const T, Rank> of each input, and then "
        "a pointer to results of the identity's type, with no auto among them");
    return Reduction<std::vector<T>>(nullptr);
  }
}

/// The same for one array, whose kernel may take a `ConstBlock` in place of the view.
template <class T, class Kernel, class Merge>
Reduction<std::vector<T>> reduce_chunks(const AnyArray& input, std::size_t count, T identity,
                                        ReduceOptions options, Kernel kernel, Merge merge) {
  if constexpr (std::is_invocable_v<const Kernel&, Chunk&, const ConstBlock&, T*>) {
    return reduce_blocks(
        {input}, count, identity, std::move(options),
        [kernel = std::move(kernel)](Chunk& chunk, std::span<const ConstBlock> in, T* results) {
          kernel(chunk, in[0], results);
        },
        std::move(merge));
  } else {
    return reduce_chunks(std::vector{input}, count, identity, std::move(options), std::move(kernel),
                         std::move(merge));
  }
}

/// The same for one value, of one array or of several.
template <class T, class Kernel, class Merge, class Inputs = std::vector<AnyArray>>
Reduction<T> reduce_chunks(const Inputs& inputs, T identity, ReduceOptions options, Kernel kernel,
                           Merge merge) {
  return reduce_chunks(inputs, 1, identity, std::move(options), std::move(kernel), std::move(merge))
      .then([](const std::vector<T>& values) -> T { return values[0]; });
}

}  // namespace headrace
