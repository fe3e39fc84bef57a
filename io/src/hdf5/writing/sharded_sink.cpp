#include <algorithm>
#include <limits>
#include <optional>

#include <headrace/toolkit/grid.hpp>
#include <headrace/toolkit/text.hpp>

#include "chunked/storage_layout.hpp"
#include "file_cache.hpp"
#include "file_type.hpp"
#include "hdf5/metadata/description.hpp"
#include "hdf5/virtual/virtual_sources.hpp"
#include "heritage.hpp"
#include "shard_names.hpp"
#include "sinks.hpp"

namespace headrace::hdf5 {
namespace {

namespace fs = std::filesystem;

constexpr const char* creating_master = "create the virtual dataset";
constexpr const char* name_in_shard = "/data";

/// Slabs across the first axis that is longer than 1, so that each is one run of any piece.
std::vector<Box> slabs_for(const Shape& shape, const Shape& storage_chunk, std::int64_t most) {
  int axis = 0;
  while (axis + 1 < shape.rank() && shape[axis] == 1) ++axis;
  return toolkit::slabs_of(shape, axis, storage_chunk.rank() > 0 ? storage_chunk[axis] : 1, most);
}

/// The shards get their names first, and mean nothing until the master has its own. In a cluster
/// each rank writes one shard, and the first writes the master.
class ShardedSink final : public Sink, public DeviceEncoder {
 public:
  ShardedSink(std::string name, Destination destination, SinkOptions options)
      : Sink(std::move(name)), destination_(std::move(destination)), options_(std::move(options)) {}

  void describe(const Metadata& metadata) override {
    try {
      metadata_ =
          options_.heritage.source ? io::inherited(options_.heritage, metadata.shape()) : metadata;
    } catch (Error& error) {
      error.locate(name());
      throw;
    }
  }

  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override {
    try {
      const bool is_table = metadata_ && !metadata_->columns.empty();
      destination_.require_fit(is_table ? dtype : io::type_in_file(dtype), options_.compression);
    } catch (Error& error) {
      error.locate(name());
      throw;
    }
    Layout layout = io::layout_for(shape, dtype, options_, is_extendible(),
                                   io::device_format(options_.compression));
    layout.sharded = options_.shards > 1;
    return layout;
  }

  void begin(const Delivery& delivery) override {
    delivery_ = delivery;
    const Shape& shape = delivery.shape;
    const Cluster& cluster = delivery.cluster;
    if (cluster.size() > 1 && options_.shards.value_or(cluster.size()) != cluster.size())
      throw UsageError("each rank writes one shard; leave out --shards");
    if ((!options_.shards && cluster.size() == 1) || shape.rank() == 0 || shape.product() == 0) {
      if (cluster.rank() > 0) return;
      own_.push_back({0, dataset_sink(name(), destination_, options_)});
      if (metadata_) own_[0].sink->describe(*metadata_);
      return own_[0].sink->begin(delivery);
    }

    const Shape& unit = unit_ = io::storage_chunk_for(delivery, options_, is_extendible());
    SinkOptions each{.sync = options_.sync || fs::exists(destination_.file()),
                     .compression = options_.compression};
    if (unit.rank() > 0) each.storage_chunk = unit;
    slabs_ =
        cluster.size() > 1 ? delivery.shares : slabs_for(shape, unit, options_.shards.value_or(1));
    files_ = shard_names(destination_.file(), cluster.gather(new_shard_token())[0], slabs_.size());
    for (std::size_t shard = cluster.rank(); shard < slabs_.size(); shard += cluster.size()) {
      Destination place(files_[shard], name_in_shard, false, destination_.file());
      own_.push_back({shard, dataset_sink(files_[shard], std::move(place), each)});
      Metadata bare(slabs_[shard].shape);
      if (metadata_) bare.columns = metadata_->columns;
      own_.back().sink->describe(bare);
      own_.back().sink->begin(delivery_of(shard));
    }
  }

  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    if (slabs_.empty()) return own_[0].sink->write(piece, scratch);
    for (const auto& [shard, sink] : own_) {
      const Box& slab = slabs_[shard];
      Box part = intersection(piece.box, slab);
      if (part.empty()) continue;
      const std::byte* data = piece.address_of(part.origin);
      for (int axis = 0; axis < part.rank(); ++axis) part.origin[axis] -= slab.origin[axis];
      sink->write({data, piece.dtype, part}, scratch);
    }
  }

