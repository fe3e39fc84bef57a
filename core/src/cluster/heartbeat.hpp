#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include <mpi.h>

namespace headrace::detail {

/// Finds out that a rank can no longer be reached, which MPI does not: over a link that is cut, it
/// waits for ever. A thread sends each rank an empty message every second, whatever the program is
/// doing, so MPI must serve several threads at once.
class Heartbeat {
 public:
  /// All ranks of `world` make one together.
  /// @param timeout is the seconds for which a rank may be silent, or 0 for no limit.
  Heartbeat(MPI_Comm world, std::int64_t timeout);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  /// Waits until every rank has stopped too, or one is lost. MPI_Finalize calls this by itself.
  void stop();

  /// The rank that this one or another has given up. From then on this class leaves MPI alone.
  [[nodiscard]] std::optional<int> lost_rank() const;

 private:
  static constexpr int nobody = -1;

  void run(const std::stop_token& stop);
  void send_to_all(int tag);
  void receive();
  void count_silence();

  std::int64_t timeout_;
  MPI_Comm world_{};
  int rank_ = 0;
  int finalize_key_ = MPI_KEYVAL_INVALID;
  /// By rank, the beats that this one has sent since it last heard that one. They are counted
  /// instead of seconds, so that a job which was suspended as a whole goes on. It is empty for a
  /// rank that has stopped.
  std::vector<std::optional<std::int64_t>> silences_;
  int announced_ = nobody;  ///< It is a member, since MPI may read it after a send returns.
  std::atomic<int> lost_ = nobody;
  std::jthread thread_;
};

}  // namespace headrace::detail
