#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "chunking.hpp"
#include "io_budget.hpp"
#include "storage/store.hpp"

namespace headrace::detail {

/// What is left of a runtime's budgets at one point of a plan, as stores come and go.
class MemoryBudget {
 public:
  /// What a store takes from each budget.
  struct Claim {
    std::vector<std::int64_t> devices;
    std::int64_t host = 0;
    std::int64_t pinned = 0;
    std::int64_t scratch = 0;
  };

  /// @param job_devices the devices that run the job's passes.
  /// @throws BudgetError if the job's sources and sinks take too much.
  MemoryBudget(const Resources& resources, std::vector<int> job_devices,
               const std::vector<Target>& targets);

  /// Returns nothing unless they fit with room to spare for passes, or in a cluster.
  /// @param item_bytes of one element of each of the arrays together.
  [[nodiscard]] std::optional<Split> spread(const Shape& shape, std::int64_t item_bytes) const;

  /// Lists the devices that may hold arrays, each with the planes that fit there.
  /// @param other_bytes is what each device needs besides.
  [[nodiscard]] std::vector<Split::Candidate> candidates(const Shape& shape, int axis,
                                                         const Index& halo, std::int64_t item_bytes,
                                                         std::int64_t other_bytes = 0) const;

  /// Counts those devices, and says whether they are all one card, and so equally fast.
  [[nodiscard]] int holders() const { return static_cast<int>(holders_.size()); }
  [[nodiscard]] bool holders_are_one_card() const;

  /// Host memory if so many bytes fit there, or else scratch files.
  [[nodiscard]] Site::Place place_off_devices(std::int64_t bytes) const;

  /// The same for an array, of which in a cluster each rank holds a share.
  /// @param item_bytes of one element of it, and of any others that go with it.
  [[nodiscard]] Site site_off_devices(const Shape& shape, std::int64_t item_bytes) const;

  /// Whether the scratch folder has room for so many bytes more.
  [[nodiscard]] bool can_spill(std::int64_t bytes) const;

  /// @param candidates for a store on devices whose slabs may grow to their capacities.
  Claim take(const Store& store, const std::vector<Split::Candidate>& candidates);
  void give_back(const Claim& claim) { add(claim, -1); }

  /// Takes for good what the kept states of these nodes have yet to allocate.
  void take_for_states(const std::vector<const Node*>& nodes);

  /// Takes for good a part of the host memory that is left, and at most so many bytes.
  /// @return what it has taken.
  std::int64_t take_some_host(std::int64_t most);

  [[nodiscard]] Machine machine(int pipeline_slots) const;

  /// Applies to the graphs that follow.
  void shrink_storage_chunks(int halvings) { halvings_ = halvings; }

  /// One for each shape among the targets, whose sources may use what is left of the host budget.
  [[nodiscard]] std::vector<PassGraph> graphs(const std::vector<Target>& targets) const;

  /// Notes host memory that is held for the length of one pass.
  void lend(std::int64_t bytes) { peak_.host = std::max(peak_.host, taken_.host + bytes); }

  [[nodiscard]] const Resources& resources() const { return resources_; }
  [[nodiscard]] const Cluster& cluster() const { return resources_.cluster; }

  /// The smallest among the job's devices.
  [[nodiscard]] std::int64_t device_budget() const;
  [[nodiscard]] std::int64_t most_on_a_device() const;

  /// Returns the most that was taken of the host, pinned memory and scratch files.
  [[nodiscard]] const Claim& peak() const { return peak_; }

 private:
  [[nodiscard]] Claim claim_of(const Store& store,
                               const std::vector<Split::Candidate>& candidates) const;
  void add(const Claim& claim, int sign);
  [[nodiscard]] std::int64_t left_on(int device) const {
    return budgets_[device] - taken_.devices[device];
  }

  const Resources& resources_;
  IoBudget io_budget_;
  std::vector<int> job_devices_;
  std::vector<int> holders_;
  std::vector<std::int64_t> budgets_;  ///< Each device has one.
  std::set<const KeptStates*> states_;
  Claim taken_;
  Claim peak_;
  int halvings_ = 0;
};

}  // namespace headrace::detail
