// Python functions as chunk kernels.

#include <algorithm>
#include <cmath>
#include <mutex>

#include <headrace/host_array.hpp>
#include <headrace/map_chunks.hpp>
#include <headrace/memory.hpp>
#include <headrace/reduction.hpp>

#include "module.hpp"

namespace headrace::python {
namespace {

/// Takes the GIL, and turns what Python raises into an error that the engine can carry.
template <class Body>
auto with_python(const Body& body) {
  const nb::gil_scoped_acquire gil;
  try {
    return body();
  } catch (nb::python_error& error) {
    throw FunctionError(std::move(error));
  }
}

/// Keeps a device thread's Python state, and thus CuPy's plans, from one chunk to the next.
class ThreadState {
 public:
  ThreadState() : gil_(PyGILState_Ensure()), state_(PyEval_SaveThread()) {}
  ThreadState(const ThreadState&) = delete;
  ThreadState& operator=(const ThreadState&) = delete;
  ~ThreadState() {
    PyEval_RestoreThread(state_);
    PyGILState_Release(gil_);
  }

 private:
  PyGILState_STATE gil_;
  PyThreadState* state_;
};

/// The calls of one step on one device, for the length of a pass.
class DeviceCalls {
 public:
  DeviceCalls(const nb::object& start, const Chunk& chunk)
      : calls_(with_python([&] {
          return shared(start(chunk.gpu(), reinterpret_cast<std::uintptr_t>(chunk.stream())));
        })) {}
  DeviceCalls(const DeviceCalls&) = delete;
  DeviceCalls& operator=(const DeviceCalls&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): calling a method throws only python_error.
  ~DeviceCalls() {
    const nb::gil_scoped_acquire gil;
    try {
      calls_->attr("close")();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(*calls_);
    }
  }

  void call(const Chunk& chunk, std::span<const ConstBlock> inputs,
            std::span<const Block> outputs) const {
    with_python(
        [&] { (*calls_)(integers_of(chunk.box().shape), listed(inputs), listed(outputs)); });
  }

 private:
  template <class Blocks>
  static nb::list listed(Blocks blocks) {
    nb::list list;
    for (const auto& [data, dtype, box] : blocks) {
      list.append(nb::make_tuple(reinterpret_cast<std::uintptr_t>(data), integers_of(box.shape),
                                 to_string(dtype)));
    }
    return list;
  }

  ThreadState thread_;
  std::shared_ptr<nb::object> calls_;
};

MultiBlockKernel kernel_of(nb::object start) {
  return [start = shared(std::move(start))](Chunk& chunk, std::span<const ConstBlock> inputs,
                                            std::span<const Block> outputs) {
    const auto make = [&start, &chunk] { return DeviceCalls(*start, chunk); };
    chunk.state(make).call(chunk, inputs, outputs);
  };
}

/// Planning asks about every chunk, but they have only a few shapes.
ScratchSize remembered(nb::object bytes_for) {
  struct Answers {
    std::mutex mutex;
    std::map<Integers, std::int64_t> bytes;
  };
  return [ask = shared(std::move(bytes_for)),
          answers = std::make_shared<Answers>()](const Shape& shape) {
    const Integers extents = integers_of(shape);
    std::unique_lock lock(answers->mutex);
    if (answers->bytes.contains(extents)) return answers->bytes[extents];
    lock.unlock();
    const auto bytes = with_python([&] { return nb::cast<std::int64_t>((*ask)(extents)); });
    lock.lock();
    return answers->bytes[extents] = bytes;
  };
}

/// For each axis of an input, the axis of the output that it runs along. Any other is read whole.
using Pairing = std::vector<std::optional<int>>;

std::vector<AnyArray> map_function(nb::object start, nb::object allocates, const std::string& name,
                                   const std::vector<AnyArray>& inputs,
                                   const std::vector<std::string>& types, const Integers& halo,
                                   const Boundary& boundary, const std::vector<int>& whole_axes,
                                   const Integers& shape, const std::vector<Pairing>& pairings) {
  ChunkOptions options{.name = name,
                       .runs_on = RunsOn::any,
                       .halo = halo,
                       .boundary = boundary,
                       .whole_axes = whole_axes,
                       .shape = Shape(shape),
                       .allocates = remembered(std::move(allocates))};
  if (!pairings.empty()) {
    options.halo = 0;
    options.input_box = [=](const Box& output, int input) {
      Box box = Box::whole(inputs[input].shape());
      for (int axis = 0; axis < box.rank(); ++axis) {
        if (const std::optional<int> own = pairings[input][axis])
          box.set(axis, output.origin[*own] - halo[*own], output.end(*own) + halo[*own]);
      }
      return box;
    };
  }
  std::vector<DType> dtypes(types.size());
  std::ranges::transform(types, dtypes.begin(), dtype_named);
  return map_blocks_to_many(inputs, dtypes, options, kernel_of(std::move(start)));
}

/// NumPy's commonest three are merged without a call to Python for each element.
template <class T>
class Merge {
 public:
  /// @param combine outlives it.
  explicit Merge(nb::handle combine)
      : combine_(combine),
        adds_(is("add")),
        is_minimum_(is("minimum")),
        is_maximum_(is("maximum")) {}

