#include "worker.hpp"

#include <algorithm>

#include <headrace/detail/assertion.hpp>

namespace headrace::detail {

Worker::~Worker() {
  // The steps' states go only once no kernel uses them, and draining makes their GPU current.
  const bool has_states = std::ranges::any_of(states_, std::not_fn(&StepState::empty));
  if (has_states || context_.run.failure) context_.device_context.compute->drain();
}

void Worker::run() {
  do {
    work_while_given();
  } while (!context_.run.failure && queue_.linger(worker_index_));
}

void Worker::work_while_given() {
  const Failure& failure = context_.run.failure;
  const auto fill_slots = [&] {
    while (std::ssize(loading_) < plan_.pipeline_slots && start_next()) {
    }
  };
  for (fill_slots(); !loading_.empty() && !failure; fill_slots()) {
    // The oldest writes are reading the output area that this chunk is about to write.
    if (std::ssize(writing_) == plan_.pipeline_slots) retire_oldest();
    if (!compute_oldest()) break;
    if (context_.run.overlap == Overlap::none) retire_oldest();
  }
  while (!writing_.empty() && !failure) retire_oldest();
  // Another has taken these over, but a device that fails to load them must not go unnoticed.
  for (InFlightChunk& dropped : loading_) {
    if (!failure) context_.during(dropped.chunk(), [&] { dropped.finish_transfers(); });
    context_.run.recorder.add_taken_over(dropped.bytes_read());
  }
}

bool Worker::start_next() {
  const auto chunk = context_.run.failure ? std::nullopt : queue_.take(worker_index_);
  if (!chunk) return false;
  context_.during(*chunk, [&] {
    InFlightChunk* previous = loading_.empty() ? nullptr : &loading_.back();
    loading_.emplace_back(plan_, pass_buffers_, context_, *chunk, next_slot())
        .start_loads(previous);
  });
  return true;
}

bool Worker::compute_oldest() {
  // Otherwise this chunk would write an output area that is still being written out.
  HEADRACE_ASSERT(std::ssize(writing_) < plan_.pipeline_slots);
  InFlightChunk& in_flight = loading_.front();
  bool wanted = false;
  context_.during(in_flight.chunk(), [&] {
    in_flight.finish_transfers();
    wanted = !context_.run.failure && queue_.begin(worker_index_) && run_kernels(in_flight) &&
             queue_.end(worker_index_);
    if (wanted) in_flight.start_writes();
  });
  if (wanted) writing_.splice(writing_.end(), loading_, loading_.begin());
  return wanted;
}

bool Worker::run_kernels(const InFlightChunk& in_flight) {
  const std::stop_token dismissal = queue_.dismissal(worker_index_);
  Stream& stream = *context_.device_context.compute;
  ErrorLog errors(*context_.device_context.error_slots);
  try {
    context_.finish(Stage::compute, in_flight.chunk(), *stream.launch([&](Executor executor) {
      executor.stop = dismissal;
      executor.errors = &errors;
      in_flight.compute(executor, states_);
    }));
    errors.call_handlers();
    return true;
  } catch (const Cancelled&) {
    if (!dismissal.stop_requested()) throw;
    stream.drain();
    return false;
  }
}

void Worker::retire_oldest() {
  const std::int64_t chunk = writing_.front().chunk();
  context_.during(chunk, [&] { writing_.front().finish_transfers(); });
  writing_.pop_front();
  if (context_.run.failure) return;
  ledger_.enter(chunk);
  context_.run.inputs.glance();
  const double share = static_cast<double>(plan_.grid[chunk].size()) /
                       static_cast<double>(plan_.graph.shape.product());
  context_.run.recorder.add_chunk(context_.device_context.number, share * plan_.graph.weight());
}

PipelineSlot Worker::next_slot() {
  const auto& [input, output, work, carried, external] = plan_.footprint;
  if (external > 0 && started_ == 0) {
    // An earlier pass may have left a workspace that has no room beside it.
    context_.device_context.free_workspace();
    const auto& memory = context_.run.resources.device_memories[context_.device_context.number];
    external_ = memory->meter().charge(external);
  }
  std::byte* memory = context_.device_context.workspace(plan_.device_bytes() - external);
  std::byte* slot = memory + work + carried + started_++ % plan_.pipeline_slots * (input + output);
  return {slot, slot + input, memory, memory + work};
}

}  // namespace headrace::detail
