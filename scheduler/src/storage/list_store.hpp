#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <headrace/list.hpp>
#include <headrace/sink.hpp>

#include "spill.hpp"

namespace headrace::detail {

/// The sink of a list. Each piece that it is given is a run of rows whose keys rise, and the runs
/// come in no set order. Once the pass has ended, `sorted` makes one array of them.
// NOLINTNEXTLINE(misc-multiple-inheritance): the array that `sorted` gives keeps it alive.
class ListStore final : public Sink, public std::enable_shared_from_this<ListStore> {
 public:
  /// @param host_bytes is what it may take of the host budget. The resources must outlive it.
  /// @param merge may be null.
  ListStore(const std::string& step, std::int64_t columns, MergeRows merge,
            const Resources& resources, std::int64_t host_bytes);

  [[nodiscard]] Layout layout(const Shape& /*shape*/, DType /*dtype*/) const override {
    return {.in_memory = true};
  }
  [[nodiscard]] bool spans_ranks() const override { return true; }
  void begin(const Delivery& delivery) override;
  void write(const ConstBlock& piece, std::span<std::byte> scratch) override;

  /// Returns all rows in the order of their keys. In a cluster all ranks call it, and each gets the
  /// rows of all.
  /// @throws IoError, Cancelled
  std::shared_ptr<const Source> sorted(const std::stop_token& stop);

  /// Frees the rows, which must not be read afterwards.
  void clear();

 private:
  class Rows;
  class Cursor;

  struct Run {
    std::int64_t first_key;
    std::int64_t last_key;
    std::int64_t offset;  ///< Where it lies in the spill.
    std::int64_t rows;
  };

  [[nodiscard]] std::int64_t row_bytes() const {
    return columns_ * std::int64_t{sizeof(std::int64_t)};
  }

  /// Returns how many rows fit a buffer, if there are so many buffers.
  [[nodiscard]] std::int64_t buffer_rows(std::int64_t buffers) const;

  Run append(std::span<const std::int64_t> rows);
  void gather_from_ranks();

  /// Appends one run that holds the rows of several.
  Run merged(std::span<const Run> overlapping, const std::stop_token& stop);

  /// Replaces the last rows of a buffer, which have one key, by their total.
  void merge_last(std::vector<std::int64_t>& rows, std::int64_t count) const;

  std::int64_t columns_;
  MergeRows merge_;
  const Resources& resources_;
  std::int64_t host_bytes_;
  Meter::Charge charge_;
  std::unique_ptr<Spill> spill_;
  std::mutex mutex_;
  std::vector<Run> runs_;
};

}  // namespace headrace::detail
