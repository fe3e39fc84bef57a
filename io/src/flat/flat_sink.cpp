#include "flat_sink.hpp"

#include <headrace/detail/file/writer.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>
#include <headrace/signature.hpp>

#include "whole_file.hpp"

namespace headrace::flat {
namespace {

namespace fs = std::filesystem;

class FlatSink final : public Sink {
 public:
  FlatSink(const fs::path& file, const SinkOptions& options, std::string format,
           WriteFrame write_frame, CheckShape check)
      : Sink(file),
        file_(file, options),
        format_(std::move(format)),
        write_frame_(write_frame),
        check_(check) {}

  void begin(const Delivery& delivery) override {
    if (delivery.dtype == DType::bfloat16)
      throw UsageError("only HDF5 holds bfloat16; convert it with --dtype float32");
    delivery_ = delivery;
    grown_ = is_open_ended(delivery.shape);
    if (grown_) delivery_.shape[0] = 0;
    if (delivery.checkpoint) {
      replacement_ = std::make_unique<io::Replacement>(file_.path(), delivery);
    } else {
      replacement_ = std::make_unique<io::Replacement>(file_.path(), delivery.stop);
      replacement_->hold_elements(delivery, grown_ ? detail::page_bytes : write_frame());
    }
    writer_ =
        std::make_unique<detail::Writer>(replacement_->file(), replacement_->elements_offset(),
                                         size_of(delivery_.shape, delivery.dtype));
  }

  [[nodiscard]] bool grows() const override { return true; }
  void grow(std::int64_t length) override {
    delivery_.shape[0] = length;
    if (check_ && length > 0) check_(delivery_.shape);
  }

  void write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) override {
    writer_->write(piece, Box::whole(delivery_.shape));
  }

  [[nodiscard]] std::optional<std::string> signature() const override {
    return signature_of(format_, file_.path().filename().string());
  }

  std::string checkpoint(const std::stop_token& stop) override {
    return replacement_->checkpoint(stop);
  }

  void finish() override {
    writer_.reset();
    if (grown_) write_frame();
    file_.settle(*replacement_, delivery_);
  }

  void commit() override { file_.install(*std::exchange(replacement_, nullptr), delivery_); }

  void abandon() noexcept override {
    writer_.reset();
    replacement_.reset();
  }

 private:
  std::int64_t write_frame() {
    return write_frame_(replacement_->file(), delivery_.shape, delivery_.dtype, grown_);
  }

  WholeFile file_;
  std::string format_;
  WriteFrame write_frame_;
  CheckShape check_;
  Delivery delivery_{};
  bool grown_ = false;
  std::unique_ptr<io::Replacement> replacement_;
  std::unique_ptr<detail::Writer> writer_;
};

}  // namespace

std::shared_ptr<Sink> flat_sink(const fs::path& file, const SinkOptions& options,
                                std::string format, WriteFrame write_frame, CheckShape check) {
  return std::make_shared<FlatSink>(file, options, std::move(format), write_frame, check);
}

}  // namespace headrace::flat