  T operator()(T a, T b) const {
    // A sum of integers wraps around, as NumPy's does.
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    if (adds_) return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
    if (is_minimum_) return a < b || std::isnan(a) ? a : b;
    if (is_maximum_) return a > b || std::isnan(a) ? a : b;
    return with_python([&] { return nb::cast<T>(combine_(a, b)); });
  }

 private:
  [[nodiscard]] bool is(const char* ufunc) const {
    return combine_.is(nb::module_::import_("numpy").attr(ufunc));
  }

  nb::handle combine_;
  bool adds_;
  bool is_minimum_;
  bool is_maximum_;
};

template <class T>
Reduction<HostArray> reduce_function(nb::object start, nb::object allocates,
                                     const std::string& name, const std::vector<AnyArray>& inputs,
                                     const Integers& halo, const Boundary& boundary,
                                     const std::vector<int>& whole_axes, const Integers& extents,
                                     T identity, const nb::object& combine) {
  const Shape shape(extents);
  const auto kernel = [shape, call = kernel_of(std::move(start))](
                          Chunk& chunk, std::span<const ConstBlock> in, T* results) {
    const Block out{reinterpret_cast<std::byte*>(results), dtype_of<T>, Box::whole(shape)};
    call(chunk, in, std::span(&out, 1));
  };
  const ReduceOptions options{.name = name,
                              .runs_on = RunsOn::any,
                              .halo = halo,
                              .boundary = boundary,
                              .whole_axes = whole_axes,
                              .allocates = remembered(std::move(allocates))};
  return reduce_blocks(inputs, shape.product(), identity, options, kernel, Merge<T>(combine))
      .then([shape, kept = shared(combine)](const std::vector<T>& totals) {
        HostArray array(shape, dtype_of<T>);
        std::ranges::copy(std::as_bytes(std::span(totals)), array.bytes().begin());
        return array;
      });
}

/// Both wait for the GPU's earlier work, and for the copy.
// NOLINTBEGIN(performance-no-int-to-ptr)
void copy_from_gpu(std::uintptr_t to, std::uintptr_t from, std::int64_t bytes) {
  const auto source = gpu_source(reinterpret_cast<const void*>(from), {bytes}, DType::uint8);
  source->begin();
  source->read({reinterpret_cast<std::byte*>(to), DType::uint8, Box::whole({bytes})}, {});
}

void copy_to_gpu(std::uintptr_t to, std::uintptr_t from, std::int64_t bytes) {
  const auto sink = gpu_sink(reinterpret_cast<void*>(to), bytes, DType::uint8);
  sink->begin({{bytes}, DType::uint8});
  sink->write({reinterpret_cast<const std::byte*>(from), DType::uint8, Box::whole({bytes})}, {});
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

void bind_functions(nb::module_& module) {
  const nb::class_<Reduction<HostArray>> reduction(module, "Reduction",
                                                   nb::is_weak_referenceable());
  module.def("map_function", map_function);
  module.def("reduce_to_integers", reduce_function<std::int64_t>);
  module.def("reduce_to_floats", reduce_function<double>);
  module.def("copy_from_gpu", copy_from_gpu, nb::call_guard<nb::gil_scoped_release>());
  module.def("copy_to_gpu", copy_to_gpu, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace headrace::python
