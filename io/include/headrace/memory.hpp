#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>

#include <headrace/sink.hpp>
#include <headrace/source.hpp>

namespace headrace {

/// Whether to pin the caller's memory where it lies, for as long as the source or sink lives. GPUs
/// then copy straight from or to it, with no staging buffer between. Pinning takes longer than one
/// pass through staging buffers does, so it pays for memory that is used again, or that is pinned
/// already. Where the system refuses it, or there is no GPU, staging buffers are used. Pinning
/// starts a context on the calling thread's current GPU.
enum class Pin : std::uint8_t { no, yes };

/// A dense row-major array in the caller's memory, which must outlive the source.
/// A temporary vector would not, and is refused at compile time.
/// @throws UsageError if the sizes differ.
std::shared_ptr<Source> memory_source(std::span<const std::byte> bytes, const Shape& shape,
                                      DType dtype, Pin pin = Pin::no);

template <std::ranges::contiguous_range Bytes>
  requires(!std::ranges::borrowed_range<Bytes>)
void memory_source(Bytes&&, const Shape&, DType, Pin = Pin::no) = delete;  // Name the vector.

/// Room for a dense row-major array in the caller's memory, which must outlive the sink and not
/// overlap a source of the same job. A job whose array has another size or type is refused. One
/// that fails leaves the memory partly written, and the results of a Feed may fill only its start.
std::shared_ptr<Sink> memory_sink(std::span<std::byte> bytes, DType dtype, Pin pin = Pin::no);

/// The same for a vector, array or span. A temporary vector is refused at compile time.
template <std::ranges::contiguous_range Values>
  requires std::ranges::borrowed_range<Values>
std::shared_ptr<Source> memory_source(Values&& values, const Shape& shape, Pin pin = Pin::no) {
  return memory_source(std::as_bytes(std::span(values)), shape,
                       named_dtype<std::ranges::range_value_t<Values>>(), pin);
}

template <std::ranges::contiguous_range Values>
  requires std::ranges::borrowed_range<Values>
std::shared_ptr<Sink> memory_sink(Values&& values, Pin pin = Pin::no) {
  return memory_sink(std::as_writable_bytes(std::span(values)),
                     named_dtype<std::ranges::range_value_t<Values>>(), pin);
}

/// A dense row-major array in a GPU's memory, or in managed memory, which must outlive the source.
/// GPUs copy from it without the host, and a job first waits for all earlier work on that GPU.
/// @throws UsageError if the memory is the host's.
std::shared_ptr<Source> gpu_source(const void* data, const Shape& shape, DType dtype);

/// Room for such an array, as `memory_sink` takes it. It is complete when the run returns.
/// @throws UsageError if the memory is the host's.
std::shared_ptr<Sink> gpu_sink(void* data, std::int64_t bytes, DType dtype);

/// The same for a pointer that has a type.
template <Element T>
std::shared_ptr<Source> gpu_source(const T* data, const Shape& shape) {
  return gpu_source(data, shape, named_dtype<T>());
}

/// @param count is the number of elements that there is room for.
template <Element T>
std::shared_ptr<Sink> gpu_sink(T* data, std::int64_t count) {
  return gpu_sink(data, count * std::int64_t{sizeof(T)}, named_dtype<T>());
}

}  // namespace headrace
