#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <headrace/cluster.hpp>

namespace headrace::detail {

/// How a cluster's ranks reach each other. Once one of them is lost, `has_abort` holds, and all
/// calls that would communicate throw IoError.
class Network {
 public:
  virtual ~Network() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  virtual std::vector<std::string> gather(const std::string& own) = 0;

  /// Sends and receives at once, leaving out whichever is empty. Both ends know the lengths. A rank
  /// that has failed would never answer, so all have just met in `Cluster::gather`.
  virtual void send_and_receive(int to, std::span<const std::byte> sent, int from,
                                std::span<std::byte> received) = 0;

  /// Tells all other ranks, who may be hours from their next collective, that this one has failed.
  virtual void broadcast_abort() = 0;
  /// It may be called beside any of the others.
  virtual bool has_abort() = 0;
  virtual void clear_abort(int from) = 0;
};

/// What a rank stops with on hearing an abort. `Cluster::together` replaces it by the cause.
struct Abort {};

std::string machine_name();

/// The ranks on this machine that give the same key as this one.
struct Neighbours {
  int place = 0;
  int count = 1;
};

Neighbours neighbours(const Cluster& cluster, const std::string& key = {});

std::int64_t least(const Cluster& cluster, std::int64_t own);

}  // namespace headrace::detail
