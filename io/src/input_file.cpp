#include "input_file.hpp"

#include <headrace/units.hpp>

namespace headrace::io {
namespace {

using Use = detail::Reader::Use;

/// Unmapping interrupts every thread of the process, which a smaller file does not repay.
constexpr std::int64_t least_mapped_bytes = 64 * MiB;

std::shared_ptr<OpenFile> opened(detail::Descriptor file, int descriptor, Use use) {
  return std::make_shared<OpenFile>(OpenFile{std::move(file), detail::Reader(descriptor, use)});
}

std::shared_ptr<OpenFile> opened_briefly(detail::Descriptor file) {
  const int descriptor = file.number();
  const Use use = file.status().st_size < least_mapped_bytes ? Use::brief : Use::lasting;
  return opened(std::move(file), descriptor, use);
}

}  // namespace

std::shared_ptr<const OpenFile> OpenFile::lasting(detail::Descriptor file) {
  const int descriptor = file.number();
  return opened(std::move(file), descriptor, Use::lasting);
}

std::shared_ptr<const OpenFile> OpenFile::borrowed(int descriptor) {
  return opened(detail::Descriptor(), descriptor, Use::lasting);
}

std::shared_ptr<const OpenFile> OpenFile::one_of_many(detail::Descriptor file) {
  return opened_briefly(std::move(file));
}

std::shared_ptr<const OpenFile> InputFile::open() const {
  if (held_) return held_;
  return cached_->get([&] {
    detail::Descriptor file = detail::open_regular_file(stamp_.file());
    stamp_.verify_by_name();
    return opened_briefly(std::move(file));
  });
}

}  // namespace headrace::io
