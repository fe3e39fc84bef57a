#include "collecting_sink.hpp"

#include <cstring>

#include <headrace/tables.hpp>

namespace headrace {
namespace tables {

Layout CollectingSink::layout(const Shape& shape, DType dtype) const {
  const bool is_table = metadata_ && !metadata_->columns.empty();
  if (!is_number(dtype) && !is_table) detail::throw_not_a_number(dtype);
  // The result is copied once more when it is handed over.
  return {.in_memory = true, .host_bytes = is_open_ended(shape) ? 0 : 2 * size_of(shape, dtype)};
}

void CollectingSink::begin(const Delivery& delivery) {
  delivery_ = delivery;
  shape_ = delivery.shape;
  if (is_open_ended(shape_)) shape_[0] = 0;
  bytes_.assign(size_of(shape_, delivery.dtype), '\0');
}

void CollectingSink::grow(std::int64_t length) {
  shape_[0] = length;
  bytes_.resize(size_of(shape_, delivery_.dtype));
}

void CollectingSink::write(const ConstBlock& piece, std::span<std::byte> /*scratch*/) {
  copy_box({reinterpret_cast<std::byte*>(bytes_.data()), piece.dtype, Box::whole(shape_)}, piece,
           piece.box);
}

void CollectingSink::finish() {
  if (delivery_.cluster.size() == 1) return;
  // Each rank has zeros outside its own share.
  for (const std::string& share : delivery_.cluster.gather(bytes_)) {
    for (std::size_t i = 0; i < bytes_.size(); ++i)
      bytes_[i] = static_cast<char>(bytes_[i] | share[i]);
  }
}

HostArray CollectingSink::values() const {
  HostArray values(shape_, delivery_.dtype);
  if (!bytes_.empty()) std::memcpy(values.bytes().data(), bytes_.data(), bytes_.size());
  return values;
}

Metadata CollectingSink::metadata() const {
  return metadata_ && metadata_->shape() == shape_ ? *metadata_ : Metadata(shape_);
}

namespace {

class HandingSink final : public CollectingSink {
 public:
  HandingSink(std::string name, TakeResult take)
      : CollectingSink(std::move(name)), take_(std::move(take)) {}

  void commit() override {
    take_(values(), metadata());
    abandon();
  }

 private:
  TakeResult take_;
};

}  // namespace
}  // namespace tables

std::shared_ptr<Sink> collecting_sink(std::string name, TakeResult take) {
  return std::make_shared<tables::HandingSink>(std::move(name), std::move(take));
}

}  // namespace headrace
