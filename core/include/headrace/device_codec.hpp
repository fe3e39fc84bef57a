#pragma once

// How a source or a sink lets its storage chunks cross the link while they are still encoded.
//
// It first puts their `DeviceCosts` in its Layout. Planning then decides whether the devices do the
// coding, and sets their memory aside. For each box that a chunk loads, the run makes a
// `DeviceDecoder`, has it `upload` from several I/O threads, and then calls `finish` and `launch`.
// For each chunk that it writes, it has the `DeviceEncoder` `encode`, downloads the result, and has
// that `store` it. `read` and `write` must work all the same, since they serve every other case.
//
// A stream is null on a device that runs the CPU's kernels, and the work is then done at once.

#include <cstddef>
#include <cstdint>
#include <span>

#include <headrace/block.hpp>

namespace headrace {

/// What one storage chunk takes to decode or to encode. The times only have to rank the choices.
struct DeviceCosts {
  /// For a source, all that `Uploader::allocate` is asked for. For a sink, the room for its encoded
  /// bytes and for its entry in their table.
  std::int64_t device_bytes = 0;
  std::int64_t work_bytes = 0;        ///< A sink needs these only while its kernels run.
  double core_seconds = 0;            ///< The time on one core of the host.
  double multiprocessor_seconds = 0;  ///< Its share of a multiprocessor that has enough to do.
  double latency_seconds = 0;         ///< The time on a card that has nothing else to do.
};

/// One I/O thread's way to a device. The run owns all of the memory.
class Uploader {
 public:
  /// Returns a staging buffer to fill. The one before may no longer be written.
  virtual std::span<std::byte> next_buffer() = 0;

  /// Returns device memory that lasts until the kernels have run, or null if none is left. It
  /// starts on a multiple of 16 bytes.
  virtual std::byte* allocate(std::int64_t bytes) = 0;

  /// Enqueues a copy from the latest staging buffer. It ends before the kernels begin.
  virtual void upload(std::byte* to, std::span<const std::byte> from) = 0;

 protected:
  ~Uploader() = default;
};

/// Fills parts of one buffer in a device's memory. Wherever it gives up or finds corrupt data, the
/// run calls `Source::read` instead, which is therefore what reports an error.
class DeviceDecoder {
 public:
  virtual ~DeviceDecoder() = default;

  /// Sends the storage chunks of a box. Many threads call it at once, each with a box of its own.
  /// @param scratch is as `Source::read` is given it.
  /// @return false to give this box up.
  virtual bool upload(const Box& box, Uploader& uploader, std::span<std::byte> scratch) = 0;

  /// Comes once all boxes are sent.
  /// @return a word in the device's memory that is 0 after the kernels unless the data is corrupt,
  /// or null to give all boxes up.
  virtual const std::uint32_t* finish(Uploader& uploader) = 0;

  /// Enqueues the kernels.
  virtual void launch(CudaStream stream) const = 0;
};

/// One storage chunk as it is stored.
struct EncodedChunk {
  Index origin;
  std::span<const std::byte> bytes;
};

/// Its sink owns it. Many threads may call it at once.
class DeviceEncoder {
 public:
  /// Enqueues kernels that encode the storage chunks of `chunk`, in row-major order. `encoded` gets
  /// an int64 for each, and then their bytes with no gaps. Each int64 says where one ends, counted
  /// from where the first begins.
  virtual void encode(CudaStream stream, const ConstBlock& chunk, std::byte* work,
                      std::byte* encoded) const = 0;

  /// Takes the place of `Sink::write` for some of those, which are now in host memory.
  virtual void store(std::span<const EncodedChunk> chunks) = 0;

 protected:
  ~DeviceEncoder() = default;
};

}  // namespace headrace
