#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/signature.hpp>
#include <headrace/zarr.hpp>

#include "atomic_file.hpp"
#include "chunked/storage_layout.hpp"
#include "compression.hpp"
#include "destination.hpp"
#include "file_type.hpp"
#include "heritage.hpp"
#include "imaging.hpp"
#include "label_writer.hpp"
#include "pyramid.hpp"
#include "zarr/labels.hpp"
#include "zarr/ome.hpp"

namespace headrace {
namespace zarr {
namespace {

namespace fs = std::filesystem;

/// Blosc takes no longer block.
constexpr std::int64_t max_gzip_chunk_bytes = 512 * MiB;

/// The first rank writes all but the storage chunks of the others' shares.
class ZarrSink final : public Sink, public DeviceEncoder {
 public:
  ZarrSink(std::string name, Destination destination, SinkOptions options)
      : Sink(std::move(name)),
        destination_(std::move(destination)),
        options_(std::move(options)),
        storage_{destination_.version(), options_.compression, options_.shards,
                 destination_.is_image()} {}

  void describe(const Metadata& metadata) override {
    metadata_ =
        options_.heritage.source ? io::inherited(options_.heritage, metadata.shape()) : metadata;
  }

  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override try {
    if (dtype == DType::bfloat16 && storage_.version == 2)
      throw UsageError("Zarr 2 has no bfloat16; convert it with --dtype float32");
    Layout layout = destination_.is_image()
                        ? image_layout(shape, dtype)
                        : io::layout_for(shape, dtype, options_, true, storage_.device_format());
    if (options_.compression.method == Compression::Method::gzip &&
        size_of(layout.storage_chunk, dtype) > max_gzip_chunk_bytes)
      throw UsageError("gzip takes storage chunks of up to " + format_bytes(max_gzip_chunk_bytes));
    layout.scratch_bytes =
        std::max(layout.scratch_bytes, codecs::Pipeline::scratch_bytes(size_of(dtype)));
    return layout;
  } catch (Error& error) {
    error.locate(name());
    throw;
  }

  void begin(const Delivery& delivery) override {
    delivery_ = delivery;
    delivery_.dtype = io::type_in_file(delivery.dtype);
    frames_ = reached_ = 0;
    finished_ = false;
    folder_ = std::make_unique<io::AtomicFolder>(destination_.store(), delivery);
    array_folder_ = folder_->path() / "array";

    Shape unit = Shape::filled(delivery.shape.rank(), 1);
    encoding_.reset();
    if (destination_.is_image()) {
      std::vector levels =
          Pyramid::levels_for(image_metadata(delivery.shape), delivery_.dtype, options_);
      unit = levels[0].storage_chunk;
      pyramid_ = std::make_unique<Pyramid>(std::move(levels), delivery_, folder_->path());
    } else if (const Shape planned = io::storage_chunk_for(delivery_, options_, true);
               planned.rank() > 0) {
      unit = planned;
      encoding_ = io::device_encoding(storage_.device_format(), unit, delivery_.dtype);
    }
    array_ = std::make_unique<ArrayWriter>(array_folder_, delivery_, unit, storage_);
  }

  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    array_->chunks().write(piece, scratch);
    if (pyramid_) pyramid_->add({piece.data, delivery_.dtype, piece.box}, scratch);
  }

  [[nodiscard]] DeviceEncoder* device_encoder(const Box& /*box*/) override {
    return encoding_ ? this : nullptr;
  }

  void encode(CudaStream stream, const ConstBlock& chunk, std::byte* work,
              std::byte* encoded) const override {
    if (encoding_) encoding_->encode(stream, chunk, work, encoded);
  }

  void store(std::span<const EncodedChunk> chunks) override { array_->write_from_device(chunks); }

  [[nodiscard]] bool grows() const override { return !destination_.is_image() && !options_.shards; }
  void grow(std::int64_t length) override { frames_ = length; }
  void reach(std::int64_t length) override { reached_ = length; }
  [[nodiscard]] bool spans_ranks() const override { return true; }
  [[nodiscard]] bool declares_fill_value() const override { return !destination_.is_image(); }

