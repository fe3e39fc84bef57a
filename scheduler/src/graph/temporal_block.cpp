#include "temporal_block.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <headrace/detail/assembly.hpp>
#include <headrace/toolkit/text.hpp>

#include "margins.hpp"

namespace headrace::detail {
namespace {

/// Says in which buffer each field lies. One that a field has left serves any other of that width.
class FieldBuffers {
 public:
  explicit FieldBuffers(const std::vector<DType>& dtypes)
      : dtypes_(dtypes), holders_(dtypes.size(), -1) {}

  /// Moves fields to buffers that no field lies in, and returns their numbers.
  std::vector<int> move(const std::vector<int>& fields) {
    const std::vector<int> before = holders_;
    std::vector<int> buffers;
    for (const int field : fields) {
      const auto is_taken = [&](int buffer) {
        return widths_[buffer] != size_of(dtypes_[field]) ||
               std::ranges::count(before, buffer) + std::ranges::count(buffers, buffer) > 0;
      };
      int buffer = 0;
      while (buffer < std::ssize(widths_) && is_taken(buffer)) ++buffer;
      if (buffer == std::ssize(widths_)) widths_.push_back(size_of(dtypes_[field]));
      buffers.push_back(holders_[field] = buffer);
    }
    return buffers;
  }

  /// Returns the size of an element of each buffer that has been used.
  [[nodiscard]] const std::vector<std::int64_t>& widths() const { return widths_; }

 private:
  const std::vector<DType>& dtypes_;
  std::vector<int> holders_;
  std::vector<std::int64_t> widths_;
};

/// A launch is one substep of one step.
class TemporalBlock {
 public:
  TemporalBlock(const Node& iterated, std::int64_t steps,
                std::shared_ptr<const StepCounter> counter, std::int64_t offset)
      : iterated_(iterated),
        iteration_(*iterated_.iteration()),
        steps_(steps),
        counter_(std::move(counter)),
        offset_(offset) {
    for (int field = 0; field < iteration_.fields; ++field)
      dtypes_.push_back(iterated.inputs[field]->dtype);
    FieldBuffers buffers(dtypes_);
    for (std::int64_t launch = 0; launch < launches_in(steps) - 1; ++launch)
      buffers.move(substep_of(launch).fields);
    widths_ = buffers.widths();
    widest_ = margins_of_last(launches_in(steps) - 1);
  }

  TemporalBlock(const TemporalBlock&) = delete;
  TemporalBlock& operator=(const TemporalBlock&) = delete;

  [[nodiscard]] const std::vector<DType>& dtypes() const { return dtypes_; }

  [[nodiscard]] Box input_box(const Box& output, int input) const {
    return box_of_input(iterated_, input, padded(part_before(output, launches_in(steps_) - 1)));
  }

  [[nodiscard]] std::int64_t scratch(Shape chunk) const {
    for (int axis = 0; axis < chunk.rank(); ++axis) {
      chunk[axis] = std::min(
          std::max(chunk[axis], least_extent(axis)) + widest_.before[axis] + widest_.after[axis],
          iterated_.shape[axis]);
    }
    std::int64_t bytes = iteration_.scratch(chunk);
    for (const std::int64_t width : widths_)
      bytes += round_up(padded(Box::whole(chunk)).size() * width, chunk_alignment);
    return bytes;
  }

  void operator()(Chunk& chunk, std::span<const ConstBlock> given,
                  std::span<const Block> outputs) const {
    const Box& block = given[0].box;
    std::vector<std::byte*> memory(widths_.size());
    std::ranges::transform(widths_, memory.begin(), [&](std::int64_t width) {
      return chunk.scratch<std::byte>(block.size() * width);
    });

    FieldBuffers buffers(dtypes_);
    const bool is_constant = has_constant_boundary();
    std::vector<std::optional<DType>> padded_as(widths_.size());
    std::vector inputs(given.begin(), given.end());
    const std::int64_t last = launches_in(std::min(steps_, counter_->limit)) - 1;
    for (std::int64_t launch = 0; launch < last; ++launch) {
      const std::vector<int>& fields = substep_of(launch).fields;
      const std::vector<int> taken = buffers.move(fields);
      std::vector<Block> written;
      written.reserve(taken.size());
      for (const int buffer : taken)
        written.push_back({memory[buffer], dtypes_[fields[written.size()]], block});
      const Box part = part_before(chunk.box(), last - launch);
      apply(chunk, launch, part, inputs, written);
      for (std::size_t i = 0; i < fields.size(); ++i) {
        inputs[fields[i]] = written[i];
        // The parts only shrink, so a constant boundary lasts. Its many small launches would take
        // as long as the steps.
        if (is_constant && std::exchange(padded_as[taken[i]], written[i].dtype) == written[i].dtype)
          continue;
        pad(chunk.executor(), written[i], part, intersection(with_boundary(part), block),
            iteration_.boundary);
      }
    }
    finish(chunk, last, inputs, outputs);
  }

