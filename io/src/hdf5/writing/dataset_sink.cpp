#include <headrace/detail/file/writer.hpp>

#include "chunk_writer.hpp"
#include "chunked/storage_layout.hpp"
#include "file_cache.hpp"
#include "hdf5/filters.hpp"
#include "hdf5/metadata/description.hpp"
#include "sinks.hpp"

namespace headrace::hdf5 {
namespace {

constexpr const char* creating_dataset = "create the dataset";

class DatasetSink final : public Sink, public DeviceEncoder {
 public:
  DatasetSink(std::string name, Destination destination, SinkOptions options)
      : Sink(std::move(name)), destination_(std::move(destination)), options_(std::move(options)) {}

  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override {
    return io::layout_for(shape, dtype, options_, !unlimited_axes().empty(),
                          io::device_format(options_.compression));
  }

  void describe(const Metadata& metadata) override { metadata_ = metadata; }

  void begin(const Delivery& delivery) override {
    delivery_ = delivery;
    reached_ = 0;
    finished_ = false;
    const Shape unit = io::storage_chunk_for(delivery, options_, !unlimited_axes().empty());
    const bool chunked = unit.rank() > 0;
    contiguous_bytes_ = chunked ? 0 : size_of(delivery.shape, delivery.dtype);

    const io::FilePermit for_variables;
    const Lock lock;
    if (chunked) {
      Handle dataset = create(unit);
      if (is_open_ended(delivery.shape)) draft_->prepare_for_salvage();
      encoding_ =
          io::device_encoding(io::device_format(options_.compression), unit, delivery.dtype);
      chunks_ = std::make_unique<ChunkWriter>(*draft_, std::move(dataset), delivery);
      // This comes last, since the writer maps only what lies past the file's end so far.
      if (options_.compression.method == Compression::Method::none &&
          !is_open_ended(delivery.shape))
        draft_->reserve(size_of(delivery.shape, delivery.dtype));
      return;
    }
    if (delivery.checkpoint) {
      draft_ = destination_.resumed_draft(delivery);
    } else {
      lay_out(create(unit));
    }
    const io::AtomicFile& file = draft_->atomic_file();
    elements_ =
        std::make_unique<detail::Writer>(file.file(), file.elements_offset(), contiguous_bytes_);
  }

  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    chunks_ ? chunks_->write(piece, scratch) : elements_->write(piece, Box::whole(delivery_.shape));
  }

  [[nodiscard]] DeviceEncoder* device_encoder(const Box& /*box*/) override {
    return encoding_ ? this : nullptr;
  }

  void encode(CudaStream stream, const ConstBlock& chunk, std::byte* work,
              std::byte* encoded) const override {
    if (encoding_) encoding_->encode(stream, chunk, work, encoded);
  }

  void store(std::span<const EncodedChunk> chunks) override { chunks_->write_encoded(chunks); }

  void grow(std::int64_t length) override { chunks_->grow(length); }
  void reach(std::int64_t length) override { chunks_->reach(reached_ = length); }

  [[nodiscard]] std::optional<std::string> signature() const override {
    return destination_.signature() + io::signature_of_storage(options_);
  }

  std::string checkpoint(const std::stop_token& stop) override {
    return chunks_ ? chunks_->checkpoint(stop) : draft_->atomic_file().checkpoint(stop);
  }

  void finish() override {
    elements_.reset();
    if (chunks_) chunks_->close();
    chunks_.reset();
    close_draft();
    finished_ = true;
    draft_->atomic_file().settle(io::must_sync(options_.sync, delivery_));
  }

  void commit() override {
    destination_.install(
        [&]() -> Draft& {
          if (draft_->atomic_file().is_stale()) rebase();
          return *draft_;
        },
        io::must_sync(options_.sync, delivery_), delivery_.stop);
    draft_.reset();
  }

  std::string salvage() override {
    if (!draft_ || draft_->atomic_file().installed() || (!finished_ && reached_ == 0)) return {};
    const Lock lock;
    if (chunks_) chunks_->close_at_reach();
    if (draft_->is_open()) declare_fill_value(*draft_, delivery_);
    return io::salvage_note(draft_->salvage(),
                            reached_ > 0 ? std::optional(reached_) : std::nullopt);
  }

