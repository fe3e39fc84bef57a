#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "execution/transfer.hpp"
#include "rank_exchange.hpp"

namespace headrace::detail {

/// The stores that one substep reads and writes. Between substeps, the fields change stores.
struct Generations {
  explicit Generations(const IterationState& state);

  /// Sets `written` for a substep.
  void begin(const Substep& substep);

  /// Makes those the current ones.
  void end(const Substep& substep);

  std::vector<const Store*> current;
  std::vector<const Store*> spare;
  /// These have halos to deliver. At first they are all fields, and the side arrays that are split.
  std::vector<const Store*> written;
};

/// One device's part of an iteration whose state lies on the devices, driven by that device's
/// thread.
///
/// A substep computes the borders, and sends them into the neighbours' halos while the interior
/// computes. All slabs must end a call before any begins the next. The interior is still running
/// then, and the next substep queues behind it, so the device never waits while the exchange is the
/// shorter of the two. Nothing clashes, since the interior touches no plane that is sent or
/// received.
class Slab {
 public:
  /// @param state is what the kernels keep on the device, unless they have a KeptState.
  Slab(const WorkerContext& context, const IterationState& stores, const RankExchange& ranks,
       int number, StepState& state);
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  /// Sends the borders of the fields and of the side arrays, before the first step on a split.
  void introduce(std::int64_t step, const Generations& generations);

  /// @param step is the number of the steps that have been taken before.
  void take_substep(std::int64_t step, std::size_t substep, const Generations& generations);

  /// Takes what other ranks have sent for the last of those two calls.
  void receive(std::int64_t step, RankExchange::Stores stores) const;

  /// Waits for the last interior.
  void settle();

  /// The least time that the kernels of a step have taken.
  [[nodiscard]] Clock::duration fastest_step() const;

 private:
  struct Launch {
    EventPtr event;
    std::shared_ptr<ErrorLog> errors;
  };

  /// Enqueues a substep's kernel for some boxes, after filling the edges of the blocks that lack
  /// them.
  Launch launch(std::int64_t step, std::size_t substep, const Generations& generations,
                std::vector<Box> boxes);

  /// Waits for a launch, throws what its kernels have reported, and returns the time that it took.
  [[nodiscard]] Clock::duration finish(std::int64_t step, const Launch& launched) const;

  void send(std::int64_t step, RankExchange::Stores stores);

  [[nodiscard]] std::vector<ConstBlock> inputs_of(const Generations& generations) const;
  [[nodiscard]] std::vector<Block> blocks_of(RankExchange::Stores stores) const;

  WorkerContext context_;
  const IterationState& stores_;
  const RankExchange& ranks_;
  int number_;
  StepState& state_;
  Split::Regions regions_;
  std::vector<Split::HaloCopy> halo_copies_;
  std::vector<Block> unpadded_;

  struct Unsettled {
    std::int64_t step = 0;
    std::size_t substep = 0;
    Launch interior;
    Clock::duration borders{};
  } last_;

  std::vector<Clock::duration> fastest_;  ///< Each substep has one.
  std::list<Transfer> transfers_;
};

}  // namespace headrace::detail
