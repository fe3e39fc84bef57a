#pragma once

#include <memory>

#include <headrace/error.hpp>
#include <headrace/sink.hpp>

namespace headrace::detail {

/// Shows a succession of passes to a sink as one array that grows. The first begins it, and only
/// the one after `expect_last_pass` finishes it. Unless that is committed, it is abandoned.
class GrowingSink final : public Sink {
 public:
  /// @throws UsageError unless the sink grows.
  explicit GrowingSink(std::shared_ptr<Sink> sink) : Sink(sink->name()), sink_(std::move(sink)) {
    if (sink_->grows()) return;
    throw UsageError(name() +
                     " cannot grow with a stream; write to HDF5 or Zarr without shards, .npy or "
                     "TIFF, or to a sink of your own that says it grows");
  }

  ~GrowingSink() override { abandon(); }

  void expect_last_pass() { last_ = true; }

  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override {
    Layout layout = sink_->layout(open_ended(shape), dtype);
    if (first_ && length_ > 0) {
      layout.storage_chunk = first_->storage_chunk;
      layout.may_shrink = false;
    }
    return layout;
  }

  void begin(const Delivery& delivery) override {
    const Shape shape = open_ended(delivery.shape);
    // With a known count, a result that has no frame yet may have that count along another axis.
    if (first_ && length_ == 0 &&
        (shape != first_->shape || delivery.storage_chunk != first_->storage_chunk)) {
      abandon();
    }
    if (!first_) {
      first_ = delivery;
      first_->shape = shape;
      length_ = -1;
      sink_->begin(*first_);
    }
    if (shape != first_->shape || delivery.dtype != first_->dtype)
      throw UsageError("the job gives other frames than before the feed was closed");
    grow(delivery.shape[0]);
  }

  void grow(std::int64_t length) override {
    if (length != length_) sink_->grow(length);
    length_ = length;
  }

  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    sink_->write(piece, scratch);
  }

  [[nodiscard]] std::vector<Block> pinned(const Box& box) override { return sink_->pinned(box); }

  void finish() override {
    sink_->reach(length_);
    if (last_) sink_->finish();
  }

  void commit() override {
    sink_->commit();
    first_.reset();
  }

  std::string salvage() override { return first_ ? sink_->salvage() : ""; }

  void abandon() noexcept override {
    if (std::exchange(first_, std::nullopt)) sink_->abandon();
  }

 private:
  static Shape open_ended(Shape shape) {
    shape[0] = open_extent;
    return shape;
  }

  std::shared_ptr<Sink> sink_;
  std::optional<Delivery> first_;  ///< While the sink is open.
  std::int64_t length_ = 0;
  bool last_ = false;
};

}  // namespace headrace::detail
