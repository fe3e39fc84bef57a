#pragma once

#include <memory>
#include <string_view>

#include <headrace/fill_value.hpp>
#include <headrace/sink.hpp>

namespace headrace::detail {

/// Stands before a sink whose array writes NaN as a fill value. It carries the notes on that value
/// through checkpoints, joins those of all ranks, and tells the sink whether to declare it.
class FillValueSink final : public Sink {
 public:
  FillValueSink(std::shared_ptr<Sink> sink, std::shared_ptr<FillValue> fill)
      : Sink(sink->name()), sink_(std::move(sink)), fill_(std::move(fill)) {}

  void begin(const Delivery& delivery) override {
    cluster_ = delivery.cluster;
    fill_->forget_notes();
    Delivery own = delivery;
    if (own.checkpoint) own.checkpoint = take_notes(*own.checkpoint);
    own.fill_value = [fill = fill_] {
      return fill->is_used() ? std::optional(fill->value()) : std::nullopt;
    };
    sink_->begin(own);
  }

  /// A chunk makes its notes before it is written, so these cover all that the checkpoint does.
  std::string checkpoint(const std::stop_token& stop) override {
    const std::string rest = sink_->checkpoint(stop);
    return std::string(heading) + fill_->saved_notes() + '\n' + rest;
  }

  void finish() override {
    const Cluster cluster = std::exchange(cluster_, {});
    for (const std::string& notes : cluster.gather(fill_->saved_notes())) fill_->add_notes(notes);
    sink_->finish();
  }

  void abandon() noexcept override {
    cluster_ = {};
    sink_->abandon();
  }

  void describe(const Metadata& metadata) override { sink_->describe(metadata); }
  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override {
    return sink_->layout(shape, dtype);
  }
  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    sink_->write(piece, scratch);
  }
  [[nodiscard]] std::vector<Block> pinned(const Box& box) override { return sink_->pinned(box); }
  [[nodiscard]] DeviceEncoder* device_encoder(const Box& box) override {
    return sink_->device_encoder(box);
  }
  void commit() override { sink_->commit(); }
  [[nodiscard]] std::optional<std::string> signature() const override { return sink_->signature(); }
  [[nodiscard]] bool grows() const override { return sink_->grows(); }
  void grow(std::int64_t length) override { sink_->grow(length); }
  void reach(std::int64_t length) override { sink_->reach(length); }
  std::string salvage() override { return sink_->salvage(); }
  [[nodiscard]] bool spans_ranks() const override { return sink_->spans_ranks(); }

 private:
  static constexpr std::string_view heading = "fill value ";

  /// @return the wrapped sink's own checkpoint. One of an earlier version holds nothing else.
  std::string take_notes(std::string_view checkpoint) {
    const std::size_t end = checkpoint.find('\n');
    if (!checkpoint.starts_with(heading) || end == std::string_view::npos) {
      fill_->note_unchecked_values();
      return std::string(checkpoint);
    }
    fill_->add_notes(checkpoint.substr(heading.size(), end - heading.size()));
    return std::string(checkpoint.substr(end + 1));
  }

  std::shared_ptr<Sink> sink_;
  std::shared_ptr<FillValue> fill_;
  Cluster cluster_;
};

}  // namespace headrace::detail