 private:
  [[nodiscard]] std::int64_t launches_in(std::int64_t steps) const {
    return steps * std::ssize(iteration_.substeps);
  }

  [[nodiscard]] const Substep& substep_of(std::int64_t launch) const {
    return iteration_.substeps[launch % std::ssize(iteration_.substeps)];
  }

  [[nodiscard]] bool wraps(int axis) const {
    return iteration_.boundary.along(axis) == Boundary::Mode::wrap;
  }

  [[nodiscard]] bool has_constant_boundary() const {
    for (int axis = 0; axis < iterated_.shape.rank(); ++axis) {
      if (iteration_.halo[axis] > 0 && iteration_.boundary.along(axis) != Boundary::Mode::constant)
        return false;
    }
    return true;
  }

  /// Adds up the margins of the last launches of a block.
  [[nodiscard]] Margins margins_of_last(std::int64_t launches) const {
    const int rank = iterated_.shape.rank();
    const std::int64_t count = std::ssize(iteration_.substeps);
    Margins sum{Index::filled(rank, 0), Index::filled(rank, 0)};
    for (std::int64_t substep = 0; substep < count; ++substep) {
      const std::int64_t times = (launches + substep) / count;
      for (int axis = 0; axis < rank; ++axis) {
        sum.before[axis] += times * substep_of(substep).margins.before[axis];
        sum.after[axis] += times * substep_of(substep).margins.after[axis];
      }
    }
    return sum;
  }

  /// A boundary reflects elements from within the array, which a one-sided substep would not
  /// otherwise have had computed. A box near an edge therefore has at least this extent.
  [[nodiscard]] std::int64_t least_extent(int axis) const {
    const auto is_one_sided = [axis](const Substep& substep) {
      return substep.margins.before[axis] != substep.margins.after[axis];
    };
    if (wraps(axis) || std::ranges::none_of(iteration_.substeps, is_one_sided)) return 0;
    return std::min(iteration_.halo[axis] + 1, iterated_.shape[axis]);
  }

  /// Returns what must be computed for so many more launches to give `output`. Under `wrap` it goes
  /// on past the edges, where the array repeats, unless it would meet itself.
  [[nodiscard]] Box part_before(Box output, std::int64_t launches) const {
    const Margins margins = margins_of_last(launches);
    for (int axis = 0; axis < output.rank() && launches > 0; ++axis) {
      const std::int64_t extent = iterated_.shape[axis];
      const std::int64_t least = least_extent(axis);
      const std::int64_t begin =
          std::min(output.origin[axis], extent - least) - margins.before[axis];
      const std::int64_t end = std::max(output.end(axis), least) + margins.after[axis];
      if (!wraps(axis)) {
        output.set(axis, std::max<std::int64_t>(begin, 0), std::min(end, extent));
      } else if (output.shape[axis] + widest_.before[axis] + widest_.after[axis] >= extent) {
        output.set(axis, 0, extent);
      } else {
        output.set(axis, begin, end);
      }
    }
    return output;
  }

  /// Adds the halo on those sides of a part where the boundary supplies it.
  [[nodiscard]] Box with_boundary(Box part) const {
    for (int axis = 0; axis < part.rank(); ++axis) {
      const std::int64_t extent = iterated_.shape[axis];
      const std::int64_t halo =
          wraps(axis) && part.shape[axis] < extent ? 0 : iteration_.halo[axis];
      part.set(axis, part.origin[axis] == 0 ? -halo : part.origin[axis],
               part.end(axis) + (part.end(axis) == extent ? halo : 0));
    }
    return part;
  }

  /// Only whole rows are widened, since the rest would have to be read.
  [[nodiscard]] Box padded(const Box& box) const {
    const int last = box.rank() - 1;
    return last >= 0 && box.shape[last] == iterated_.shape[last]
               ? with_aligned_rows(box, iteration_.halo)
               : grown(box, iteration_.halo);
  }

