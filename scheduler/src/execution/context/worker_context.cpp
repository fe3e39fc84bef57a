#include "worker_context.hpp"

#include <latch>
#include <thread>

namespace headrace::detail {

void RunContext::on_each(const std::vector<int>& devices,
                         const std::function<void(int worker_index)>& body) const {
  // The bodies may wait for each other, so none begins unless every thread has been started.
  std::latch started(1);
  bool complete = false;
  std::vector<std::jthread> threads;
  failure.guard([&] {
    for (int worker_index = 0; worker_index < std::ssize(devices); ++worker_index) {
      threads.emplace_back([&, worker_index] {
        failure.guard([&] { device_contexts[devices[worker_index]].bind(); });
        started.wait();
        if (complete) failure.guard([&] { body(worker_index); });
      });
    }
  });
  complete = !failure;
  started.count_down();
}

}  // namespace headrace::detail
