#include "list_store.hpp"

#include <algorithm>
#include <cstring>
#include <queue>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

namespace headrace::detail {
namespace {

/// A longer buffer is read or sent no faster.
constexpr std::int64_t ample_buffer_bytes = 256 * KiB;

/// The spill has the rest of the store's memory.
std::int64_t part_for_buffers(std::int64_t host_bytes) { return host_bytes / 4; }

}  // namespace

/// The runs of a store that follow each other, as one array.
class ListStore::Rows final : public Source {
 public:
  Rows(std::shared_ptr<const ListStore> store, std::vector<std::int64_t> starts)
      : Source(store->name(), {starts.back(), store->columns_}, DType::int64),
        store_(std::move(store)),
        starts_(std::move(starts)) {}

  [[nodiscard]] Layout layout() const override { return {.in_memory = true}; }

  void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
    const Box& box = piece.box;
    const std::int64_t width = box.shape[1] * size_of(dtype());
    for (std::int64_t row = box.origin[0], count = 0; row < box.end(0); row += count) {
      const auto next = std::ranges::upper_bound(starts_, row);
      const Run& run = store_->runs_[next - starts_.begin() - 1];
      count = width == store_->row_bytes() ? std::min(*next, box.end(0)) - row : 1;
      std::byte* to = piece.address_of({row, box.origin[1]});
      store_->spill_->read(
          run.offset + (row - next[-1]) * store_->row_bytes() + box.origin[1] * size_of(dtype()),
          {to, to + count * width});
    }
  }

 private:
  std::shared_ptr<const ListStore> store_;
  std::vector<std::int64_t> starts_;  ///< Each run's first row, and then the number of all rows.
};

/// Reads a run from its start, through a buffer.
class ListStore::Cursor {
 public:
  Cursor(const ListStore& store, const Run& run, std::int64_t buffer_rows)
      : store_(&store), rest_(run), buffer_rows_(buffer_rows) {}

  [[nodiscard]] bool has_ended() const { return rest_.rows == 0 && next_ == buffer_.size(); }
  [[nodiscard]] std::int64_t key() const {
    return next_ < buffer_.size() ? buffer_[next_] : rest_.first_key;
  }

  /// Moves one row to the end of `rows`.
  void take(std::vector<std::int64_t>& rows) {
    if (buffer_.empty()) refill();
    for (std::int64_t column = 0; column < store_->columns_; ++column)
      rows.push_back(buffer_[next_++]);
    if (next_ == buffer_.size()) refill();
  }

 private:
  void refill() {
    const std::int64_t rows = std::min(rest_.rows, buffer_rows_);
    buffer_ = std::vector<std::int64_t>(rows * store_->columns_);
    store_->spill_->read(rest_.offset, std::as_writable_bytes(std::span(buffer_)));
    rest_.offset += rows * store_->row_bytes();
    rest_.rows -= rows;
    next_ = 0;
  }

  const ListStore* store_;
  Run rest_;
  std::int64_t buffer_rows_;
  std::vector<std::int64_t> buffer_;
  std::size_t next_ = 0;
};

ListStore::ListStore(const std::string& step, std::int64_t columns, MergeRows merge,
                     const Resources& resources, std::int64_t host_bytes)
    : Sink("the list of " + step),
      columns_(columns),
      merge_(std::move(merge)),
      resources_(resources),
      host_bytes_(host_bytes) {}

void ListStore::begin(const Delivery& /*delivery*/) {
  charge_ = resources_.host_meter->charge(host_bytes_);
  spill_ = std::make_unique<Spill>(resources_, host_bytes_ - part_for_buffers(host_bytes_));
}

void ListStore::write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) {
  const View<const std::int64_t> rows = piece.view<std::int64_t>();
  const Run run = append({rows.begin(), rows.end()});
  const std::scoped_lock lock(mutex_);
  runs_.push_back(run);
}

std::shared_ptr<const Source> ListStore::sorted(const std::stop_token& stop) {
  gather_from_ranks();
  std::vector<Run> runs = std::exchange(runs_, {});
  std::ranges::sort(runs, {}, &Run::first_key);
  // Chunks that hold whole rows and planes give runs that follow each other as they are.
  for (auto begin = runs.begin(), end = begin; begin != runs.end(); begin = end) {
    for (std::int64_t last_key = begin->last_key; end != runs.end() && end->first_key <= last_key;
         ++end)
      last_key = std::max(last_key, end->last_key);
    if (end == begin) throw KernelError(name() + ": its keys do not rise within a chunk");
    runs_.push_back(end - begin == 1 ? *begin : merged({begin, end}, stop));
  }
  std::vector<std::int64_t> starts{0};
  for (const Run& run : runs_) starts.push_back(starts.back() + run.rows);
  return std::make_shared<Rows>(shared_from_this(), std::move(starts));
}

