#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <vector>

#include <headrace/job.hpp>

namespace headrace {

/// What `Passes::consume` gives its function, for the length of that call.
struct ListRows {
  /// They are as the list's kernel has made them. `read` needs no scratch.
  const Source& rows;
  /// Gives zeroed memory on the host, which the caller owns. Past its share of the host budget,
  /// that is a mapping of a scratch file. It throws IoError.
  std::function<std::shared_ptr<std::byte>(std::int64_t bytes)> allocate;
  std::stop_token stop;
};

/// What a step that needs all of its input adds passes with, while a job is planned. They run in
/// the order in which they are added, before anything that uses the step's result.
class Passes {
 public:
  virtual ~Passes() = default;

  /// The size of a box of input that is likely to fit a device, with a few steps behind it.
  [[nodiscard]] virtual std::int64_t chunk_bytes() const = 0;

  /// The smallest box in which an array is read without waste.
  [[nodiscard]] virtual Shape grain_of(const AnyArray& array) const = 0;

  /// Whether an array is made from the frames of a Feed. Only one pass can read those, and it can
  /// store nothing.
  [[nodiscard]] virtual bool is_live(const AnyArray& array) const = 0;

  /// Into how many runs a step with a `Carry` had best cut its axis, so that all devices have work.
  /// It is 0 if no step may carry: with a feed, ranks, resuming or unlike devices, or when the job
  /// is planned again because a later step needs more of a carried result than its own chunk.
  [[nodiscard]] virtual std::int64_t carried_runs() const = 0;

  /// Keeps arrays in host memory or, past that budget, in scratch files. Those of one shape share a
  /// pass. They can be read once that has run, and until the job ends. In a cluster each rank holds
  /// a share, so they can be read only as the inputs of steps.
  virtual std::vector<std::shared_ptr<const Source>> store(const std::vector<AnyArray>& arrays) = 0;

  /// The same for arrays of one shape, spread over the devices. If those lack the room it adds no
  /// pass, and returns nothing.
  virtual std::vector<std::shared_ptr<const Source>> store_all_on_devices(
      const std::vector<AnyArray>& arrays) = 0;

  /// The same for one array. It returns null if the devices lack the room.
  std::shared_ptr<const Source> store_on_devices(const AnyArray& array) {
    const std::vector<std::shared_ptr<const Source>> stored = store_all_on_devices({array});
    return stored.empty() ? nullptr : stored[0];
  }

  /// Frees a stored array as soon as the passes that have been added so far have run.
  virtual void release(const std::shared_ptr<const Source>& stored) = 0;

  /// The kernels and reductions of later passes may `get` the result.
  template <class T>
  Result<T> compute(const Reduction<T>& reduction) {
    Job job;
    Result<T> result = job.compute(reduction);
    add(job);
    return result;
  }

  /// Adds a pass for a list, and then calls `use` on the host, before any later pass begins. In a
  /// cluster every rank is given all rows.
  /// @param most_bytes is the most that `use` allocates.
  virtual void consume(const AnyList& list, std::int64_t most_bytes,
                       std::function<void(const ListRows&)> use) = 0;

 private:
  virtual void add(const Job& job) = 0;
};

/// What a step in passes gives.
struct PassesOptions {
  std::string name{"in_passes"};
  Shape shape{};
  DType dtype{};
  /// What the kernels that it adds can run on.
  RunsOn runs_on{RunsOn::any};
  /// Differs if the passes would give other values. See `signature_of`.
  std::string signature{};
  /// Only built-in steps set this.
  std::optional<toolkit::Fingerprint> fingerprint{};
};

using BuildPasses = std::function<AnyArray(Passes& passes, const std::vector<AnyArray>& inputs)>;

/// A step whose passes depend on the budgets. `build` is called whenever a job is planned, and
/// reads no array but the inputs that it is given. It returns the result, which is lazy like any.
/// The axes of the step's result have no names unless `with_metadata` gives them some.
AnyArray in_passes(const std::vector<AnyArray>& inputs, const PassesOptions& options,
                   BuildPasses build);

/// The same for a reduction, which `build(Passes&, const AnyArray& input)` returns.
template <class Build>
auto reduce_in_passes(const AnyArray& input, const Build& build,
                      const std::string& signature = {}) {
  using Built = std::invoke_result_t<Build, Passes&, const AnyArray&>;
  return Built(
      [input, signature, build = std::decay_t<Build>(build)](const Built::Deliver& deliver) {
        const auto expand = [build, deliver](Passes& passes, const AnyArray& array) {
          return build(passes, array).target(deliver);
        };
        return detail::Target{input.node(), nullptr, nullptr, expand, signature};
      });
}

}  // namespace headrace
