// An accumulation is a fold with one run. The fold's first axis is the one that is accumulated, and
// the others are the result's.

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/format.h>

#include <headrace/accumulate.hpp>
#include <headrace/detail/assembly.hpp>
#include <headrace/detail/fill.hpp>
#include <headrace/passes.hpp>

#include "graph/node.hpp"

namespace headrace {
namespace {

/// The axes of an accumulation, by their letters.
class Subscripts {
 public:
  Subscripts(std::string_view axes, const std::vector<AnyArray>& inputs, const std::string& whole) {
    parse(axes);
    if (inputs_.size() != inputs.size())
      throw UsageError(
          fmt::format("'{}' is for {} inputs, not {}", axes, inputs_.size(), inputs.size()));
    for (std::size_t input = 0; input < inputs.size(); ++input)
      measure(input, inputs[input].shape());
    for (const char letter : result_ + whole) {
      if (!extents_.contains(letter))
        throw UsageError(fmt::format("no input has the axis '{}'", letter));
    }
    for (const auto& [letter, extent] : extents_) {
      if ((result_ + whole).find(letter) == std::string::npos) tiled_ += letter;
    }
    if (tiled_.size() != 1) {
      throw UsageError(fmt::format(
          "one axis is accumulated, but '{}' has {} that are neither in the result nor whole", axes,
          tiled_.size()));
    }
    tiled_ += result_;
  }

  [[nodiscard]] Shape result_shape() const { return shape_of(result_); }
  [[nodiscard]] Shape tiled_shape() const { return shape_of(tiled_); }

  /// Returns the fold's axes among some letters.
  [[nodiscard]] std::vector<int> tiled_axes_in(const std::string& letters) const {
    std::vector<int> axes;
    for (int axis = 0; axis < std::ssize(tiled_); ++axis) {
      if (letters.find(tiled_[axis]) != std::string::npos) axes.push_back(axis);
    }
    return axes;
  }

  [[nodiscard]] Box input_box(const Box& chunk, int input) const {
    Box box = Box::whole(shape_of(inputs_[input]));
    for (int own = 0; own < box.rank(); ++own) {
      const std::size_t found = tiled_.find(inputs_[input][own]);
      const auto axis = static_cast<int>(found);
      if (found != std::string::npos) box.set(own, chunk.origin[axis], chunk.end(axis));
    }
    return box;
  }

 private:
  void parse(std::string_view axes) {
    std::string text(axes);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    if (arrow == std::string::npos)
      throw UsageError(fmt::format("'{}' lacks the arrow of 'ik,kj->ij'", axes));
    result_ = text.substr(arrow + 2);
    inputs_.emplace_back();
    for (const char letter : text.substr(0, arrow)) {
      if (letter == ',') {
        inputs_.emplace_back();
      } else {
        inputs_.back() += letter;
      }
    }
    std::ranges::for_each(inputs_, require_letters);
    require_letters(result_);
  }

  static void require_letters(const std::string& letters) {
    for (const unsigned char letter : letters) {
      if (std::isalpha(letter) == 0 || std::ranges::count(letters, letter) > 1)
        throw UsageError(fmt::format("'{}' needs another letter for each axis", letters));
    }
  }

  void measure(std::size_t input, const Shape& shape) {
    const std::string& letters = inputs_[input];
    if (std::ssize(letters) != shape.rank())
      throw UsageError(fmt::format("input {} has {} axes, which '{}' does not suit", input,
                                   shape.rank(), letters));
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::int64_t known = extents_.try_emplace(letters[axis], shape[axis]).first->second;
      if (known == shape[axis]) continue;
      throw UsageError(
          fmt::format("the axis '{}' has {} elements in input {}, but {} in an earlier one",
                      letters[axis], shape[axis], input, known));
    }
  }

  [[nodiscard]] Shape shape_of(const std::string& letters) const {
    Shape shape;
    for (const char letter : letters) shape.push_back(extents_.at(letter));
    return shape;
  }

