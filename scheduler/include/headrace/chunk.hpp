#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <headrace/box.hpp>
#include <headrace/detail/executor.hpp>
#include <headrace/detail/step_state.hpp>

namespace headrace {
namespace toolkit {

/// A plain function would reach a GPU as an address on the host.
template <class... Functions>
constexpr void require_function_objects() {
  static_assert((std::is_class_v<Functions> && ...),
                "pass a function object or a lambda, not a function");
}

}  // namespace toolkit

namespace detail {

/// What the runtime knows of one call of a kernel.
struct Call {
  Executor executor;
  int device;
  Box box;
  std::span<std::byte> scratch;
  StepState* state = nullptr;
  bool begins_run = true;
  bool ends_run = true;
  std::int64_t step = 0;
};

/// @throws KernelError, for a call on a GPU's chunk from a file that nvcc has not compiled.
[[noreturn]] void throw_not_compiled_for_gpu(const char* function);

}  // namespace detail

/// Views and scratch start on a multiple of this many bytes.
inline constexpr std::int64_t chunk_alignment = 256;

/// The scratch to declare for one call of `Chunk::scratch<T>(count)`.
template <class T>
constexpr std::int64_t scratch_bytes(std::int64_t count) {
  return round_up(count * std::int64_t{sizeof(T)}, chunk_alignment);
}

/// What a chunk kernel is given besides its views, for the length of one call. That call comes on
/// the thread that drives the device, with the device current. The runtime owns the views' memory
/// and the scratch, and keeps both until the work that the call has enqueued on `stream` has run.
class Chunk {
 public:
  explicit Chunk(detail::Call call) : call_(std::move(call)) {}

  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;

  [[nodiscard]] bool on_gpu() const { return call_.executor.on_gpu(); }

  /// Where a GPU kernel enqueues its work, which it need not wait for. Null on the CPU.
  [[nodiscard]] CudaStream stream() const { return call_.executor.stream; }

  /// The device's place in the runtime's list.
  [[nodiscard]] int device() const { return call_.device; }

  /// The GPU's ordinal, as `cudaSetDevice` takes it. It is -1 on the CPU.
  [[nodiscard]] int gpu() const { return call_.executor.gpu; }

  /// The part of the array that this call computes, or reduces.
  [[nodiscard]] const Box& box() const { return call_.box; }
  [[nodiscard]] const Index& origin() const { return call_.box.origin; }

  /// It is false if the step has a `Carry`, and its scratch holds what the chunk before has left.
  [[nodiscard]] bool begins_run() const { return call_.begins_run; }

  /// It is false if the step has a `Carry`, and another chunk of the run follows.
  [[nodiscard]] bool ends_run() const { return call_.ends_run; }

  /// The number of the step that the body of an iteration is taking, counted from 0.
  [[nodiscard]] std::int64_t step() const { return call_.step; }

  /// Returns the chunk for a kernel that this one calls, on another box. Its scratch is what is
  /// free of this one's, and it must not outlive this one.
  [[nodiscard]] Chunk nested(const Box& box, std::int64_t step = 0) const;

  /// Uninitialised device memory, which lasts until the work of this call has run.
  /// @throws KernelError past what the step declared.
  template <class T>
  T* scratch(std::int64_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= chunk_alignment);
    return reinterpret_cast<T*>(take(scratch_bytes<T>(count)));
  }

  /// Frees scratch for the work that is enqueued next, once all that was taken after it is free.
  void release(const void* scratch);

  /// What `make()` returns the first time that this step passes it on this device, such as an FFT
  /// plan. Each lambda or function has a state of its own, and so has each set of values that a
  /// lambda captures by copy within one call of the kernel. It is destroyed at the end of the pass,
  /// unless the step has a `KeptState`.
  template <class Make, class State = std::invoke_result_t<Make&>>
  State& state(const Make& make) {
    std::shared_ptr<void>& slot = (*call_.state)[key_of(make)];
    // Unlike make_shared, this takes a state that cannot be moved.
    if (!slot) slot = std::shared_ptr<State>(new State(make()));
    return *static_cast<State*>(slot.get());
  }

  /// Calls `body(begin, end)` on this device's share of the CPU's cores, with ranges that tile
  /// [0, count) and hold at least `grain` items, the last one excepted. Once the chunk is no
  /// longer wanted it throws `Cancelled`, which the kernel lets pass.
  void parallel_for(std::int64_t count, std::int64_t grain,
                    const std::function<void(std::int64_t, std::int64_t)>& body) const {
    detail::parallel_for(call_.executor, count, grain, body);
  }

  [[nodiscard]] const detail::Executor& executor() const { return call_.executor; }

 private:
  [[nodiscard]] std::int64_t used() const { return ends_.empty() ? 0 : ends_.rbegin()->second; }
  std::byte* take(std::int64_t bytes);

  template <class Make>
  detail::StateKey key_of(const Make& make) {
    if constexpr (std::is_class_v<Make>) {
      const auto bytes = std::as_bytes(std::span(&make, std::is_empty_v<Make> ? 0 : 1));
      return state_keys_.key_of(typeid(Make), bytes);
    } else {
      const std::decay_t<Make> function = make;
      return {typeid(function), reinterpret_cast<std::size_t>(function)};
    }
  }

  detail::Call call_;
  std::map<const void*, std::int64_t> ends_;  ///< Where each scratch in use ends, by its start.
  detail::StateKeys state_keys_;
};

}  // namespace headrace
