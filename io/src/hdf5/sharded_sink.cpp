#include <algorithm>
#include <optional>

#include <headrace/detail/text.hpp>
#include <headrace/hdf5.hpp>

#include "chunk_writer.hpp"
#include "description.hpp"
#include "shard_names.hpp"
#include "sinks.hpp"
#include "virtual_sources.hpp"

namespace headrace::hdf5 {
namespace {

namespace fs = std::filesystem;

constexpr const char* action = "create the virtual dataset";
constexpr const char* name_in_shard = "/data";

/// Slabs across the first axis that is longer than 1, so that each is one run of any piece.
std::vector<Box> slabs_of(const Shape& shape, const Shape& storage_chunk, std::int64_t most) {
  int axis = 0;
  while (axis + 1 < shape.rank() && shape[axis] == 1) ++axis;
  const std::int64_t unit = storage_chunk.rank() > 0 ? storage_chunk[axis] : 1;
  const std::int64_t units = ceil_div(shape[axis], unit);
  std::vector<Box> slabs(std::min(most, units), Box::whole(shape));
  for (std::int64_t i = 0, count = std::ssize(slabs), begin = 0; i < count;
       begin = slabs[i++].end(axis)) {
    const std::int64_t share = units / count + (i < units % count ? 1 : 0);
    slabs[i].set(axis, begin, std::min(begin + share * unit, shape[axis]));
  }
  return slabs;
}

/// The shards get their names first, and mean nothing until the master has its own.
class ShardedSink final : public Sink {
 public:
  ShardedSink(std::string name, Destination destination, SinkOptions options)
      : Sink(std::move(name)), destination_(std::move(destination)), options_(std::move(options)) {}

  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override {
    return layout_for(shape, dtype, options_);
  }

  void begin(const Delivery& delivery) override {
    delivery_ = delivery;
    const Shape& shape = delivery.shape;
    if (shape.rank() == 0 || shape.product() == 0) {
      shards_.push_back({Box::whole(shape), {}, dataset_sink(name(), destination_, options_)});
      return shards_[0].sink->begin(delivery_of(0));
    }
    const Shape unit = layout(shape, delivery.dtype).storage_chunk;
    SinkOptions each{.sync = options_.sync || fs::exists(destination_.file()),
                     .compression = options_.compression};
    if (unit.rank() > 0) each.storage_chunk = unit;

    const std::vector<Box> slabs = slabs_of(shape, unit, options_.shards.value_or(1));
    for (const fs::path& file : new_shard_names(destination_.file(), std::ssize(slabs))) {
      const std::size_t number = shards_.size();
      shards_.push_back({slabs[number], file, hdf5_sink(file, name_in_shard, each)});
      shards_.back().sink->begin(delivery_of(number));
    }
  }

  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    for (const auto& [slab, file, sink] : shards_) {
      Box part = intersection(piece.box, slab);
      if (part.empty()) continue;
      const std::byte* data = piece.address_of(part.origin);
      for (int axis = 0; axis < part.rank(); ++axis) part.origin[axis] -= slab.origin[axis];
      sink->write({data, piece.dtype, part}, scratch);
    }
  }

  [[nodiscard]] std::optional<std::string> signature() const override {
    return destination_.signature() + signature_of_storage(options_);
  }

  /// A line for each shard.
  std::string checkpoint(const std::stop_token& stop) override {
    std::string lines;
    for (const Shard& shard : shards_) lines += shard.sink->checkpoint(stop) + '\n';
    return lines;
  }

  void finish() override {
    for (const Shard& shard : shards_) shard.sink->finish();
    if (!shards_[0].file.empty()) master_ = finished_master();
  }

  void commit() override {
    for (const Shard& shard : shards_) shard.sink->commit();
    if (master_) {
      destination_.install(
          [&]() -> Draft& {
            if (master_->replacement().is_stale()) master_ = finished_master();
            return *master_;
          },
          io::must_sync(options_.sync, delivery_), delivery_.stop);
    }
    shards_.clear();
    master_.reset();
  }

  void abandon() noexcept override {
    // Syncing the folder may fail after the master has its name.
    if (master_ && master_->replacement().installed()) shards_.clear();
    master_.reset();
    for (std::error_code ignored; const Shard& shard : shards_) {
      shard.sink->abandon();
      fs::remove(shard.file, ignored);
    }
    shards_.clear();
  }

 private:
  struct Shard {
    Box slab;
    fs::path file;  ///< Empty for a scalar or an empty array, which the destination holds itself.
    std::shared_ptr<Sink> sink;
  };

  [[nodiscard]] Delivery delivery_of(std::size_t shard) const {
    Delivery own{shards_[shard].slab.shape, delivery_.dtype, delivery_.stop};
    if (delivery_.folder.empty()) return own;
    own.folder = delivery_.folder / std::to_string(shard);
    fs::create_directory(own.folder);
    if (!delivery_.checkpoint) return own;
    const std::vector<std::string_view> lines = detail::split(*delivery_.checkpoint, '\n');
    own.checkpoint = shard < lines.size() ? lines[shard] : "";
    return own;
  }

  [[nodiscard]] std::unique_ptr<Draft> finished_master() const {
    const Lock lock;
    const auto space_of = [](const Shape& shape) {
      return Handle(H5Screate_simple(shape.rank(), dimensions(shape).data(), nullptr), action);
    };
    const Handle creation(H5Pcreate(H5P_DATASET_CREATE), action);
    for (const auto& [slab, file, sink] : shards_) {
      const Handle place = space_of(delivery_.shape);
      check(H5Sselect_hyperslab(place, H5S_SELECT_SET, dimensions(slab.origin).data(), nullptr,
                                dimensions(Shape::filled(slab.rank(), 1)).data(),
                                dimensions(slab.shape).data()),
            action);
      check(H5Pset_virtual(creation, place, escaped_for_mapping(file.filename()).c_str(),
                           name_in_shard, space_of(slab.shape)),
            action);
    }
    auto draft = destination_.next_version(0, delivery_.stop);
    describe(*draft,
             draft->create(draft->name(), type_for(delivery_.dtype), delivery_.shape, creation),
             delivery_.shape, options_);
    draft->close();
    draft->replacement().settle(io::must_sync(options_.sync, delivery_));
    return draft;
  }

  Destination destination_;
  SinkOptions options_;
  Delivery delivery_{};
  std::vector<Shard> shards_;
  std::unique_ptr<Draft> master_;
};

}  // namespace

std::shared_ptr<Sink> sharded_sink(std::string name, Destination destination, SinkOptions options) {
  return std::make_shared<ShardedSink>(std::move(name), std::move(destination), std::move(options));
}

}  // namespace headrace::hdf5
