#include <fmt/format.h>

#include <headrace/detail/gpu_memory.hpp>
#include <headrace/detail/pinning.hpp>
#include <headrace/error.hpp>
#include <headrace/memory.hpp>

namespace headrace {
namespace {

/// Where the caller's memory lies, and so how it is reached.
class Place {
 public:
  static Place on_host(std::span<const std::byte> bytes, Pin pin) {
    Place place;
    if (pin == Pin::yes) place.pinning_ = detail::pin(bytes.data(), std::ssize(bytes));
    return place;
  }

  static Place on_gpu(std::span<const std::byte> bytes) {
    Place place;
    if (!bytes.empty()) place.gpu_ = detail::gpu_that_holds(bytes.data());
    return place;
  }

  [[nodiscard]] std::string name() const {
    return gpu_ ? fmt::format("the memory of gpu {}", *gpu_) : "memory";
  }

  /// Says whether GPUs copy from and to it directly.
  [[nodiscard]] bool is_in_reach() const { return pinning_ || gpu_; }

  void finish_earlier_work() const {
    if (gpu_) detail::finish_work_on(*gpu_);
  }

  void copy(const Block& to, const ConstBlock& from, const Box& part) const {
    gpu_ ? detail::copy_box_with(*gpu_, to, from, part) : copy_box(to, from, part);
  }

 private:
  detail::Pinning pinning_;
  std::optional<int> gpu_;
};

void require_size(std::span<const std::byte> bytes, const Shape& shape, DType dtype) {
  if (std::ssize(bytes) == size_of(shape, dtype)) return;
  throw UsageError(fmt::format("an array of {} {} takes {} bytes, but the memory given holds {}",
                               to_string(shape), to_string(dtype), size_of(shape, dtype),
                               bytes.size()));
}

class MemorySource final : public Source {
 public:
  MemorySource(std::span<const std::byte> bytes, const Shape& shape, DType dtype, Place place)
      : Source(place.name(), shape, dtype),
        array_{bytes.data(), dtype, Box::whole(shape)},
        place_(std::move(place)) {}

  [[nodiscard]] Layout layout() const override { return {.in_memory = true}; }

  void begin() const override { place_.finish_earlier_work(); }

  void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
    place_.copy(piece, array_, piece.box);
  }

  [[nodiscard]] std::vector<ConstBlock> pinned(const Box& /*box*/) const override {
    if (!place_.is_in_reach()) return {};
    return {array_};
  }

 private:
  ConstBlock array_;
  Place place_;
};

class MemorySink final : public Sink {
 public:
  MemorySink(std::span<std::byte> bytes, DType dtype, Place place)
      : Sink(place.name()), bytes_(bytes), array_{bytes.data(), dtype}, place_(std::move(place)) {}

  [[nodiscard]] Layout layout(const Shape& /*shape*/, DType /*dtype*/) const override {
    return {.in_memory = true};
  }

  void begin(const Delivery& delivery) override {
    if (stored_type(delivery.dtype) != array_.dtype)
      detail::require_view(delivery.dtype, any_rank, array_.dtype, any_rank);
    if (!is_open_ended(delivery.shape)) require_size(bytes_, delivery.shape, delivery.dtype);
    array_.box = Box::whole(delivery.shape);
    place_.finish_earlier_work();
  }

  [[nodiscard]] bool grows() const override { return true; }

  void grow(std::int64_t length) override {
    array_.box.shape[0] = length;
    if (array_.bytes() > std::ssize(bytes_)) require_size(bytes_, array_.box.shape, array_.dtype);
  }

  void write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) override {
    place_.copy(array_, piece, piece.box);
  }

  [[nodiscard]] std::vector<Block> pinned(const Box& /*box*/) override {
    if (!place_.is_in_reach()) return {};
    return {array_};
  }

 private:
  std::span<std::byte> bytes_;
  Block array_;
  Place place_;
};

}  // namespace

std::shared_ptr<Source> memory_source(std::span<const std::byte> bytes, const Shape& shape,
                                      DType dtype, Pin pin) {
  require_size(bytes, shape, dtype);
  return std::make_shared<MemorySource>(bytes, shape, dtype, Place::on_host(bytes, pin));
}

std::shared_ptr<Sink> memory_sink(std::span<std::byte> bytes, DType dtype, Pin pin) {
  return std::make_shared<MemorySink>(bytes, dtype, Place::on_host(bytes, pin));
}

std::shared_ptr<Source> gpu_source(const void* data, const Shape& shape, DType dtype) {
  const std::span bytes(static_cast<const std::byte*>(data), size_of(shape, dtype));
  return std::make_shared<MemorySource>(bytes, shape, dtype, Place::on_gpu(bytes));
}

std::shared_ptr<Sink> gpu_sink(void* data, std::int64_t bytes, DType dtype) {
  const std::span room(static_cast<std::byte*>(data), size_of({bytes}, DType::uint8));
  return std::make_shared<MemorySink>(room, dtype, Place::on_gpu(room));
}

}  // namespace headrace