  /// A shard that is thinner than a storage chunk has smaller ones of its own.
  [[nodiscard]] DeviceEncoder* device_encoder(const Box& box) override {
    if (slabs_.empty()) return own_[0].sink->device_encoder(box);
    const auto is_thin = [&](const Box& slab) {
      return !intersection(box, slab).empty() &&
             !Box::whole(slab.shape).contains(Box::whole(unit_));
    };
    return std::ranges::any_of(slabs_, is_thin) || !encoder_at(box.origin) ? nullptr : this;
  }

  void encode(CudaStream stream, const ConstBlock& chunk, std::byte* work,
              std::byte* encoded) const override {
    encoder_at(chunk.box.origin)->encode(stream, chunk, work, encoded);
  }

  void store(std::span<const EncodedChunk> chunks) override {
    for (const auto& [shard, sink] : own_) {
      const Box& slab = slabs_[shard];
      std::vector<EncodedChunk> parts;
      for (EncodedChunk chunk : chunks) {
        if (!slab.contains({chunk.origin, Shape::filled(slab.rank(), 1)})) continue;
        for (int axis = 0; axis < slab.rank(); ++axis) chunk.origin[axis] -= slab.origin[axis];
        parts.push_back(chunk);
      }
      if (!parts.empty()) sink->device_encoder(Box::whole(slab.shape))->store(parts);
    }
  }

  [[nodiscard]] bool grows() const override { return !options_.shards; }
  void grow(std::int64_t length) override { own_[0].sink->grow(length); }
  void reach(std::int64_t length) override { own_[0].sink->reach(length); }
  [[nodiscard]] bool spans_ranks() const override { return true; }
  [[nodiscard]] bool declares_fill_value() const override { return true; }

  [[nodiscard]] std::optional<std::string> signature() const override {
    return destination_.signature() + io::signature_of_storage(options_);
  }

  /// A line for each shard.
  std::string checkpoint(const std::stop_token& stop) override {
    std::string lines;
    for (const Own& own : own_) lines += (own.shard > 0 ? "\n" : "") + own.sink->checkpoint(stop);
    return lines;
  }

  void finish() override {
    for (const Own& own : own_) own.sink->finish();
    if (!slabs_.empty() && delivery_.cluster.rank() == 0)
      master_ = finished_master(destination_.first_draft(0, delivery_));
  }

  void commit() override {
    commit_own();
    if (!slabs_.empty()) name_master();
    forget();
  }

  std::string salvage() override {
    if (slabs_.empty()) return own_.empty() ? "" : own_[0].sink->salvage();
    if (!master_) return {};
    commit_own();
    const Lock lock;
    const fs::path master = master_->salvage();
    forget();
    return io::salvage_note(master, std::nullopt);
  }

  void abandon() noexcept override {
    for (std::error_code ignored; const auto& [shard, sink] : own_) {
      sink->abandon();
      if (!files_.empty()) fs::remove(files_[shard], ignored);
    }
    forget();
  }

 private:
  struct Own {
    std::size_t shard;
    std::shared_ptr<Sink> sink;
  };

  /// A virtual dataset cannot be appended to.
  [[nodiscard]] bool is_extendible() const {
    return metadata_ && !options_.shards &&
           !unlimited_axes_of(*metadata_, destination_.data_model()).empty();
  }

  /// Returns the encoder of the shard that holds an element.
  [[nodiscard]] DeviceEncoder* encoder_at(const Index& element) const {
    for (const auto& [shard, sink] : own_) {
      if (slabs_[shard].contains({element, Shape::filled(element.rank(), 1)}))
        return sink->device_encoder(Box::whole(slabs_[shard].shape));
    }
    return nullptr;
  }

  void commit_own() {
    for (; committed_ < own_.size(); ++committed_) own_[committed_].sink->commit();
  }

  void forget() {
    committed_ = 0;
    master_.reset();
    own_.clear();
    slabs_.clear();
    files_.clear();
    delivery_ = {};
  }

