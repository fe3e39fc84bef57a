#pragma once

#include <memory>
#include <utility>

#include <headrace/sink.hpp>

namespace headrace {

/// Passes every call on to another sink, which it owns. A subclass overrides those that it changes.
class ForwardingSink : public Sink {
 public:
  explicit ForwardingSink(std::shared_ptr<Sink> sink)
      : Sink(sink->name()), sink_(std::move(sink)) {}

  void describe(const Metadata& metadata) override { sink_->describe(metadata); }
  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override {
    return sink_->layout(shape, dtype);
  }
  void begin(const Delivery& delivery) override { sink_->begin(delivery); }
  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    sink_->write(piece, scratch);
  }
  [[nodiscard]] std::vector<Block> pinned(const Box& box) override { return sink_->pinned(box); }
  [[nodiscard]] DeviceEncoder* device_encoder(const Box& box) override {
    return sink_->device_encoder(box);
  }
  void finish() override { sink_->finish(); }
  void commit() override { sink_->commit(); }
  void abandon() noexcept override { sink_->abandon(); }
  [[nodiscard]] std::optional<std::string> signature() const override { return sink_->signature(); }
  std::string checkpoint(const std::stop_token& stop) override { return sink_->checkpoint(stop); }
  [[nodiscard]] bool grows() const override { return sink_->grows(); }
  void grow(std::int64_t length) override { sink_->grow(length); }
  void reach(std::int64_t length) override { sink_->reach(length); }
  std::string salvage() override { return sink_->salvage(); }
  [[nodiscard]] bool spans_ranks() const override { return sink_->spans_ranks(); }
  [[nodiscard]] bool declares_fill_value() const override { return sink_->declares_fill_value(); }

 private:
  std::shared_ptr<Sink> sink_;
};

}  // namespace headrace
