#include <algorithm>
#include <functional>
#include <set>

#include <fmt/format.h>
#include <unistd.h>

#include <headrace/error.hpp>
#include <headrace/flat_files.hpp>
#include <headrace/signature.hpp>
#include <headrace/toolkit/text.hpp>

#include "atomic_folder.hpp"
#include "chunked/chunked_writer.hpp"
#include "descriptions.hpp"
#include "file_type.hpp"
#include "flat/flat_sink.hpp"
#include "flat/whole_file.hpp"
#include "frame.hpp"
#include "numbered_name.hpp"

namespace headrace {
namespace tiff {
namespace {

namespace fs = std::filesystem;

/// Writes a file for each plane. They get their names one after another, once all are complete.
class PlanesSink final : public Sink {
 public:
  PlanesSink(const fs::path& pattern, NumberedName names, flat::WriteFrame write_frame,
             SinkOptions options)
      : Sink(pattern),
        names_(std::move(names)),
        write_frame_(write_frame),
        options_(std::move(options)),
        place_(flat::WholeFile(pattern, options_).path()) {
    try {
      std::ignore = replaced_numbers();
    } catch (Error& error) {
      error.locate(name());
      throw;
    }
  }

  void describe(const Metadata& metadata) override { axes_ = metadata.axes; }

  [[nodiscard]] Layout layout(const Shape& shape, DType dtype) const override {
    if (dtype == DType::bfloat16) throw UsageError(name() + ": " + flat::lacks_bfloat16);
    const Shape plane = plane_of(shape);
    if (shape.rank() < page_rank() + (is_open_ended(shape) ? 1 : 0) || shape.product() == 0) {
      throw UsageError(fmt::format("{}: an array of {} has no planes", name(), to_string(shape)));
    }
    return {.storage_chunk = plane,
            .decoded_whole = true,
            .scratch_bytes = codecs::Pipeline::scratch_bytes(size_of(plane, dtype)) / 2};
  }

  void begin(const Delivery& delivery) override {
    delivery_ = delivery;
    delivery_.dtype = io::type_in_file(delivery.dtype);
    frames_ = reached_ = 0;
    finished_ = false;
    const Shape plane = plane_of(delivery.shape);
    plane_ = Metadata(Shape(std::span(plane.end() - page_rank(), plane.end())));
    if (std::ssize(axes_) == plane.rank())
      plane_.axes.assign(axes_.end() - page_rank(), axes_.end());
    folder_ = std::make_unique<io::AtomicFolder>(place_, delivery);
    planes_ =
        std::make_unique<io::ChunkedWriter>(io::ChunkFormat{plane, size_of(delivery.dtype)},
                                            delivery, std::bind_front(&PlanesSink::put, this));
  }

  void write(const ConstBlock& piece, std::span<std::byte> scratch) override {
    planes_->write(piece, scratch);
  }

  [[nodiscard]] bool grows() const override { return true; }
  void grow(std::int64_t length) override { frames_ = length; }
  void reach(std::int64_t length) override { reached_ = length; }
  [[nodiscard]] bool spans_ranks() const override { return true; }

  [[nodiscard]] std::optional<std::string> signature() const override {
    return signature_of("planes", place_.filename().string());
  }

  std::string checkpoint(const std::stop_token& stop) override { return planes_->checkpoint(stop); }

  void finish() override {
    planes_->close();
    finished_ = true;
    if (io::must_sync(options_.sync, delivery_) || !replaced_numbers().empty()) folder_->sync();
  }

  void commit() override {
    if (delivery_.cluster.rank() == 0) install();
    abandon();
  }

  std::string salvage() override {
    if (!folder_ || (!finished_ && reached_ == 0)) return {};
    for (std::int64_t number = count_at(reached_); !finished_ && number < count_at(frames_);
         ++number)
      unlink(staged(number).c_str());
    return io::salvage_note(folder_->salvage(staged(0).parent_path()),
                            reached_ > 0 ? std::optional(reached_) : std::nullopt);
  }

  void abandon() noexcept override {
    planes_.reset();
    folder_.reset();
    delivery_ = {};
  }

