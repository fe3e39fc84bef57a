// Seeded random graphs, run with random settings, against the same steps on whole arrays.

#include <numeric>
#include <sstream>

#include <headrace/for_each.hpp>
#include <headrace/map.hpp>
#include <headrace/reduce.hpp>
#include <headrace/units.hpp>

#include "support/dense.hpp"
#include "support/dice.hpp"
#include "support/digest.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

template <class T>
struct DigestWindow {
  View<const T> in;
  View<T> out;
  Shape window;

  HEADRACE_HD void operator()(std::int64_t element) const {
    Digest digest;
    for (std::int64_t tap = 0; tap < window.product(); ++tap) {
      Index position = in.box().origin;
      std::int64_t element_rest = element;
      std::int64_t tap_rest = tap;
      for (int axis = window.rank() - 1; axis >= 0; --axis) {
        position[axis] += element_rest % out.extent(axis) + tap_rest % window[axis];
        element_rest /= out.extent(axis);
        tap_rest /= window[axis];
      }
      digest.add(in[in.box().offset_of(position)]);
    }
    out[element] = static_cast<T>(digest.state);
  }
};

template <class T>
struct DigestPoint {
  HEADRACE_HD T operator()(const Index& position, T a, T b) const {
    Digest digest;
    for (const std::int64_t coordinate : position) digest.add(coordinate);
    digest.add(a);
    digest.add(b);
    return static_cast<T>(digest.state);
  }
};

template <class T>
class RandomCase : public Dice {
 public:
  /// An array, and what it should hold.
  struct Value {
    Array<T> array;
    Dense<T> expected;
  };

  explicit RandomCase(std::uint64_t seed) : Dice(seed) {
    const int rank = between(0, 9) == 0 ? between(0, max_rank) : between(1, 3);
    const int longest = std::array{1, 3000, 70, 18, 8, 5, 4, 3, 3}.at(rank);
    for (int axis = 0; axis < rank; ++axis)
      shape_.push_back(between(1, between(0, 4) == 0 ? 2 : longest));
    story << "seed " << seed << ", " << dtype_of<T> << " " << shape_;
  }

  Value graph() {
    std::vector<Value> values{source(shape_)};
    for (int steps = between(0, 4); steps > 0; --steps) {
      if (between(0, 2) > 0) {
        values.push_back(windowed(values.back()));
      } else {
        const bool fresh = between(0, 2) == 0;
        values.push_back(combined(values.back(), fresh
                                                     ? source(broadcastable())
                                                     : values[between(0, std::ssize(values) - 1)]));
      }
    }
    return values.back();
  }

  /// With up to about a hundred chunks.
  Shape chunk_shape() {
    Shape chunk = shape_;
    const int cuts = std::array{1, 60, 9, 5, 3, 2, 2, 2, 2}.at(chunk.rank());
    for (int axis = 0; axis < chunk.rank(); ++axis)
      chunk[axis] = ceil_div(shape_[axis], between(1, cuts));
    return chunk;
  }

  Storage storage(int rank) {
    Storage storage{.layout = {.decoded_whole = between(0, 1) == 0, .serial = between(0, 3) == 0},
                    .pinned = between(0, 3) == 0};
    for (int axis = between(0, 1) * rank; axis < rank; ++axis) {
      storage.layout.storage_chunk.push_back(between(1, 40));
      storage.layout.offset.push_back(between(0, storage.layout.storage_chunk[axis] - 1));
    }
    return storage;
  }

  Storage sink_storage(int rank) {
    Storage sink = storage(rank);
    if (sink.layout.decoded_whole) sink.layout.offset = {};
    return sink;
  }

  std::ostringstream story;

 private:
  Value source(const Shape& shape) {
    const auto dense = Dense<T>::of(shape, [&](const Index&) { return between(0, 250); });
    return {array_of(dense, storage(shape.rank())), dense};
  }

  Shape broadcastable() {
    Shape shape;
    for (int axis = between(0, shape_.rank()); axis < shape_.rank(); ++axis) {
      shape.push_back(between(0, 2) == 0 ? 1 : shape_[axis]);
    }
    return shape;
  }

