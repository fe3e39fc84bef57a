// The runtime's calls for streams and events.

#include <utility>

#include "machine.hpp"

using namespace headrace::stand_in;

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  current_card();
  *leastPriority = 0;
  *greatestPriority = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned /*flags*/,
                                         int /*priority*/) {
  const auto lock = lock_machine();
  machine().streams.insert(*pStream = new CUstream_st{current_card()});
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto lock = lock_machine();
  require(machine().streams.contains(stream), "a stream exists while it is waited for");
  require(stream->advance(), "nothing waits without a deadline for a copy that never ends");
  return noted(machine().cards[stream->card].fault);
}

cudaError_t cudaDeviceSynchronize() {
  const auto lock = lock_machine();
  for (CUstream_st* stream : machine().streams) {
    require(stream->card != current_card() || stream->advance(),
            "nothing waits without a deadline for a copy that never ends");
  }
  return noted(machine().cards[current_card()].fault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  const auto lock = lock_machine();
  machine().streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  const auto lock = lock_machine();
  machine().events.insert(*event = new CUevent_st{current_card()});
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const auto lock = lock_machine();
  require(machine().events.erase(event) == 1, "an event is destroyed once");
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto lock = lock_machine();
  require(machine().events.contains(event) && machine().streams.contains(stream),
          "an event and its stream exist when it is recorded");
  require(event->card == stream->card && stream->card == current_card(),
          "an event is recorded on a stream of its own GPU, which is current");
  event->mark = std::make_shared<Mark>(Mark{stream});
  stream->queue.emplace_back([mark = event->mark, modelled = stream->modelled_time] {
    mark->reached = Time::clock::now() + modelled;
  });
  return noted(machine().cards[stream->card].fault);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const auto lock = lock_machine();
  current_card();
  require(machine().events.contains(event) && event->mark,
          "an event is recorded before it is queried");
  Mark& mark = *event->mark;
  if (!mark.reached && std::exchange(mark.queried, true)) mark.stream->advance(&mark);
  return noted(mark.reached ? machine().cards[event->card].fault : cudaErrorNotReady);
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  const auto lock = lock_machine();
  require(start->card == end->card, "two events that are compared are of one GPU");
  const std::optional<Time> from = start->mark->reached;
  const std::optional<Time> to = end->mark->reached;
  if (!from || !to) return noted(cudaErrorNotReady);
  *ms = std::chrono::duration<float, std::milli>(*to - *from).count();
  return cudaSuccess;
}