  [[nodiscard]] std::optional<std::string> signature() const override {
    return signature_of("zarr", destination_.store().filename().string(),
                        destination_.array().string(), storage_.version, options_.levels,
                        destination_.is_image() ? options_.default_storage_chunk_bytes : 0,
                        io::signature_of_storage(options_));
  }

  std::string checkpoint(const std::stop_token& stop) override {
    std::string spooled = array_->chunks().checkpoint(stop);
    if (pyramid_) pyramid_->sync(stop);
    return spooled;
  }

  void finish() override {
    array_->close(frames_);
    const Cluster& cluster = delivery_.cluster;
    // Another machine sees only what has left this one.
    if (cluster.size() > 1) folder_->sync();
    cluster.gather();
    if (cluster.rank() > 0) return;
    if (pyramid_)
      coarse_levels_ = pyramid_->write_coarse_levels(folder_->path() / "levels", storage_);
    finished_ = true;
    assemble(destination_.plan());
  }

  void commit() override {
    if (delivery_.cluster.rank() > 0) return abandon();
    const detail::Descriptor turn = io::lock_folder_of(destination_.store(), delivery_.stop);
    // Another job, or another sink of this one, may have added to the store meanwhile.
    if (const Destination::Plan plan = destination_.plan(); plan != plan_) assemble(plan);
    destination_.install(plan_, *folder_, tree());
    // The folder now holds what was replaced, which no later failure may salvage.
    const std::unique_ptr<io::AtomicFolder> replaced = std::move(folder_);
    if (io::must_sync(options_.sync, delivery_)) replaced->sync();
    abandon();
  }

  std::string salvage() override {
    if (!folder_ || (!finished_ && (reached_ == 0 || pyramid_))) return {};
    if (!finished_) array_->close(reached_);
    assemble({fs::path()});
    return io::salvage_note(folder_->salvage(tree()),
                            reached_ > 0 ? std::optional(reached_) : std::nullopt);
  }

  void abandon() noexcept override {
    array_.reset();
    pyramid_.reset();
    coarse_levels_.clear();
    folder_.reset();
    delivery_ = {};
  }

 private:
  [[nodiscard]] fs::path tree() const { return folder_->path() / "store"; }

  [[nodiscard]] Metadata image_metadata(const Shape& shape) const {
    return with_image_axes(metadata_ && metadata_->shape() == shape ? *metadata_ : Metadata(shape));
  }

  /// The host needs the values for their means, so no device encodes them.
  [[nodiscard]] Layout image_layout(const Shape& shape, DType dtype) const {
    if (is_open_ended(shape))
      throw UsageError("an OME-Zarr image takes no stream; write a .zarr first");
    const std::vector levels =
        Pyramid::levels_for(image_metadata(shape), stored_type(dtype), options_);
    SinkOptions finest = options_;
    finest.storage_chunk = levels[0].storage_chunk;
    return {.storage_chunk = levels[0].piece,
            .decoded_whole = true,
            .host_bytes = Pyramid::host_bytes(levels, dtype),
            .scratch_bytes = io::layout_for(shape, dtype, finest, true).scratch_bytes};
  }

  [[nodiscard]] Metadata stored_metadata(const Node& array) const {
    const Shape shape(array.document["shape"].get<std::vector<std::int64_t>>());
    Metadata metadata = metadata_.value_or(Metadata(shape));
    // Nothing can be said of the frames of a stream before they have come.
    if (metadata.shape() != shape) metadata.drop(0).insert(0, shape[0]);
    if (!pyramid_) io::write_imaging_attributes(metadata);
    Attributes& attributes = metadata.attributes;
    const auto declare = [&](const std::optional<long double>& fill) {
      if (fill) attributes.set("_FillValue", HostArray(std::vector{*fill}, delivery_.dtype));
    };
    if (!attributes.contains("_FillValue")) declare(metadata.default_fill);
    if (delivery_.fill_value) declare(delivery_.fill_value());
    if (!options_.command.empty()) attributes.set("headrace_command", options_.command);
    return metadata;
  }

  static void move(const fs::path& from, const fs::path& to) {
    io::with_io_errors([&] {
      fs::create_directories(from);
      fs::create_directories(to.parent_path());
      fs::rename(from, to);
    });
  }

