#include "heartbeat.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace headrace::detail {
namespace {

constexpr int beat_tag = 1;
constexpr int stopped_tag = 2;
constexpr int lost_tag = 3;

constexpr std::chrono::seconds beat_period{1};
/// MPI moves messages only while it is called, and takes several calls to make a connection.
constexpr std::chrono::milliseconds poll_period{50};
constexpr std::chrono::microseconds poll_period_when_stopping{200};

}  // namespace

Heartbeat::Heartbeat(MPI_Comm world, std::int64_t timeout) : timeout_(timeout) {
  int size = 0;
  MPI_Comm_dup(world, &world_);
  MPI_Comm_rank(world_, &rank_);
  MPI_Comm_size(world_, &size);
  silences_.assign(size, 0);
  silences_[rank_].reset();

  // The first thing that MPI_Finalize does is to delete the attributes of MPI_COMM_SELF.
  const auto on_delete = [](MPI_Comm /*self*/, int /*key*/, void* heartbeat, void* /*state*/) {
    static_cast<Heartbeat*>(heartbeat)->stop();
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &finalize_key_, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, finalize_key_, this);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Heartbeat::~Heartbeat() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0) return;
  MPI_Comm_delete_attr(MPI_COMM_SELF, finalize_key_);
  MPI_Comm_free_keyval(&finalize_key_);
  if (!lost_rank()) MPI_Comm_free(&world_);
}

void Heartbeat::stop() { thread_ = {}; }

std::optional<int> Heartbeat::lost_rank() const {
  const int rank = lost_;
  return rank == nobody ? std::nullopt : std::optional(rank);
}

void Heartbeat::run(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  auto next_beat = std::chrono::steady_clock::now();
  for (bool beating = true; !lost_rank();) {
    if (beating && stop.stop_requested()) {
      send_to_all(stopped_tag);
      beating = false;
    }
    receive();
    const auto is_beating = [](const auto& silence) { return silence.has_value(); };
    if (lost_rank() || (!beating && std::ranges::none_of(silences_, is_beating))) return;
    if (const auto now = std::chrono::steady_clock::now(); now >= next_beat) {
      next_beat = now + beat_period;
      if (beating) send_to_all(beat_tag);
      count_silence();
    }
    if (beating) {
      stopped.wait_for(lock, stop, poll_period, [] { return false; });
    } else {
      std::this_thread::sleep_for(poll_period_when_stopping);
    }
  }
}

void Heartbeat::send_to_all(int tag) {
  for (int rank = 0; rank < std::ssize(silences_); ++rank) {
    if (rank == rank_) continue;
    MPI_Request request{};
    MPI_Isend(&announced_, tag == lost_tag ? 1 : 0, MPI_INT, rank, tag, world_, &request);
    MPI_Request_free(&request);
  }
}

void Heartbeat::receive() {
  while (!lost_rank()) {
    int found = 0;
    MPI_Status status{};
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world_, &found, &status);
    if (found == 0) return;
    int named = nobody;
    MPI_Recv(&named, 1, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, world_, MPI_STATUS_IGNORE);
    if (status.MPI_TAG == beat_tag) silences_[status.MPI_SOURCE] = 0;
    if (status.MPI_TAG == stopped_tag) silences_[status.MPI_SOURCE].reset();
    if (status.MPI_TAG == lost_tag) lost_ = named;
  }
}

void Heartbeat::count_silence() {
  for (int rank = 0; rank < std::ssize(silences_) && timeout_ > 0; ++rank) {
    std::optional<std::int64_t>& silence = silences_[rank];
    if (!silence || ++*silence <= timeout_) continue;
    // The ranks on this side are told, or the launcher might end them before they know the cause.
    announced_ = rank;
    send_to_all(lost_tag);
    lost_ = rank;
    return;
  }
}

}  // namespace headrace::detail
