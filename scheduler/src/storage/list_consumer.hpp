#pragma once

#include <memory>

#include <headrace/passes.hpp>

#include "list_store.hpp"

namespace headrace::detail {

/// Wraps a list's store in a sink that hands the rows to `use` as it finishes, and then frees them.
/// @param host_bytes is what `use` may allocate of the host budget. The resources must outlive it.
std::shared_ptr<Sink> list_consumer(std::shared_ptr<ListStore> store, const Resources& resources,
                                    std::int64_t host_bytes,
                                    std::function<void(const ListRows&)> use);

}  // namespace headrace::detail