  void place_array(const fs::path& place, const Node& array) {
    move(array_folder_, place);
    array_folder_ = place;
    write_node(place, array);
  }

  /// Makes `tree` a store that has the output in its place. It may be done again for another plan.
  void assemble(const Destination::Plan& plan) {
    plan_ = plan;
    Node array = array_->node();
    const Metadata metadata = stored_metadata(array);
    if (pyramid_) {
      assemble_image(array, with_image_axes(metadata));
    } else {
      move(array_folder_, folder_->path() / "array");
      array_folder_ = folder_->path() / "array";
      io::with_io_errors([&] { fs::remove_all(tree()); });
      assemble_array(array, metadata);
    }
    if (plan.replaces || io::must_sync(options_.sync, delivery_)) folder_->sync();
  }

  void assemble_array(Node array, const Metadata& metadata) {
    if (destination_.array().empty() && metadata.variables.empty()) {
      label_array(array, metadata.attributes, delivery_.dtype, metadata.axis_names());
      return place_array(tree(), array);
    }
    const fs::path path = destination_.array().empty() ? "data" : destination_.array();
    const fs::path group = path.parent_path();
    for (fs::path above; const fs::path& step : path) {
      const std::optional<Node> old =
          plan_.replaces ? read_node(destination_.store() / above) : std::nullopt;
      // What users have noted on a group outlasts its array, unless it was about an image.
      Json attributes =
          old && !old->is_array && levels_of(*old).empty() ? old->attributes : Json::object();
      if (above == group) attributes.update(to_json(metadata.global_attributes));
      write_node(tree() / above, group_node(storage_.version, attributes));
      above /= step;
    }
    write_labels(array, path.filename(), metadata, delivery_.dtype, tree() / group,
                 plan_.whole ? std::nullopt : std::optional(destination_.store() / group),
                 storage_);
    place_array(tree() / path, array);
    if (plan_.whole == fs::path()) consolidate(tree());
  }

  void assemble_image(const Node& finest, Metadata metadata) {
    const Json attributes = image_attributes(metadata, pyramid_->factors(), storage_.version);
    metadata.variables.clear();
    metadata.prune();
    for (std::size_t number = 0; number <= coarse_levels_.size(); ++number) {
      const fs::path place = tree() / std::to_string(number);
      Node level = number == 0 ? finest : coarse_levels_[number - 1];
      label_array(level, number == 0 ? metadata.attributes : Attributes(), delivery_.dtype,
                  metadata.axis_names());
      if (std::error_code absent; !fs::exists(place, absent))
        move(number == 0 ? array_folder_ : folder_->path() / "levels" / std::to_string(number),
             place);
      write_node(place, level);
    }
    write_node(tree(), group_node(storage_.version, attributes));
  }

  Destination destination_;
  SinkOptions options_;
  Storage storage_;
  std::optional<Metadata> metadata_;
  Delivery delivery_{};
  std::int64_t frames_ = 0;
  std::int64_t reached_ = 0;
  bool finished_ = false;
  Destination::Plan plan_;
  std::unique_ptr<io::AtomicFolder> folder_;
  fs::path array_folder_;
  std::unique_ptr<ArrayWriter> array_;
  std::optional<device_codecs::Encoding> encoding_;
  std::unique_ptr<Pyramid> pyramid_;
  std::vector<Node> coarse_levels_;
};

}  // namespace
}  // namespace zarr

std::shared_ptr<Sink> zarr_sink(const std::filesystem::path& store, const std::string& array,
                                const SinkOptions& options) {
  const std::string location =
      array.empty() ? store.string() : fmt::format("{}::{}", store.string(), array);
  try {
    io::require_valid(options.compression);
    zarr::Destination destination(store, array, options);
    if (options.levels && !destination.is_image())
      throw UsageError("--levels is for a name that ends in .ome.zarr");
    if (options.shards && destination.version() == 2) throw UsageError("Zarr 2 has no shards");
    if (options.shards && *options.shards < 1) throw UsageError("an array has at least 1 shard");
    return std::make_shared<zarr::ZarrSink>(location, std::move(destination), options);
  } catch (Error& error) {
    error.locate(location);
    throw;
  }
}

}  // namespace headrace
