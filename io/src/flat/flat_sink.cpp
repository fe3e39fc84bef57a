#include "flat_sink.hpp"

#include <headrace/detail/file/writer.hpp>
#include <headrace/detail/host_memory.hpp>
#include <headrace/error.hpp>
#include <headrace/signature.hpp>

#include "disk_space.hpp"
#include "file_type.hpp"
#include "whole_file.hpp"

namespace headrace::flat {
namespace {

namespace fs = std::filesystem;

class FlatSink final : public Sink {
 public:
  FlatSink(const fs::path& file, const SinkOptions& options, std::string format,
           WriteFrame write_frame, TrailerBytes trailer_bytes)
      : Sink(file),
        file_(file, options),
        format_(std::move(format)),
        write_frame_(write_frame),
        trailer_bytes_(trailer_bytes) {}

  void describe(const Metadata& metadata) override {
    axes_ = metadata.axes;
    if (format_ == "npy") columns_ = metadata.columns;
  }

  void begin(const Delivery& delivery) override {
    if (delivery.dtype == DType::bfloat16) throw UsageError(lacks_bfloat16);
    delivery_ = delivery;
    if (columns_.empty()) delivery_.dtype = io::type_in_file(delivery.dtype);
    grown_ = is_open_ended(delivery.shape);
    if (grown_) std::tie(delivery_.shape[0], delivery_.irreplaceable) = std::pair(0, true);
    reached_ = 0;
    finished_ = false;
    if (delivery.checkpoint) {
      atomic_file_ = std::make_unique<io::AtomicFile>(file_.path(), delivery);
    } else {
      atomic_file_ = io::AtomicFile::for_results(file_.path(), delivery);
      atomic_file_->hold_elements(delivery, grown_ ? detail::page_bytes : write_frame());
    }
    writer_ =
        std::make_unique<detail::Writer>(atomic_file_->file(), atomic_file_->elements_offset(),
                                         size_of(delivery_.shape, delivery.dtype));
  }

  [[nodiscard]] bool grows() const override { return true; }
  void grow(std::int64_t length) override {
    io::reserve_up_to(atomic_file_->file(), size_at(length));
    delivery_.shape[0] = length;
  }
  void reach(std::int64_t length) override { reached_ = length; }

  void write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) override {
    writer_->write(piece, Box::whole(delivery_.shape));
  }

  [[nodiscard]] std::optional<std::string> signature() const override {
    return signature_of(format_, file_.path().filename().string());
  }

  std::string checkpoint(const std::stop_token& stop) override {
    return atomic_file_->checkpoint(stop);
  }

  void finish() override {
    writer_.reset();
    if (grown_) end_at(delivery_.shape[0]);
    finished_ = true;
    file_.settle(*atomic_file_, delivery_);
  }

  void commit() override {
    file_.install(*atomic_file_, delivery_);
    atomic_file_.reset();
  }

  std::string salvage() override {
    if (!atomic_file_ || atomic_file_->installed() || (!finished_ && reached_ == 0)) return {};
    if (!finished_) end_at(reached_);
    return io::salvage_note(atomic_file_->salvage(),
                            grown_ ? std::optional(reached_) : std::nullopt);
  }

  void abandon() noexcept override {
    writer_.reset();
    atomic_file_.reset();
  }

 private:
  std::int64_t write_frame() {
    Metadata metadata(delivery_.shape);
    metadata.columns = columns_;
    for (int axis = grown_ ? 1 : 0; axis < metadata.rank() && std::ssize(axes_) == metadata.rank();
         ++axis)
      metadata.axes[axis] = axes_[axis];
    return write_frame_(atomic_file_->file(), metadata, delivery_.dtype, grown_);
  }

  /// The size of the file, once it has grown to so many frames.
  [[nodiscard]] std::int64_t size_at(std::int64_t length) const {
    Shape shape = delivery_.shape;
    shape[0] = length;
    return detail::page_bytes + size_of(shape, delivery_.dtype) +
           (trailer_bytes_ && length > 0 ? trailer_bytes_(shape, delivery_.dtype) : 0);
  }

  void end_at(std::int64_t length) {
    delivery_.shape[0] = length;
    io::resize(atomic_file_->file(), size_at(length));
    write_frame();
  }

  WholeFile file_;
  std::string format_;
  WriteFrame write_frame_;
  TrailerBytes trailer_bytes_;
  std::vector<Axis> axes_;
  std::vector<Column> columns_;
  Delivery delivery_{};
  bool grown_ = false;
  std::int64_t reached_ = 0;
  bool finished_ = false;
  std::unique_ptr<io::AtomicFile> atomic_file_;
  std::unique_ptr<detail::Writer> writer_;
};

}  // namespace

std::shared_ptr<Sink> flat_sink(const fs::path& file, const SinkOptions& options,
                                std::string format, WriteFrame write_frame,
                                TrailerBytes trailer_bytes) {
  return std::make_shared<FlatSink>(file, options, std::move(format), write_frame, trailer_bytes);
}

}  // namespace headrace::flat