  void name_master() {
    const Cluster cluster = delivery_.cluster;
    // If the network fails while the first rank may be naming the master, the others keep their
    // shards.
    const auto gather_in_doubt = [&](const std::string& own) {
      try {
        return cluster.gather(own);
      } catch (const IoError&) {
        if (cluster.rank() > 0) forget();
        throw;
      }
    };
    // A gather may end on some ranks only. The second shows that all have left the first.
    cluster.gather();
    gather_in_doubt({});
    std::exception_ptr error;
    try {
      if (master_) install_master();
    } catch (...) {
      error = std::current_exception();
    }
    // Syncing the folder may fail after the master has its name, and the shards must then stay.
    if (master_ && master_->atomic_file().installed()) files_.clear();
    const bool named = !gather_in_doubt(files_.empty() ? "named" : "")[0].empty();
    if (named) forget();
    // The run salvages or abandons a sink that throws.
    if (error) std::rethrow_exception(error);
    if (!named) abandon();
  }

  void install_master() {
    for (const fs::path& file : files_) {
      if (!fs::exists(file))
        throw IoError(file.string() + " is out of sight; all ranks must share the folder");
    }
    destination_.install(
        [&]() -> Draft& {
          if (master_->atomic_file().is_stale())
            master_ = finished_master(destination_.next_version(0, delivery_.stop));
          return *master_;
        },
        io::must_sync(options_.sync, delivery_), delivery_.stop);
  }

  [[nodiscard]] Delivery delivery_of(std::size_t shard) const {
    Delivery own{slabs_[shard].shape, delivery_.dtype, delivery_.stop};
    if (delivery_.folder.empty()) return own;
    own.folder = delivery_.folder / std::to_string(shard);
    fs::create_directory(own.folder);
    if (!delivery_.checkpoint) return own;
    const std::vector<std::string_view> lines = toolkit::split(*delivery_.checkpoint, '\n');
    own.checkpoint = shard < lines.size() ? lines[shard] : "";
    return own;
  }

  [[nodiscard]] std::unique_ptr<Draft> finished_master(std::unique_ptr<Draft> draft) const {
    const io::FilePermit for_variables;
    const Lock lock;
    const auto space_of = [](const Shape& shape) {
      return Handle(H5Screate_simple(shape.rank(), dimensions(shape).data(), nullptr),
                    creating_master);
    };
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE), creating_master);
    for (std::size_t shard = 0; shard < slabs_.size(); ++shard) {
      const Box& slab = slabs_[shard];
      const Handle place = space_of(delivery_.shape);
      check(H5Sselect_hyperslab(place, H5S_SELECT_SET, dimensions(slab.origin).data(), nullptr,
                                dimensions(Shape::filled(slab.rank(), 1)).data(),
                                dimensions(slab.shape).data()),
            creating_master);
      check(H5Pset_virtual(creation, place, escaped_for_mapping(files_[shard].filename()).c_str(),
                           name_in_shard, space_of(slab.shape)),
            creating_master);
    }
    // Other readers give the fill value for a shard that is missing, and zeros would pass for data.
    const Metadata metadata = metadata_.value_or(Metadata(delivery_.shape));
    const Handle type = type_for(delivery_.dtype, metadata.columns);
    if (const double nan = std::numeric_limits<double>::quiet_NaN();
        H5Tget_class(type) == H5T_FLOAT) {
      check(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &nan), creating_master);
    }
    hdf5::describe(*draft, draft->create(draft->name(), type, delivery_.shape, creation),
                   as_stored_in(destination_.data_model(), metadata, delivery_.dtype),
                   options_.command);
    declare_fill_value(*draft, delivery_);
    draft->close();
    draft->atomic_file().settle(io::must_sync(options_.sync, delivery_));
    return draft;
  }

  Destination destination_;
  SinkOptions options_;
  std::optional<Metadata> metadata_;
  Delivery delivery_{};
  Shape unit_;
  std::vector<Box> slabs_;  ///< There are none if the destination holds the values itself.
  std::vector<fs::path> files_;
  std::vector<Own> own_;
  std::size_t committed_ = 0;
  std::unique_ptr<Draft> master_;
};

}  // namespace

std::shared_ptr<Sink> sharded_sink(std::string name, Destination destination, SinkOptions options) {
  return std::make_shared<ShardedSink>(std::move(name), std::move(destination), std::move(options));
}

}  // namespace headrace::hdf5
