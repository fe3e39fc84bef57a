#include <memory>
#include <new>

#include <libdeflate.h>

#include "device_codecs/decoding/batch_writer.hpp"
#include "framing.hpp"

namespace headrace::codecs {
namespace {

template <auto decompress>
Bytes decode(Bytes in, MutableBytes out, Parameters /*parameters*/) {
  thread_local const std::unique_ptr<libdeflate_decompressor,
                                     decltype(&libdeflate_free_decompressor)>
      state(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  std::size_t bytes = 0;
  switch (decompress(state.get(), in.data(), in.size(), out.data(), out.size(), &bytes)) {
    case LIBDEFLATE_SUCCESS: return out.first(bytes);
    case LIBDEFLATE_INSUFFICIENT_SPACE: throw_too_long();
    default: throw_corrupt();
  }
}

template <auto compress>
Bytes encode(Bytes in, MutableBytes out, Parameters parameters) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> state(
      libdeflate_alloc_compressor(static_cast<int>(parameters.at(0, 4))),
      libdeflate_free_compressor);
  if (!state) throw std::bad_alloc();
  const std::size_t bytes = compress(state.get(), in.data(), in.size(), out.data(), out.size());
  if (bytes == 0) throw_too_long();
  return out.first(bytes);
}

std::optional<OnDevice::Speed> speed(Parameters /*parameters*/, std::size_t /*element_bytes*/) {
  return OnDevice::Speed{.core = 0.5e9, .multiprocessor = 0.8e9, .stream = 0.4e9, .memory = 1};
}

Bytes add_tasks(Bytes in, Parameters /*parameters*/, device_codecs::BatchWriter& batch) {
  batch.add(device_codecs::Task::inflate, batch.stream(in, 0, batch.plain_bytes()));
  return {};
}

constexpr OnDevice on_device{OnDevice::Role::compression, speed, add_tasks};

}  // namespace

const Codec deflate{
    1,       "deflate", decode<libdeflate_zlib_decompress>, encode<libdeflate_zlib_compress>,
    nullptr, &on_device};

// It has another header than zlib's stream, and a CRC-32, which no device verifies.
const Codec gzip{-1, "gzip", decode<libdeflate_gzip_decompress>, encode<libdeflate_gzip_compress>,
                 nullptr};

}  // namespace headrace::codecs