  /// A kernel is shown only indices within the array. A part that wraps around is therefore cut at
  /// the edge, and the blocks are moved by the array's extent for what lies beyond.
  void apply(const Chunk& chunk, std::int64_t launch, Box part, std::vector<ConstBlock> inputs,
             std::vector<Block> outputs) const {
    for (int axis = 0; axis < part.rank(); ++axis) {
      const std::int64_t extent = iterated_.shape[axis];
      const std::int64_t begin = part.origin[axis];
      const std::int64_t end = part.end(axis);
      if (begin >= 0 && end <= extent) continue;
      part.set(axis, std::max<std::int64_t>(begin, 0), std::min(end, extent));
      apply(chunk, launch, part, inputs, outputs);
      const std::int64_t shift = begin < 0 ? extent : -extent;
      part.set(axis, begin < 0 ? begin + extent : 0, begin < 0 ? extent : end - extent);
      for (ConstBlock& input : std::span(inputs).first(iteration_.fields + iteration_.sides))
        input.box.origin[axis] += shift;
      for (Block& output : outputs) output.box.origin[axis] += shift;
    }
    const std::int64_t substeps = std::ssize(iteration_.substeps);
    Chunk nested =
        chunk.nested(part, iteration_.first_step + counter_->taken + offset_ + launch / substeps);
    substep_of(launch).kernel(nested, iteration_.inputs_of(launch % substeps, inputs), outputs);
  }

  /// The last launch writes its fields to the outputs itself, and the others are copied there.
  void finish(const Chunk& chunk, std::int64_t last, const std::vector<ConstBlock>& inputs,
              std::span<const Block> outputs) const {
    const std::vector<int>& fields = substep_of(last).fields;
    std::vector<Block> written(fields.size());
    std::ranges::transform(fields, written.begin(), [&](int field) { return outputs[field]; });
    apply(chunk, last, chunk.box(), inputs, written);
    for (int field = 0; field < iteration_.fields; ++field) {
      if (std::ranges::count(fields, field) == 0)
        assemble(chunk.executor(), outputs[field], inputs[field], chunk.box());
    }
  }

  Node iterated_;
  const Iteration& iteration_;
  std::int64_t steps_;
  std::shared_ptr<const StepCounter> counter_;
  std::int64_t offset_;
  std::vector<DType> dtypes_;
  std::vector<std::int64_t> widths_;  ///< The size of an element of each buffer in the scratch.
  Margins widest_;  ///< What the first launch computes beyond the last one's part.
};

}  // namespace

std::string name_of_steps(const Node& iterated, std::int64_t steps) {
  return iterated.name + " (" + counted(steps, "step") + ")";
}

Box box_of_input(const Node& iterated, int input, const Box& padded) {
  const Iteration& iteration = *iterated.iteration();
  Box box = Box::whole(iterated.inputs[input]->shape);
  for (int axis = 0; axis < box.rank() && input < iteration.fields + iteration.sides; ++axis) {
    if (box.shape[axis] == iterated.shape[axis])
      box.set(axis, padded.origin[axis], padded.end(axis));
  }
  return box;
}

std::vector<NodePtr> temporal_block_of(const Node& iterated, std::vector<NodePtr> inputs,
                                       std::int64_t steps,
                                       std::shared_ptr<const StepCounter> counter,
                                       std::int64_t offset) {
  const Iteration& iteration = *iterated.iteration();
  if (steps == 0) return {inputs.begin(), inputs.begin() + iteration.fields};
  const auto block =
      std::make_shared<const TemporalBlock>(iterated, steps, std::move(counter), offset);
  const std::vector later_dtypes(block->dtypes().begin() + 1, block->dtypes().end());
  Kernel kernel{.input_box = [block](const Box& output,
                                     int input) { return block->input_box(output, input); },
                .boundary = iteration.boundary,
                .granule = iteration.granule,
                .scratch = [block](const Shape& chunk) { return block->scratch(chunk); },
                .later_dtypes = later_dtypes,
                .launch = [block](Chunk& chunk, std::span<const ConstBlock> in,
                                  std::span<const Block> out) { (*block)(chunk, in, out); },
                .steps = steps,
                .substeps = std::ssize(iteration.substeps)};
  return outputs_of(std::make_shared<const Node>(Node{.name = name_of_steps(iterated, steps),
                                                      .shape = iterated.shape,
                                                      .dtype = iterated.dtype,
                                                      .operation = std::move(kernel),
                                                      .inputs = std::move(inputs),
                                                      .runs_on = iterated.runs_on,
                                                      .state = iterated.state}),
                    later_dtypes);
}

}  // namespace headrace::detail
