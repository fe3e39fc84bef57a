#pragma once

#include <memory>
#include <string_view>

#include <headrace/fill_value.hpp>
#include <headrace/forwarding_sink.hpp>

namespace headrace::detail {

/// Stands before a sink whose array writes NaN as a fill value. It carries the notes on that value
/// through checkpoints, joins those of all ranks, and tells the sink whether to declare it.
class FillValueSink final : public ForwardingSink {
 public:
  FillValueSink(std::shared_ptr<Sink> sink, std::shared_ptr<FillValue> fill)
      : ForwardingSink(std::move(sink)), fill_(std::move(fill)) {}

  void begin(const Delivery& delivery) override {
    cluster_ = delivery.cluster;
    fill_->forget_notes();
    Delivery own = delivery;
    if (own.checkpoint) own.checkpoint = take_notes(*own.checkpoint);
    own.fill_value = [fill = fill_] {
      return fill->is_used() ? std::optional(fill->value()) : std::nullopt;
    };
    ForwardingSink::begin(own);
  }

  /// A chunk makes its notes before it is written, so these cover all that the checkpoint does.
  std::string checkpoint(const std::stop_token& stop) override {
    const std::string rest = ForwardingSink::checkpoint(stop);
    return std::string(heading) + fill_->saved_notes() + '\n' + rest;
  }

  void finish() override {
    const Cluster cluster = std::exchange(cluster_, {});
    for (const std::string& notes : cluster.gather(fill_->saved_notes())) fill_->add_notes(notes);
    ForwardingSink::finish();
  }

  void abandon() noexcept override {
    cluster_ = {};
    ForwardingSink::abandon();
  }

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

  std::shared_ptr<FillValue> fill_;
  Cluster cluster_;
};

}  // namespace headrace::detail
