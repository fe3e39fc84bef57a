#include "ranks.hpp"

#include <algorithm>
#include <condition_variable>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <headrace/detail/network.hpp>
#include <headrace/signature.hpp>

#include "graph/identity.hpp"

namespace headrace::detail {

void require_one_job(const Cluster& cluster, const std::vector<Target>& targets,
                     const RunOptions& options) {
  if (cluster.size() == 1) return;
  if (options.resume) throw UsageError("a job on several ranks cannot be resumed");
  std::string job = signature_of(job_digest_of(targets, {}));
  for (const Source* source : sources_of(targets)) job += signature_of(source->name());
  if (std::ranges::count(cluster.gather(job), job) < cluster.size())
    throw UsageError("the ranks have been given different jobs, and must share one");
}

std::jthread listen_for_aborts(const Resources& resources, Failure& failure) {
  if (resources.cluster.size() == 1) return {};
  return std::jthread([&resources, &failure](const std::stop_token& stop) {
    const auto hears_abort = [&] {
      const std::unique_lock between_plans(resources.planning, std::try_to_lock);
      return between_plans && resources.cluster.network()->has_abort();
    };
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stop.stop_requested()) {
      if (hears_abort()) return failure.raise(std::make_exception_ptr(Abort{}));
      stopped.wait_for(lock, stop, std::chrono::milliseconds(20), [] { return false; });
    }
  });
}

Report report_of_all(const Cluster& cluster, Report own) {
  if (cluster.size() == 1) return own;
  constexpr std::array counts{&Report::chunks, &Report::bytes_read, &Report::bytes_taken_over,
                              &Report::bytes_written, &Report::exchange_bytes};
  nlohmann::json sent{{"peak", own.peak_host_bytes}, {"warnings", std::exchange(own.warnings, {})}};
  for (const auto count : counts) sent["counts"].push_back(std::exchange(own.*count, 0));
  for (const auto& [name, chunks, peak_bytes] : std::exchange(own.devices, {}))
    sent["devices"].push_back({name, chunks, peak_bytes});
  std::string bytes;
  nlohmann::json::to_cbor(sent, bytes);

  own.ranks = cluster.size();
  for (int rank = 0; const std::string& each : cluster.gather(bytes)) {
    const auto other = nlohmann::json::from_cbor(each);
    const auto named = [&](const std::string& text) {
      return fmt::format("rank {}: {}", rank, text);
    };
    own.peak_host_bytes = std::max(own.peak_host_bytes, other["peak"].get<std::int64_t>());
    for (std::size_t i = 0; i < counts.size(); ++i)
      own.*counts.at(i) += other["counts"][i].get<std::int64_t>();
    for (const auto& device : other["devices"])
      own.devices.push_back({named(device[0]), device[1], device[2]});
    for (const auto& warning : other["warnings"]) own.warnings.push_back(named(warning));
    ++rank;
  }
  return own;
}

}  // namespace headrace::detail
