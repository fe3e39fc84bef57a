#pragma once

#include <cstdint>
#include <vector>

#include "storage/endpoint.hpp"

namespace headrace::detail {

/// Cuts a box into pieces of at most `limit` elements, as long in their last axes as can be. A
/// piece is made of whole storage chunks, or lies within one, next in order to the others of that
/// one.
std::vector<Box> cut_into_pieces(const Box& box, const Layout& layout, std::int64_t limit);

/// The pieces that one I/O thread moves, one after another.
struct IoTask {
  Box box;
  std::size_t begin;
  std::size_t end;
};

/// Pieces that lie in one storage chunk which is decoded whole make one task, since other threads
/// would only wait for that. The endpoint is null for an exchange.
std::vector<IoTask> tasks_for(const std::vector<Box>& pieces, const Endpoint* endpoint);

}  // namespace headrace::detail
