#include <algorithm>

#include <headrace/job.hpp>
#include <headrace/metadata.hpp>

#include "fill_value_sink.hpp"
#include "merge_tree.hpp"
#include "node.hpp"

namespace headrace {

void Job::claim(const std::shared_ptr<Sink>& sink) {
  if (!sink) throw UsageError("a job needs a sink to write to, but was given a null pointer");
  if (std::ranges::count(written_, sink.get()) > 0)
    throw UsageError("this job writes to " + sink->name() + " already");
  written_.push_back(sink.get());
}

void Job::write(const AnyList& list, std::shared_ptr<Sink> sink) {
  claim(sink);
  add(list, [sink = std::move(sink)](Job& job, const AnyArray& array) { job.write(array, sink); });
}

void Job::add(const AnyList& list, const std::function<void(Job&, const AnyArray&)>& use) {
  targets_.push_back({.node = list.node(),
                      .sink = nullptr,
                      .use_rows = [steps = list.steps(), use](Job& job, const AnyArray& rows) {
                        use(job, steps(rows));
                      }});
}

void Job::write(const AnyArray& array, std::shared_ptr<Sink> sink) {
  claim(sink);
  detail::NodePtr node = array.node();
  if (node->make_filled && sink->declares_fill_value()) {
    const auto fill = std::make_shared<FillValue>(array.dtype());
    const auto filled = std::make_shared<detail::Node>(*node->make_filled(fill).node());
    filled->fill = fill;
    node = filled;
    sink = std::make_shared<detail::FillValueSink>(std::move(sink), fill);
  }
  targets_.push_back({.node = std::move(node),
                      .sink = std::move(sink),
                      .metadata = std::make_shared<const Metadata>(array.metadata())});
}

void Job::keep(const AnyArray& array, const std::function<void(const AnyArray&)>& deliver) {
  const auto as_the_array = [array, deliver](const AnyArray& kept) {
    deliver(kept.with_metadata(array.metadata().load()));
  };
  targets_.push_back({array.node(), nullptr, as_the_array});
}

detail::Target detail::target_of(const Reducer& reducer,
                                 std::function<void(const Reducer::Partial&)> deliver) {
  const auto tree = std::make_shared<MergeTree>(reducer, std::move(deliver));
  return {.node = reducer.partials, .sink = tree, .merge_tree = tree.get()};
}

}  // namespace headrace