  void abandon() noexcept override {
    elements_.reset();
    chunks_.reset();
    draft_.reset();
  }

 private:
  /// Begins the draft, and returns the dataset in it.
  Handle create(const Shape& unit) {
    draft_ = destination_.first_draft(contiguous_bytes_, delivery_);
    const Metadata metadata = stored_metadata();
    const Handle creation = creation_for(unit, delivery_.dtype);
    if (draft_->is_netcdf())
      set_netcdf_fill(creation, metadata.attributes, stored_type(delivery_.dtype));
    Handle dataset =
        draft_->create(draft_->name(), type_for(delivery_.dtype, metadata.columns), delivery_.shape,
                       creation, unit.rank() > 0 ? unlimited_axes() : std::vector<int>());
    hdf5::describe(*draft_, dataset, metadata, options_.command);
    return dataset;
  }

  [[nodiscard]] std::vector<int> unlimited_axes() const {
    return metadata_ ? unlimited_axes_of(*metadata_, destination_.data_model())
                     : std::vector<int>();
  }

  [[nodiscard]] Metadata stored_metadata() const {
    Metadata metadata = metadata_.value_or(Metadata(delivery_.shape));
    // Nothing can be said of the frames of a stream before they have come.
    if (is_open_ended(delivery_.shape) && reached_ != metadata.axes[0].length)
      metadata.drop(0).insert(0, open_extent);
    return as_stored_in(destination_.data_model(), metadata, delivery_.dtype);
  }

  [[nodiscard]] Handle creation_for(const Shape& unit, DType dtype) const {
    Handle creation(H5Pcreate(H5P_DATASET_CREATE), creating_dataset);
    if (unit.rank() > 0) {
      check(H5Pset_chunk(creation, unit.rank(), dimensions(unit).data()), creating_dataset);
      add_filters(creation, options_.compression, dtype);
    } else {
      check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), creating_dataset);
      check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), creating_dataset);
    }
    return creation;
  }

  /// libhdf5 has laid the dataset out, and closes the file. The elements are written without it.
  void lay_out(Handle dataset) {
    const haddr_t address =
        contiguous_bytes_ > 0 ? check(H5Dget_offset(dataset), "find room for the data") : 0;
    dataset.close(creating_dataset);
    draft_->close();
    draft_->atomic_file().hold_elements(delivery_, static_cast<std::int64_t>(address));
  }

  /// A contiguous dataset's draft is closed already, and opens again only to declare a fill value.
  void close_draft() {
    const Lock lock;
    if (!draft_->is_open() && delivery_.fill_value && delivery_.fill_value()) draft_->open(1);
    if (!draft_->is_open()) return;
    declare_fill_value(*draft_, delivery_);
    draft_->close();
  }

  /// Moves the dataset onto what another job or sink has made of the file meanwhile.
  void rebase() {
    const io::FilePermit for_variables;
    const Lock lock;
    auto next = destination_.next_version(contiguous_bytes_, delivery_.stop);
    hdf5::describe(*next, next->copy_from(*draft_), stored_metadata(), options_.command);
    declare_fill_value(*next, delivery_);
    next->close();
    draft_ = std::move(next);
  }

  Destination destination_;
  SinkOptions options_;
  std::optional<Metadata> metadata_;
  Delivery delivery_{};
  std::int64_t contiguous_bytes_ = 0;
  std::int64_t reached_ = 0;
  bool finished_ = false;
  std::unique_ptr<Draft> draft_;
  std::unique_ptr<ChunkWriter> chunks_;
  std::optional<device_codecs::Encoding> encoding_;
  std::unique_ptr<detail::Writer> elements_;
};

}  // namespace

std::vector<int> unlimited_axes_of(const Metadata& metadata, DataModel model) {
  std::vector<int> axes;
  for (int axis = 0; axis < metadata.rank() && model == DataModel::netcdf; ++axis) {
    if (metadata.axes[axis].unlimited) axes.push_back(axis);
  }
  return axes;
}

std::shared_ptr<Sink> dataset_sink(std::string name, Destination destination, SinkOptions options) {
  return std::make_shared<DatasetSink>(std::move(name), std::move(destination), std::move(options));
}

}  // namespace headrace::hdf5
