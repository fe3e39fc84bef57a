#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <thread>

#include <fmt/format.h>
#include <mpi.h>

#include <headrace/detail/network.hpp>
#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "heartbeat.hpp"
#include "launcher.hpp"

namespace headrace {
namespace {

constexpr int message_tag = 1;
constexpr int abort_tag = 2;

bool holds(int (*question)(int*)) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

/// It outlasts the network that met the loss.
bool& has_lost_a_rank() {
  static bool lost = false;
  return lost;
}

std::int64_t rank_timeout() {
  const char* text = std::getenv("HEADRACE_RANK_TIMEOUT");
  if (text == nullptr) return 60;
  const std::optional<std::int64_t> seconds = detail::to_integer(text);
  // A rank sends a beat each second, so a limit of 1 would end sound jobs.
  if (seconds && (*seconds == 0 || *seconds >= 2)) return *seconds;
  throw UsageError(fmt::format(
      "HEADRACE_RANK_TIMEOUT is '{}', and must be whole seconds from 2 up, or 0 for no limit",
      text));
}

/// Once a rank is lost, nothing here lets MPI make progress again. Requests that were given up
/// would otherwise use buffers that are gone.
class MpiNetwork final : public detail::Network {
 public:
  MpiNetwork() : owns_mpi_(!holds(MPI_Initialized)) {
    if (holds(MPI_Finalized)) throw UsageError("MPI has been finalised; join once, and keep that");
    if (has_lost_a_rank()) throw IoError("a rank has been lost, so MPI cannot be used again");
    std::int64_t timeout = rank_timeout();
    int level = 0;
    owns_mpi_ ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level)
              : MPI_Query_thread(&level);
    if (level < MPI_THREAD_SERIALIZED)
      throw UsageError("initialise MPI with MPI_THREAD_SERIALIZED or more, or leave it to join");
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_size(world_, &size_);
    // Launchers pass the environment on to other machines only if they are asked to.
    MPI_Bcast(&timeout, 1, MPI_INT64_T, 0, world_);
    if (level == MPI_THREAD_MULTIPLE) heartbeat_.emplace(world_, timeout);
  }

  MpiNetwork(const MpiNetwork&) = delete;
  MpiNetwork& operator=(const MpiNetwork&) = delete;

  ~MpiNetwork() override {
    if (heartbeat_) heartbeat_->stop();
    if (lost_rank()) {
      has_lost_a_rank() = true;
      // The first rank to exit makes the launcher end the others, which may still be cleaning up.
      std::this_thread::sleep_for(std::chrono::seconds(3));
      return;
    }
    if (holds(MPI_Finalized)) return;
    heartbeat_.reset();
    MPI_Comm_free(&world_);
    if (owns_mpi_) MPI_Finalize();
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  std::vector<std::string> gather(const std::string& own) override {
    const std::scoped_lock lock(mutex_);
    // A program that initialised MPI may finalise it while a cluster is still in scope.
    if (holds(MPI_Finalized)) return {static_cast<std::size_t>(size_), own};
    require_all_ranks();
    const auto length = static_cast<int>(own.size());
    std::vector<int> lengths(size_);
    MPI_Request request{};
    MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, world_, &request);
    wait_for({&request, 1}, Waiting::dozes);

    std::vector<int> begins(size_);
    std::exclusive_scan(lengths.begin(), lengths.end(), begins.begin(), 0);
    std::string all(begins.back() + lengths.back(), '\0');
    MPI_Iallgatherv(own.data(), length, MPI_CHAR, all.data(), lengths.data(), begins.data(),
                    MPI_CHAR, world_, &request);
    wait_for({&request, 1}, Waiting::spins);
    std::vector<std::string> words(size_);
    for (int rank = 0; rank < size_; ++rank) words[rank] = all.substr(begins[rank], lengths[rank]);
    return words;
  }

