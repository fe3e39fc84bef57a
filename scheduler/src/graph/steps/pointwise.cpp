#include <algorithm>

#include <headrace/toolkit/pointwise.hpp>

namespace headrace::toolkit {

Operand Operand::of(const ConstBlock& block, int output_rank) {
  const Index dense = row_major_strides(block.box.shape);
  Index strides = Index::filled(output_rank, 0);
  for (int axis = 0; axis < dense.rank(); ++axis) {
    if (block.box.shape[axis] > 1) strides[axis + output_rank - dense.rank()] = dense[axis];
  }
  return {block.data, strides, output_rank == 0 ? 0 : strides[output_rank - 1]};
}

void flatten(std::span<ConstBlock> inputs, std::span<Block> outputs) {
  const std::int64_t size = outputs[0].box.size();
  const auto in_step = [&](const ConstBlock& in) {
    return in.box.size() == size || in.box.size() == 1;
  };
  if (!std::ranges::all_of(inputs, in_step)) return;
  for (ConstBlock& input : inputs) input.box = Box::whole({input.box.size()});
  for (Block& output : outputs) output.box = Box::whole({size});
}

}  // namespace headrace::toolkit
