#include <memory>
#include <new>

#include <zstd.h>
#include <zstd_errors.h>

#include "device_codecs/decoding/zstd_headers.hpp"
#include "framing.hpp"

namespace headrace::codecs {
namespace {

Bytes checked(MutableBytes out, std::size_t result) {
  if (ZSTD_isError(result) == 0) return out.first(result);
  if (ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall) throw_too_long();
  throw IoError(ZSTD_getErrorName(result));
}

Bytes decode(Bytes in, MutableBytes out, Parameters /*parameters*/) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!state) throw std::bad_alloc();
  return checked(out,
                 ZSTD_decompressDCtx(state.get(), out.data(), out.size(), in.data(), in.size()));
}

/// A frame that is made in one call records its content's size, without which the plugin fails.
/// The parameters are the level, and whether the frame ends with a checksum.
Bytes encode(Bytes in, MutableBytes out, Parameters parameters) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> state(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  if (!state) throw std::bad_alloc();
  const auto level = static_cast<int>(parameters.at(0, ZSTD_CLEVEL_DEFAULT));
  checked(out, ZSTD_CCtx_reset(state.get(), ZSTD_reset_session_and_parameters));
  ZSTD_CCtx_setParameter(state.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(state.get(), ZSTD_c_checksumFlag, parameters.at(1, 0) != 0 ? 1 : 0);
  return checked(out, ZSTD_compress2(state.get(), out.data(), out.size(), in.data(), in.size()));
}

std::int64_t claimed_bytes(Bytes in, Parameters /*parameters*/) {
  return static_cast<std::int64_t>(ZSTD_getFrameContentSize(in.data(), in.size()));
}

/// A frame's literals and its sequences are each decoded into memory before they are used.
std::optional<OnDevice::Speed> speed(Parameters /*parameters*/, std::size_t /*element_bytes*/) {
  return OnDevice::Speed{.core = 0.6e9, .multiprocessor = 0.8e9, .stream = 0.6e9, .memory = 3.5};
}

Bytes add_tasks(Bytes in, Parameters /*parameters*/, device_codecs::BatchWriter& batch) {
  device_codecs::zstd::add_frame(batch, in, 0, batch.plain_bytes());
  return {};
}

constexpr OnDevice on_device{OnDevice::Role::compression, speed, add_tasks};

}  // namespace

const Codec zstd{32015, "zstd", decode, encode, claimed_bytes, &on_device};

}  // namespace headrace::codecs