  void send_and_receive(int to, std::span<const std::byte> sent, int from,
                        std::span<std::byte> received) override {
    const std::scoped_lock lock(mutex_);
    require_all_ranks();
    std::array<MPI_Request, 2> requests{};
    MPI_Irecv(received.data(), static_cast<int>(received.size()), MPI_BYTE,
              received.empty() ? MPI_PROC_NULL : from, message_tag, world_, &requests.front());
    MPI_Isend(sent.data(), static_cast<int>(sent.size()), MPI_BYTE,
              sent.empty() ? MPI_PROC_NULL : to, message_tag, world_, &requests.back());
    wait_for(requests, Waiting::spins);
  }

  void broadcast_abort() override {
    const std::scoped_lock lock(mutex_);
    require_all_ranks();
    for (int rank = 0; rank < size_; ++rank) {
      if (rank == rank_) continue;
      MPI_Request request{};
      MPI_Isend(nullptr, 0, MPI_BYTE, rank, abort_tag, world_, &request);
      MPI_Request_free(&request);
    }
  }

  bool has_abort() override {
    const std::scoped_lock lock(mutex_);
    if (lost_rank()) return true;
    int heard = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, abort_tag, world_, &heard, MPI_STATUS_IGNORE);
    return heard != 0;
  }

  void clear_abort(int from) override {
    const std::scoped_lock lock(mutex_);
    require_all_ranks();
    MPI_Request request{};
    MPI_Irecv(nullptr, 0, MPI_BYTE, from, abort_tag, world_, &request);
    wait_for({&request, 1}, Waiting::spins);
  }

 private:
  /// A transfer moves only while MPI is called. A wait for a rank that is late leaves it the core.
  enum class Waiting : std::uint8_t { spins, dozes };

  [[nodiscard]] std::optional<int> lost_rank() const {
    return heartbeat_ ? heartbeat_->lost_rank() : std::nullopt;
  }

  void require_all_ranks() const {
    if (const auto rank = lost_rank()) {
      throw IoError(
          fmt::format("rank {} no longer answers, so its machine or the network has failed; "
                      "HEADRACE_RANK_TIMEOUT sets how many seconds to wait",
                      *rank));
    }
  }

  void wait_for(std::span<MPI_Request> requests, Waiting waiting) const {
    const auto began = std::chrono::steady_clock::now();
    for (int done = 0;; require_all_ranks()) {
      MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
      if (done != 0) return;
      if (waiting == Waiting::spins) continue;
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(
          (std::chrono::steady_clock::now() - began) / 16, std::chrono::milliseconds(1)));
    }
  }

  bool owns_mpi_;
  MPI_Comm world_{};
  int rank_ = 0;
  int size_ = 1;
  std::mutex mutex_;
  std::optional<detail::Heartbeat> heartbeat_;
};

/// It is null for a single task, which does without MPI: only one program of a launch may start it.
std::unique_ptr<detail::Network> network_of_launch() {
  if (holds(MPI_Initialized)) return std::make_unique<MpiNetwork>();
  const detail::Launch launch = detail::find_launch();
  if (launch.tasks == 1) return nullptr;
  if (!launch.offers_mpi)
    detail::refuse_launch(launch, "without MPI (which srun gives with --mpi=pmix or --mpi=pmi2)");
  auto network = std::make_unique<MpiNetwork>();
  // An MPI that does not understand the launcher makes each task a world of its own.
  if (network->size() == 1)
    detail::refuse_launch(launch, "it belongs to another MPI than this build's");
  return network;
}

}  // namespace

Cluster Cluster::join() {
  static std::weak_ptr<Collectives> joined;
  Cluster cluster;
  cluster.collectives_ = joined.lock();
  if (cluster.collectives_) return cluster;
  if (auto network = network_of_launch()) cluster = Cluster(std::move(network));
  joined = cluster.collectives_;
  return cluster;
}

}  // namespace headrace
