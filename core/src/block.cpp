#include <fmt/format.h>

#include <headrace/block.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/runs.hpp>

namespace headrace {

void detail::require_view(DType dtype, int rank, DType wanted_dtype, int wanted_rank) {
  const bool are_its_records =
      is_struct(wanted_dtype) && dtype == record_dtype(size_of(wanted_dtype));
  if (dtype != wanted_dtype && dtype != stored_type(wanted_dtype) && !are_its_records) {
    throw UsageError(fmt::format("expected an array of {}, but it holds {}; {} it first",
                                 to_string(wanted_dtype), to_string(dtype),
                                 is_number(dtype) && is_number(wanted_dtype) ? "cast" : "map"));
  }
  if (wanted_rank != any_rank && rank != wanted_rank) {
    throw UsageError(fmt::format("expected an array of {} axes, but it has {}", wanted_rank, rank));
  }
}

void copy_box(const Block& to, const ConstBlock& from, const Box& part) {
  toolkit::Runs::between(to.box.shape, from.box.shape, part.shape, to.dtype)
      .copy(to.address_of(part.origin), from.address_of(part.origin));
}

}  // namespace headrace
