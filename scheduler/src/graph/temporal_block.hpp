#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "node.hpp"

namespace headrace::detail {

/// How far an iteration has come in this run. A temporal block is planned once and runs many times,
/// so it reads this when it runs. It changes only between passes.
struct StepCounter {
  std::int64_t taken = 0;
  /// No temporal block takes more steps than this, though it was planned for more.
  std::int64_t limit = Iteration::endless;
};

/// Returns the name under which a plan shows so many steps.
std::string name_of_steps(const Node& iterated, std::int64_t steps);

/// Several steps of an iteration as one ordinary step, whose halo is so many times as wide. Each of
/// them computes a little less of the halo than the one before.
/// @param iterated the node that holds the iteration.
/// @param inputs take the place of that node's.
/// @param offset counts the steps between the counter's and this block's first.
/// @return the fields after the steps.
std::vector<NodePtr> temporal_block_of(const Node& iterated, std::vector<NodePtr> inputs,
                                       std::int64_t steps,
                                       std::shared_ptr<const StepCounter> counter,
                                       std::int64_t offset = 0);

/// Returns what a side array or a table holds for a box of the fields that has its halo already.
/// @param input is its number among the iteration's inputs.
Box box_of_input(const Node& iterated, int input, const Box& padded);

}  // namespace headrace::detail