  Value windowed(const Value& input) {
    const Boundary boundary{static_cast<Boundary::Mode>(between(0, 4)), 7};
    std::vector<std::int64_t> halo(shape_.rank());
    Shape window = Shape::filled(shape_.rank(), 1);
    for (int turn = 0; turn < 3 && shape_.rank() > 0; ++turn) {
      const int axis = between(0, shape_.rank() - 1);
      halo[axis] = between(0, turn == 0 ? 6 : 1);
      window[axis] = 2 * halo[axis] + 1;
    }
    ChunkOptions options{.runs_on = compiled_for, .halo = halo, .boundary = boundary};
    if (shape_.rank() > 0 && between(0, 7) == 0)
      options.whole_axes = {between(0, shape_.rank() - 1)};
    story << ", window " << window << " in mode " << static_cast<int>(boundary.mode);

    const auto kernel = [window](Chunk& chunk, View<const T> in, View<T> out) {
      for_each(chunk, out.size(), DigestWindow<T>{in, out, window});
    };
    return {map_chunks(input.array, options, kernel),
            Dense<T>::of(shape_, [&](const Index& centre) {
              Digest digest;
              Index tap = Index::filled(window.rank(), 0);
              do {
                Index position = centre;
                for (int axis = 0; axis < tap.rank(); ++axis)
                  position[axis] += tap[axis] - halo[axis];
                digest.add(input.expected.extended(position, boundary));
              } while (toolkit::advance(tap, window));
              return digest.state;
            })};
  }

  Value combined(const Value& a, const Value& b) {
    const Shape& other = b.expected.shape;
    story << ", combined with " << other;
    return {map_indexed(a.array, b.array, DigestPoint<T>{}),
            Dense<T>::of(shape_, [&](const Index& position) {
              Index narrowed = other;
              for (int axis = 0; axis < other.rank(); ++axis) {
                narrowed[axis] = position[axis + shape_.rank() - other.rank()] % other[axis];
              }
              return DigestPoint<T>{}(position, a.expected[position], b.expected[narrowed]);
            })};
  }

  Shape shape_;
};

template <class T, class MakeRuntime>
void check_case(std::uint64_t seed, const MakeRuntime& make_runtime) {
  RandomCase<T> random(seed);
  const auto [array, expected] = random.graph();
  const auto sink = std::make_shared<DenseSink<T>>(random.sink_storage(array.rank()));
  Job job;
  job.write(array, sink);
  const auto sum = job.compute(reduce(array, std::int64_t{0}, Sum{}));

  RuntimeOptions options{.host_memory = 40 * KiB << random.between(0, 5),
                         .threads = random.between(1, 4)};
  RunOptions run{.overlap = static_cast<Overlap>(std::min(random.between(0, 5), 2))};
  const int devices = random.between(1, 4);
  if (random.between(0, 1) == 0) {
    run.chunk_shape = random.chunk_shape();
  } else {
    // What some chunk shape needs is a tight budget, within which the planner finds its own.
    options.device_memory = 2 * make_runtime(options, 1)
                                    .plan(job, in_chunks_of(random.chunk_shape()))
                                    .passes[0]
                                    .device_bytes;
  }
  Runtime runtime = make_runtime(options, devices);
  const Plan plan = runtime.plan(job, run);
  SCOPED_TRACE(testing::Message() << random.story.str() << '\n' << plan);

  const Report report = runtime.run(job, run);
  ASSERT_EQ(sink->dense.values, expected.values);
  EXPECT_EQ(sum.get(), std::accumulate(expected.values.begin(), expected.values.end(), 0.0));
  EXPECT_LE(report.peak_host_bytes, plan.host_budget);
  for (const Report::Device& device : report.devices)
    EXPECT_LE(device.peak_bytes, plan.device_budget);
  if (devices == 1) {
    EXPECT_EQ(report.bytes_read, plan.passes[0].bytes_read);
  }
}

HEADRACE_ON_EACH_DEVICE(RandomGraphs);

TEST_P(RandomGraphs, EqualTheWholeArrayReference) {
  const std::uint64_t cases = thinned(400);
  const std::uint64_t first = first_seed(cases);
  for (std::uint64_t seed = first; seed < first + cases && !HasFailure(); seed += 4) {
    check_case<std::uint8_t>(seed, runtime);
    check_case<std::int16_t>(seed + 1, runtime);
    check_case<float>(seed + 2, runtime);
    check_case<double>(seed + 3, runtime);
  }
}

}  // namespace
}  // namespace headrace::test