void ListStore::clear() {
  runs_.clear();
  spill_.reset();
  charge_.reset();
}

std::int64_t ListStore::buffer_rows(std::int64_t buffers) const {
  return std::max<std::int64_t>(
      std::min(part_for_buffers(host_bytes_) / buffers, ample_buffer_bytes) / row_bytes(), 1);
}

ListStore::Run ListStore::append(std::span<const std::int64_t> rows) {
  return {rows.front(), rows[rows.size() - columns_], spill_->append(std::as_bytes(rows)),
          std::ssize(rows) / columns_};
}

void ListStore::gather_from_ranks() {
  const Cluster& cluster = resources_.cluster;
  if (cluster.size() == 1) return;
  const std::int64_t most_rows = buffer_rows(cluster.size() + 2);
  std::vector<Run> unsent = runs_;
  for (bool any = true; any;) {
    std::string own;
    if (!unsent.empty()) {
      Run& run = unsent.back();
      const std::int64_t rows = std::min(run.rows, most_rows);
      run.rows -= rows;
      own.resize(rows * row_bytes());
      spill_->read(run.offset + run.rows * row_bytes(), std::as_writable_bytes(std::span(own)));
      if (run.rows == 0) unsent.pop_back();
    }
    any = false;
    for (int rank = 0; const std::string& bytes : cluster.gather(own)) {
      any = any || !bytes.empty();
      if (rank++ == cluster.rank() || bytes.empty()) continue;
      std::vector<std::int64_t> rows(bytes.size() / sizeof(std::int64_t));
      std::memcpy(rows.data(), bytes.data(), bytes.size());
      runs_.push_back(append(rows));
    }
  }
}

ListStore::Run ListStore::merged(std::span<const Run> overlapping, const std::stop_token& stop) {
  std::vector<Cursor> cursors;
  using Head = std::pair<std::int64_t, std::size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (const Run& run : overlapping) {
    heads.emplace(run.first_key, cursors.size());
    cursors.emplace_back(*this, run, buffer_rows(2 * std::ssize(overlapping)));
  }
  Run all{};
  std::vector<std::int64_t> rows;
  const auto flush = [&] {
    throw_if_stopped(stop);
    // Nothing else is appended meanwhile, so each part goes on from the one before.
    const Run part = append(rows);
    all =
        all.rows == 0 ? part : Run{all.first_key, part.last_key, all.offset, all.rows + part.rows};
    rows.clear();
  };
  const std::int64_t full = buffer_rows(2) * columns_;
  std::int64_t alike = 0;
  while (!heads.empty()) {
    const std::size_t number = heads.top().second;
    Cursor& cursor = cursors[number];
    heads.pop();
    do {
      if (!merge_ || rows.empty() || cursor.key() != rows[rows.size() - columns_]) {
        merge_last(rows, std::exchange(alike, 0));
        if (std::ssize(rows) == full) flush();
      }
      cursor.take(rows);
      ++alike;
    } while (!cursor.has_ended() && (heads.empty() || cursor.key() < heads.top().first));
    if (!cursor.has_ended()) heads.emplace(cursor.key(), number);
  }
  merge_last(rows, alike);
  flush();
  return all;
}

void ListStore::merge_last(std::vector<std::int64_t>& rows, std::int64_t count) const {
  if (count < 2) return;
  const auto first = rows.end() - count * columns_;
  std::vector<std::span<std::int64_t>> alike;
  for (auto row = first; row != rows.end(); row += columns_) alike.emplace_back(row, columns_);
  // Chunks end in any order, which must not change how sums are rounded.
  std::ranges::sort(alike, std::ranges::lexicographical_compare);
  for (const auto& row : std::span(alike).subspan(1)) merge_(alike[0], row);
  std::memmove(&*first, alike[0].data(), row_bytes());
  rows.erase(first + columns_, rows.end());
}

}  // namespace headrace::detail
