#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <headrace/error.hpp>
#include <headrace/list.hpp>
#include <headrace/reduction.hpp>
#include <headrace/sink.hpp>

namespace headrace {

/// Where a job leaves the value of a reduction, or an array that persists.
template <class T>
class Result {
 public:
  /// @throws UsageError until the job has run to its end.
  [[nodiscard]] const T& get() const {
    const std::optional<T>& value = *value_;
    if (!value) throw UsageError("this result's job has not been run");
    return *value;
  }

 private:
  friend class Job;

  std::shared_ptr<std::optional<T>> value_ = std::make_shared<std::optional<T>>();
};

/// What one run is to produce. Results of one shape share one read of their inputs. A job shares
/// the ownership of its arrays and sinks. One thread builds it, and it may be run more than once.
class Job {
 public:
  /// @throws UsageError if there is no sink, or the job writes to it already.
  void write(const AnyArray& array, std::shared_ptr<Sink> sink);

  void write(const AnyList& list, std::shared_ptr<Sink> sink);

  template <class T>
  Result<T> compute(const Reduction<T>& reduction) {
    Result<T> result;
    targets_.push_back(
        reduction.target([value = result.value_](T total) { value->emplace(std::move(total)); }));
    return result;
  }

  /// Keeps an array spread over the devices, so that later jobs neither read nor compute it again.
  /// One that does not fit there is kept in host memory, or else in a scratch file. It counts
  /// towards the runtime's budgets until it, and all arrays made from it, are destroyed.
  template <std::derived_from<AnyArray> A>
  Result<A> persist(const A& array) {
    Result<A> result;
    keep(array, [value = result.value_](const AnyArray& kept) { value->emplace(kept); });
    return result;
  }

  /// The same for a list, whose array then has a known shape.
  Result<AnyArray> persist(const AnyList& list) { return persist_rows<AnyArray>(list); }

  template <class T>
  Result<Array<T>> persist(const List<T>& list) {
    return persist_rows<Array<T>>(list);
  }

  [[nodiscard]] const std::vector<detail::Target>& targets() const { return targets_; }

 private:
  template <class A>
  Result<A> persist_rows(const AnyList& list) {
    Result<A> result;
    add(list, [value = result.value_](Job& job, const AnyArray& array) {
      job.keep(array, [value](const AnyArray& kept) { value->emplace(kept); });
    });
    return result;
  }

  void claim(const std::shared_ptr<Sink>& sink);
  void add(const AnyList& list, const std::function<void(Job&, const AnyArray&)>& use);
  void keep(const AnyArray& array, const std::function<void(const AnyArray&)>& deliver);

  std::vector<detail::Target> targets_;
  std::vector<const Sink*> written_;  ///< The caller's sinks, which a target may have wrapped.
};

/// Adds to a job what is wanted of a Feed's frames. It is called as the run begins, with a first
/// extent that stands for no end, and again with the true one once the feed is closed. Both calls
/// add the same results in the same order. The first one's sinks are written, and the second one's
/// `Result`s are filled.
using LiveJob = std::function<void(Job& job, const AnyArray& frames)>;

}  // namespace headrace
