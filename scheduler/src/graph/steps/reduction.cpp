#include <fmt/format.h>

#include <headrace/detail/fill.hpp>
#include <headrace/list.hpp>
#include <headrace/reduce_by_key.hpp>

#include "graph/node.hpp"

namespace headrace {
namespace detail {
namespace {

NodePtr reducing_step(const std::vector<AnyArray>& inputs, DType dtype, ReduceOptions options,
                      Reduce operation, MultiBlockKernel kernel) {
  Node node = make_step(inputs, {dtype},
                        {.name = std::move(options.name),
                         .runs_on = options.runs_on,
                         .halo = std::move(options.halo),
                         .boundary = options.boundary,
                         .whole_axes = std::move(options.whole_axes),
                         .scratch = std::move(options.scratch),
                         .signature = std::move(options.signature),
                         .fingerprint = std::move(options.fingerprint),
                         .tables = std::move(options.tables),
                         .state = std::move(options.state),
                         .allocates = std::move(options.allocates)},
                        std::move(kernel));
  operation.kernel = *node.kernel();
  node.operation = std::move(operation);
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace

NodePtr partials_of(const std::vector<AnyArray>& inputs, std::size_t count,
                    std::span<const std::byte> identity, ReduceOptions options,
                    BlockKernel kernel) {
  auto from_identity = [count, value = std::vector(identity.begin(), identity.end()),
                        kernel = std::move(kernel)](Chunk& chunk, std::span<const ConstBlock> in,
                                                    std::span<const Block> out) {
    fill(chunk.executor(), out[0].data, static_cast<std::int64_t>(count), value);
    kernel(chunk, in, out[0]);
  };
  return reducing_step(inputs, DType::uint8, std::move(options),
                       {{}, static_cast<std::int64_t>(count * identity.size())},
                       std::move(from_identity));
}

std::vector<AnyArray> broadcast_together(const std::string& step,
                                         std::vector<AnyArray> arrays) try {
  arrays = align(std::move(arrays));
  const Shape shape = broadcast_shape(arrays);
  for (AnyArray& array : arrays) array = broadcast_to(array, shape);
  return arrays;
} catch (Error& error) {
  error.locate(step);
  throw;
}

void require_key_count(std::int64_t keys) {
  if (keys >= 1 && keys <= max_keys) return;
  throw UsageError(fmt::format("reduce_by_key: there are 1 to {} keys, not {}", max_keys, keys));
}

ErrorReporter<std::int64_t> key_reporter(const Chunk& chunk, std::int64_t keys) {
  return {chunk, [box = chunk.box(), keys](std::int64_t offset) {
            throw ValueError(fmt::format("the key at {} is past the last of {} keys",
                                         to_string(position_in(box, offset)), keys));
          }};
}

}  // namespace detail

AnyList list_blocks(const std::vector<AnyArray>& inputs, std::int64_t columns,
                    ReduceOptions options, ListKernel kernel, MergeRows merge) {
  if (columns < 1 || columns > max_list_columns) {
    throw UsageError(fmt::format("{}: a row has 1 to {} columns, not {}", options.name,
                                 max_list_columns, columns));
  }
  auto with_count = [columns, kernel = std::move(kernel)](
                        Chunk& chunk, std::span<const ConstBlock> in, std::span<const Block> out) {
    auto* count = reinterpret_cast<std::int64_t*>(out[0].data);
    kernel(chunk, in, count + columns, count);
  };
  return AnyList(detail::reducing_step(
      inputs, DType::int64, std::move(options),
      {{}, columns * size_of(DType::int64), true, std::move(merge)}, std::move(with_count)));
}

}  // namespace headrace
