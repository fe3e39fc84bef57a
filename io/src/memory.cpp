#include <fmt/format.h>

#include <headrace/detail/pinning.hpp>
#include <headrace/error.hpp>
#include <headrace/memory.hpp>

namespace headrace {
namespace {

detail::Pinning pin_if(Pin pin, std::span<const std::byte> bytes) {
  return pin == Pin::yes ? detail::pin(bytes.data(), std::ssize(bytes)) : nullptr;
}

void require_size(std::span<const std::byte> bytes, const Shape& shape, DType dtype) {
  if (std::ssize(bytes) == size_of(shape, dtype)) return;
  throw UsageError(fmt::format("an array of {} {} takes {} bytes, but the memory given holds {}",
                               to_string(shape), to_string(dtype), size_of(shape, dtype),
                               bytes.size()));
}

class MemorySource final : public Source {
 public:
  MemorySource(std::span<const std::byte> bytes, const Shape& shape, DType dtype, Pin pin)
      : Source("memory", shape, dtype),
        array_{bytes.data(), dtype, Box::whole(shape)},
        pinning_(pin_if(pin, bytes)) {}

  [[nodiscard]] Layout layout() const override { return {.in_memory = true}; }

  void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
    copy_box(piece, array_, piece.box);
  }

  [[nodiscard]] std::vector<ConstBlock> pinned(const Box& /*box*/) const override {
    if (!pinning_) return {};
    return {array_};
  }

 private:
  ConstBlock array_;
  detail::Pinning pinning_;
};

class MemorySink final : public Sink {
 public:
  MemorySink(std::span<std::byte> bytes, DType dtype, Pin pin)
      : Sink("memory"), bytes_(bytes), array_{bytes.data(), dtype}, pinning_(pin_if(pin, bytes)) {}

  [[nodiscard]] Layout layout(const Shape& /*shape*/, DType /*dtype*/) const override {
    return {.in_memory = true};
  }

  void begin(const Delivery& delivery) override {
    detail::require_view(delivery.dtype, any_rank, array_.dtype, any_rank);
    if (!is_open_ended(delivery.shape)) require_size(bytes_, delivery.shape, delivery.dtype);
    array_.box = Box::whole(delivery.shape);
  }

  [[nodiscard]] bool grows() const override { return true; }

  void grow(std::int64_t length) override {
    array_.box.shape[0] = length;
    if (array_.bytes() > std::ssize(bytes_)) require_size(bytes_, array_.box.shape, array_.dtype);
  }

  void write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) override {
    copy_box(array_, piece, piece.box);
  }

  [[nodiscard]] std::vector<Block> pinned(const Box& /*box*/) override {
    if (!pinning_) return {};
    return {array_};
  }

 private:
  std::span<std::byte> bytes_;
  Block array_;
  detail::Pinning pinning_;
};

}  // namespace

std::shared_ptr<Source> memory_source(std::span<const std::byte> bytes, const Shape& shape,
                                      DType dtype, Pin pin) {
  require_size(bytes, shape, dtype);
  return std::make_shared<MemorySource>(bytes, shape, dtype, pin);
}

std::shared_ptr<Sink> memory_sink(std::span<std::byte> bytes, DType dtype, Pin pin) {
  return std::make_shared<MemorySink>(bytes, dtype, pin);
}

}  // namespace headrace