  std::vector<std::string> inputs_;
  std::string result_;
  std::string tiled_;
  std::map<char, std::int64_t> extents_;
};

Index without_first(const Index& index) { return Index(std::span(index.begin() + 1, index.end())); }

Box without_first(const Box& box) { return {without_first(box.origin), without_first(box.shape)}; }

void fill_with_zeros(const Chunk& chunk, const Block& block) {
  const std::byte zero{};
  detail::fill(chunk.executor(), block.data, block.bytes(), {&zero, 1});
}

void copy_all(const Chunk& chunk, const Block& to, const std::byte* from) {
  detail::assemble(chunk.executor(), to, {from, to.dtype, to.box}, to.box);
}

AnyArray fold(std::vector<AnyArray> inputs, const Subscripts& subscripts, DType dtype,
              const AccumulateOptions& options, const BlockKernel& kernel) {
  const std::vector tables(inputs.end() - std::ssize(options.tables), inputs.end());
  inputs.erase(inputs.end() - std::ssize(tables), inputs.end());
  Shape shape = subscripts.tiled_shape();
  const std::int64_t extent = std::exchange(shape[0], 1);
  return map_blocks(
      inputs, dtype,
      {.name = options.name,
       .runs_on = options.runs_on,
       .whole_axes = subscripts.tiled_axes_in(options.whole_axes),
       .shape = shape,
       .input_box = [subscripts](const Box& chunk,
                                 int input) { return subscripts.input_box(chunk, input); },
       .scratch =
           [dtype, own = options.scratch](const Shape& layer) {
             return round_up(size_of(layer, dtype), chunk_alignment) +
                    (own ? own(without_first(layer)) : 0);
           },
       .carry = Carry{0, true, extent},
       .tables = tables,
       .state = options.state},
      [kernel](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
        const Block totals{chunk.scratch<std::byte>(out.bytes()), out.dtype,
                           without_first(out.box)};
        if (chunk.begins_run()) fill_with_zeros(chunk, totals);
        Chunk nested = chunk.nested(totals.box);
        kernel(nested, in, totals);
        if (chunk.ends_run()) copy_all(chunk, out, totals.data);
      });
}

AnyArray only_layer_of(const AnyArray& folded, const std::string& name) {
  const auto layer_of = [](const Box& box, int /*input*/) {
    Box layer = Box::whole({1});
    for (int axis = 0; axis < box.rank(); ++axis) {
      layer.origin.push_back(box.origin[axis]);
      layer.shape.push_back(box.shape[axis]);
    }
    return layer;
  };
  return map_blocks({folded}, folded.dtype(),
                    {.name = "the totals of " + name,
                     .runs_on = RunsOn::any,
                     .shape = without_first(folded.shape()),
                     .input_box = layer_of},
                    [](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
                      copy_all(chunk, out, in[0].data);
                    });
}

}  // namespace

AnyArray accumulate_blocks(const std::vector<AnyArray>& inputs, std::string_view axes, DType dtype,
                           const AccumulateOptions& options, BlockKernel kernel) try {
  const Subscripts subscripts(axes, inputs, options.whole_axes);
  const Shape shape = subscripts.result_shape();
  if (subscripts.tiled_shape().product() == 0) {
    return map_blocks({}, dtype,
                      {.name = options.name,
                       .runs_on = RunsOn::any,
                       .shape = shape,
                       .fingerprint = toolkit::by_signature()},
                      [](Chunk& chunk, std::span<const ConstBlock> /*in*/, const Block& out) {
                        fill_with_zeros(chunk, out);
                      });
  }
  const auto build = [=, kernel = std::move(kernel)](Passes& passes,
                                                     const std::vector<AnyArray>& planned) {
    const AnyArray folded = fold(planned, subscripts, dtype, options, kernel);
    // Large boxes of totals save reading the inputs again, so a large result leaves them the
    // devices.
    const auto held =
        size_of(shape, dtype) <= passes.chunk_bytes() ? passes.store_on_devices(folded) : nullptr;
    return only_layer_of(AnyArray(held ? held : passes.store({folded})[0]), options.name);
  };
  return in_passes(
      detail::with_tables(inputs, options.tables),
      {options.name, shape, dtype, options.runs_on,
       signature_of(options.signature, axes, options.whole_axes), detail::fingerprint_in(options)},
      build);
} catch (Error& error) {
  error.locate(options.name);
  throw;
}

}  // namespace headrace
