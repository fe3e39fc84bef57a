#include "constant.hpp"

namespace headrace::kernels {
namespace {

class Constant final : public Source {
 public:
  Constant(std::string name, HostArray values)
      : Source(std::move(name), values.shape(), values.dtype().value_or(DType{})),
        values_(std::move(values)) {}

  [[nodiscard]] Layout layout() const override { return {.in_memory = true}; }

  void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
    copy_box(piece, {values_.bytes().data(), dtype(), Box::whole(shape())}, piece.box);
  }

  [[nodiscard]] std::string signature() const override {
    return {reinterpret_cast<const char*>(values_.bytes().data()), values_.bytes().size()};
  }

 private:
  HostArray values_;
};

}  // namespace

AnyArray array_of(std::string name, HostArray values) {
  return AnyArray(std::make_shared<Constant>(std::move(name), std::move(values)));
}

}  // namespace headrace::kernels
