#include "slab.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <headrace/detail/assembly.hpp>
#include <headrace/detail/profiler_range.hpp>

namespace headrace::detail {

Generations::Generations(const IterationState& state) {
  for (const IterationState::Field& field : state.fields) {
    current.push_back(field.current.get());
    spare.push_back(field.spare.get());
  }
  written = current;
  for (const auto& [store, whole] : state.sides) {
    if (!whole) written.push_back(store.get());
  }
}

void Generations::begin(const Substep& substep) {
  written.resize(substep.fields.size());
  std::ranges::transform(substep.fields, written.begin(), [&](int field) { return spare[field]; });
}

void Generations::end(const Substep& substep) {
  for (const int field : substep.fields) std::swap(current[field], spare[field]);
}

Slab::Slab(const WorkerContext& context, const IterationState& stores, const RankExchange& ranks,
           int number, StepState& state)
    : context_(context),
      stores_(stores),
      ranks_(ranks),
      number_(number),
      state_(state),
      regions_(stores.split().regions_of(number, stores.iteration().boundary)),
      halo_copies_(stores.split().halo_copies_from(number, stores.iteration().boundary)),
      unpadded_(blocks_of(Generations(stores).written)),
      fastest_(stores.iteration().substeps.size(), Clock::duration::max()) {}

Slab::~Slab() {
  if (context_.run.failure) context_.device_context.compute->drain();
}

void Slab::introduce(std::int64_t step, const Generations& generations) {
  context_.during(step, [&] {
    send(step, generations.written);
    finish_all(transfers_);
  });
}

void Slab::take_substep(std::int64_t step, std::size_t substep, const Generations& generations) {
  // A launch on the CPU returns only when it is done, so there the sending has to start first.
  const bool queues = context_.device_context.info().staged;
  // Errors and traces count the steps from 1.
  const std::int64_t label = step + 1;
  Launch borders;
  Launch interior;
  context_.during(label, [&] {
    borders = launch(step, substep, generations, regions_.borders);
    if (queues) interior = launch(step, substep, generations, {regions_.interior});
  });
  settle();
  context_.during(label, [&] {
    const Clock::duration border_time = finish(label, borders);
    send(label, generations.written);
    if (!queues) interior = launch(step, substep, generations, {regions_.interior});
    last_ = {label, substep, interior, border_time};
    finish_all(transfers_);
  });
  unpadded_ = blocks_of(generations.written);
}

void Slab::receive(std::int64_t step, RankExchange::Stores stores) const {
  context_.during(step, [&] { ranks_.upload(context_, step, number_, stores); });
}

void Slab::settle() {
  const Unsettled last = std::exchange(last_, {});
  if (!last.interior.event) return;
  context_.during(last.step, [&] {
    const Clock::duration interior = finish(last.step, last.interior);
    fastest_[last.substep] = std::min(fastest_[last.substep], last.borders + interior);
  });
}

Clock::duration Slab::fastest_step() const { return std::reduce(fastest_.begin(), fastest_.end()); }

Slab::Launch Slab::launch(std::int64_t step, std::size_t substep, const Generations& generations,
                          std::vector<Box> boxes) {
  const Iteration& iteration = stores_.iteration();
  std::erase_if(boxes, [](const Box& box) { return box.empty(); });
  Call call{.executor = {},
            .device = context_.device_context.number,
            .box = {},
            .scratch = {},
            .step = iteration.first_step + step};
  if (stores_.scratch) {
    const Block& scratch = stores_.scratch->part_on(call.device).block;
    call.scratch = {scratch.data, scratch.data + scratch.bytes()};
  }
  auto errors = std::make_shared<ErrorLog>(*context_.device_context.error_slots);
  EventPtr event = context_.device_context.compute->launch(
      [this, &iteration, &kernel = iteration.substeps[substep].kernel, call, errors,
       inputs = iteration.inputs_of(substep, inputs_of(generations)),
       outputs = blocks_of(generations.written), unpadded = std::exchange(unpadded_, {}),
       boxes = std::move(boxes)](const Executor& executor) mutable {
        const ProfilerRange range("compute");
        call.executor = executor;
        call.executor.stop = context_.run.failure.token();
        call.executor.errors = errors.get();
        for (const Block& block : unpadded)
          pad(call.executor, block, regions_.valid, regions_.needed, iteration.boundary);
        for (const Box& box : boxes) {
          call.box = box;
          context_.call(*stores_.iterated, call, state_,
                        [&](Chunk& chunk) { kernel(chunk, inputs, outputs); });
        }
      });
  return {std::move(event), std::move(errors)};
}

Clock::duration Slab::finish(std::int64_t step, const Launch& launched) const {
  const Clock::duration time = context_.finish(Stage::compute, step, *launched.event);
  launched.errors->call_handlers();
  return time;
}

void Slab::send(std::int64_t step, RankExchange::Stores stores) {
  for (const Store* store : stores) {
    for (const auto& [to, part, shift] : halo_copies_) {
      const Store::Part& receiver = store->parts()[to];
      Block own = store->parts()[number_].block;
      own.box.origin[stores_.split().axis] += shift;
      transfers_.emplace_back(context_, step, Placed{receiver.number, receiver.block},
                              Placed{context_.device_context.number, own}, part);
    }
  }
  ranks_.download(context_, step, number_, stores);
}

std::vector<ConstBlock> Slab::inputs_of(const Generations& generations) const {
  const std::vector<Block> fields = blocks_of(generations.current);
  std::vector<ConstBlock> inputs(fields.begin(), fields.end());
  for (const auto& [store, whole] : stores_.sides) {
    Block block = store->bytes() > 0 ? store->part_on(context_.device_context.number).block
                                     : Block{nullptr, store->dtype()};
    block.box = whole.value_or(block.box);
    inputs.emplace_back(block);
  }
  return inputs;
}

std::vector<Block> Slab::blocks_of(RankExchange::Stores stores) const {
  std::vector<Block> blocks(stores.size());
  std::ranges::transform(stores, blocks.begin(),
                         [&](const Store* store) { return store->parts()[number_].block; });
  return blocks;
}

}  // namespace headrace::detail
