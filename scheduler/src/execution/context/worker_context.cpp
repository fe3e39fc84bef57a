#include "worker_context.hpp"

#include <algorithm>

#include <headrace/detail/profiler_range.hpp>

#include "storage/kept_states.hpp"

namespace headrace::detail {

void RunContext::on_each(const std::vector<int>& devices,
                         const std::function<void(int worker_index)>& body) const {
  // The bodies may wait for each other, so none begins unless every thread is there and bound.
  std::vector<std::function<void()>> tasks;
  std::vector<ThreadKeeper::Lease> threads;
  const auto run_all = [&](const auto& work) {
    tasks.clear();
    for (int worker_index = 0; worker_index < std::ssize(devices); ++worker_index)
      tasks.emplace_back(
          [this, work, worker_index] { failure.guard([&] { work(worker_index); }); });
    for (std::size_t i = 0; i < threads.size(); ++i) threads[i]->start(tasks[i]);
    for (const ThreadKeeper::Lease& thread : threads) thread->wait();
  };
  failure.guard([&] {
    for (const int device : devices) threads.push_back(device_contexts[device].threads->take());
    if (!std::ranges::all_of(threads, [](const auto& thread) { return thread->is_prepared; })) {
      run_all([&](int worker_index) {
        resources_served = &resources;
        device_contexts[devices[worker_index]].bind();
        threads[worker_index]->is_prepared = true;
      });
    }
    if (!failure) run_all([&body](int worker_index) { body(worker_index); });
  });
}

void WorkerContext::call(const Node& step, Call call, StepState& state,
                         const std::function<void(Chunk&)>& kernel) const {
  const auto with = [&](StepState& chosen) {
    call.state = &chosen;
    Chunk chunk(call);
    kernel(chunk);
    check_launch(call.executor);
  };
  const ProfilerRange range(step.name.c_str());
  call.executor.errors->begin_step(step.name);
  locate_errors<KernelError>([&] { return step.name; },
                             [&] {
                               step.state ? step.state->states().use(run.resources,
                                                                     device_context.number, with)
                                          : with(state);
                             });
}

}  // namespace headrace::detail
