#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <headrace/block.hpp>
#include <headrace/cluster.hpp>
#include <headrace/layout.hpp>

namespace headrace {

struct Metadata;

/// The first extent of an array that a sink is given frame by frame.
inline constexpr std::int64_t open_extent = -1;

inline bool is_open_ended(const Shape& shape) {
  return shape.rank() > 0 && shape[0] == open_extent;
}

/// What a run tells a sink as it begins.
struct Delivery {
  Shape shape;
  DType dtype;
  /// Asks any call that takes long to throw `Cancelled`.
  std::stop_token stop{};
  /// It is empty unless the run may be resumed. What the sink keeps there stays until the job is
  /// done.
  std::filesystem::path folder{};
  /// What `Sink::checkpoint` last gave, if this run goes on from there.
  std::optional<std::string> checkpoint{};

  Cluster cluster{};

  /// With several ranks, the box that each one writes. The last ranks may have none.
  std::vector<Box> shares{};

  /// The storage chunk that the job was planned for. If it is empty, the layout's holds.
  Shape storage_chunk{};

  /// Whether these are the results of a Feed that has ended, which cannot be computed again. The
  /// sink should then take them even if its destination has become unavailable, for `salvage`.
  bool irreplaceable = false;

  /// It is set only for a sink that `declares_fill_value`. It gives the integer that stands for NaN
  /// in what has been written so far, or nothing if no NaN has occurred. The answer is final, and
  /// the same on every rank, once `finish` is called.
  std::function<std::optional<long double>()> fill_value{};
};

/// Where an array's values go. A run calls `begin` and writes each element once, in no set order.
/// It then has all of its sinks `finish`, and then all `commit`. After any failure it calls
/// `abandon` instead. Jobs share its ownership. Only `write` and `checkpoint` come on several
/// threads at once, and the memory of a piece is the run's again as soon as `write` returns.
class Sink {
 public:
  /// @param name stands for the sink in plans and errors.
  explicit Sink(std::string name) : name_(std::move(name)) {}
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Comes before a job is planned or run, with the metadata of the array that is to be written.
  virtual void describe(const Metadata& /*metadata*/) {}

  /// How an array of this shape and type would be stored.
  [[nodiscard]] virtual Layout layout(const Shape& /*shape*/, DType /*dtype*/) const { return {}; }

  virtual void begin(const Delivery& /*delivery*/) {}

  /// Stores `piece`, which is in host memory. Unless the layout is serial, many threads call this
  /// at once. `scratch` is as a Source is given it.
  virtual void write(const ConstBlock& piece, std::span<std::byte> scratch) = 0;

  /// Blocks in pinned memory, or in a GPU's, that have room for a box between them, if there are
  /// such. Devices then copy to those and skip `write`.
  [[nodiscard]] virtual std::vector<Block> pinned(const Box& /*box*/) { return {}; }

  /// Comes only if the layout has `device_costs`, on a device's thread. It returns what is to
  /// encode a box of whole storage chunks there, or null to have `write` called instead.
  [[nodiscard]] virtual DeviceEncoder* device_encoder(const Box& /*box*/) { return nullptr; }

  /// Does all that is slow or likely to fail, and shows none of it yet.
  virtual void finish() {}
  virtual void commit() {}
  virtual void abandon() noexcept {}

  /// Says that the sink can go on from a checkpoint, and with which of its settings. Pieces that
  /// were written since may then come again, with the same values.
  [[nodiscard]] virtual std::optional<std::string> signature() const { return std::nullopt; }

  /// Makes all pieces that have been written last through a crash. Others are written meanwhile.
  /// @return UTF-8 text, for the `begin` of a later run.
  virtual std::string checkpoint(const std::stop_token& /*stop*/) { return {}; }

  /// Says that the sink takes the results of a Feed. `layout` and `begin` are then given a shape
  /// that begins with `open_extent`, and pieces may cut storage chunks along that axis.
  [[nodiscard]] virtual bool grows() const { return false; }

  /// Comes before the frames up to `length` are written. The last call gives the array's length.
  virtual void grow(std::int64_t /*length*/) {}

  /// Comes as soon as all frames up to `length` are written.
  virtual void reach(std::int64_t /*length*/) {}

  /// Comes before `abandon` when the run of a Feed fails, since its frames cannot come again. It
  /// keeps what is complete, somewhere other than in the destination: all of an array that is
  /// finished, or else the frames that `reach` has covered.
  /// @return words for the error that say what was kept and where, or nothing.
  virtual std::string salvage() { return {}; }

  /// Says that the sink can be one of several, on the ranks of a cluster, which each get a share.
  [[nodiscard]] virtual bool spans_ranks() const { return false; }

  /// Says that the sink records `Delivery::fill_value` where readers of its format look for one.
  [[nodiscard]] virtual bool declares_fill_value() const { return false; }

 private:
  std::string name_;
};

}  // namespace headrace