 private:
  [[nodiscard]] int page_rank() const { return has_colours(axes_) ? 3 : 2; }

  [[nodiscard]] Shape plane_of(Shape shape) const {
    for (int axis = 0; axis < shape.rank() - page_rank(); ++axis) shape[axis] = 1;
    return shape;
  }

  /// Returns how many planes there are, with so many frames if the array grows.
  [[nodiscard]] std::int64_t count_at(std::int64_t frames) const {
    Shape shape = delivery_.shape;
    if (is_open_ended(shape)) shape[0] = frames;
    return shape.product() / plane_.shape().product();
  }

  [[nodiscard]] fs::path staged(std::int64_t number) const {
    return folder_->path() / "planes" / names_.with(number);
  }

  /// All files that the name can spell are the destination, so that none outlasts its series.
  /// @throws IoError if any of them must stay.
  [[nodiscard]] std::set<std::int64_t> replaced_numbers() const {
    std::set<std::int64_t> numbers;
    io::with_io_errors([&] {
      for (const fs::path& entry : fs::directory_iterator(place_.parent_path())) {
        if (const auto number = names_.number_in(entry.filename())) numbers.insert(*number);
      }
    });
    for (const std::int64_t number : numbers)
      std::ignore = flat::WholeFile(place_.parent_path() / names_.with(number), options_);
    return numbers;
  }

  void put(std::span<const EncodedChunk> planes) const {
    for (const auto& [origin, bytes] : planes) {
      const detail::Descriptor file = io::open_to_write(
          staged(Box::whole(delivery_.shape).offset_of(origin) / plane_.shape().product()));
      file.write(write_frame_(file, plane_, delivery_.dtype, false), bytes);
      io::require_written(file);
    }
  }

  void install() {
    const fs::path folder = place_.parent_path();
    const detail::Descriptor turn = io::lock_folder_of(place_, delivery_.stop);
    const std::set<std::int64_t> replaced = replaced_numbers();
    const std::int64_t count = count_at(frames_);
    std::int64_t done = 0;
    try {
      for (; done < count; ++done) folder_->install(staged(done), folder / names_.with(done));
    } catch (...) {
      // A file that was replaced lies where the new one did, so the same step undoes it.
      while (--done >= 0) {
        const fs::path installed = folder / names_.with(done);
        if (replaced.contains(done)) {
          folder_->install(staged(done), installed);
        } else {
          rename(installed.c_str(), staged(done).c_str());
        }
      }
      throw;
    }
    // The folder now holds what was replaced, which no later failure may salvage.
    folder_.reset();
    for (auto surplus = replaced.lower_bound(count); surplus != replaced.end(); ++surplus) {
      if (unlink((folder / names_.with(*surplus)).c_str()) != 0)
        detail::throw_system_error("remove " + names_.with(*surplus));
    }
    if (io::must_sync(options_.sync, delivery_)) detail::sync_folder(folder);
  }

  NumberedName names_;
  flat::WriteFrame write_frame_;
  SinkOptions options_;
  fs::path place_;
  std::vector<Axis> axes_;
  Metadata plane_;
  Delivery delivery_{};
  std::int64_t frames_ = 0;
  std::int64_t reached_ = 0;
  bool finished_ = false;
  std::unique_ptr<io::AtomicFolder> folder_;
  std::unique_ptr<io::ChunkedWriter> planes_;
};

}  // namespace
}  // namespace tiff

std::shared_ptr<Sink> tiff_sink(const std::filesystem::path& file, const SinkOptions& options) {
  const bool is_ome = toolkit::lower_case(file.stem().extension().string()) == ".ome";
  const flat::WriteFrame write_frame = is_ome ? tiff::write_ome_frame : tiff::write_frame;
  if (auto names = tiff::NumberedName::in(file.filename()))
    return std::make_shared<tiff::PlanesSink>(file, std::move(*names), write_frame, options);
  return flat::flat_sink(file, options, "tiff", write_frame, tiff::trailer_bytes);
}

}  // namespace headrace
