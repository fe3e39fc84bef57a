#include "io_tasks.hpp"

#include <fmt/format.h>

#include <headrace/detail/file/reader.hpp>
#include <headrace/detail/profiler_range.hpp>

namespace headrace::detail {

void IoTasks::start(std::size_t count, const Endpoint* endpoint,
                    std::function<void(std::size_t, IoThread&)> run) {
  batch_.tasks = count;
  batch_.key = endpoint;
  batch_.threads = endpoint ? endpoint->threads : 0;
  batch_.node = &context_.device_context.info().cores;
  batch_.gives_way = endpoint != nullptr && endpoint->layout.sharded;
  const std::int64_t kept_bytes =
      endpoint && endpoint->is_read_again ? context_.run.resources.host_budget : 0;
  batch_.run = [this, kept_bytes, run = std::move(run)](std::size_t task, IoThread& thread) {
    Failure& failure = context_.run.failure;
    if (failure) return;
    const KeepInCache keeping(kept_bytes);
    failure.guard([&] { context_.during(chunk_, [&] { run(task, thread); }); });
  };
  context_.run.pool.submit(batch_);
}

void IoTasks::call(Stage stage, const std::string& owner, const Box& box, const IoThread& thread,
                   const std::function<void()>& body) const {
  const ProfilerRange range(to_string(stage).c_str());
  const auto begin = Clock::now();
  locate_errors<IoError>(
      [&] { return fmt::format("could not {} {} of {}", to_string(stage), to_string(box), owner); },
      body);
  record(stage, thread, begin);
}

EventPtr copy_bytes(Stream& stream, std::byte* to, const std::byte* from, std::int64_t bytes) {
  const Box box = Box::whole({bytes});
  return stream.copy({to, DType::uint8, box}, {from, DType::uint8, box}, box);
}

}  // namespace headrace::detail
