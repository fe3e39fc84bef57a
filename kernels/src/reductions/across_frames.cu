#include <headrace/for_each.hpp>
#include <headrace/toolkit/lines.hpp>
#include <headrace/toolkit/runs.hpp>

#include "across_frames.hpp"
#include "deviations.hpp"
#include "keys.hpp"
#include "overflow.hpp"

namespace headrace::kernels {
namespace {

/// One element of each of a tally's parts.
template <class Word, int Parts>
struct Totals {
  Word part[Parts];
};

struct AddEach {
  template <class Word, int Parts>
  HEADRACE_HD Totals<Word, Parts> operator()(Totals<Word, Parts> a,
                                             const Totals<Word, Parts>& b) const {
    for (int i = 0; i < Parts; ++i) a.part[i] += b.part[i];
    return a;
  }
};

/// Sums, counts, and squares around each side's own mean.
struct AddMoments {
  HEADRACE_HD Totals<double, 3> operator()(const Totals<double, 3>& a,
                                           const Totals<double, 3>& b) const {
    Totals<double, 3> both = AddEach{}(a, b);
    if (a.part[1] == 0 || b.part[1] == 0) return both;
    const double shift = b.part[0] / b.part[1] - a.part[0] / a.part[1];
    both.part[2] += shift * shift * a.part[1] * b.part[1] / both.part[1];
    return both;
  }
};

/// The parts of a `Spread`, as their bits.
template <class Number>
struct AddSpreads {
  using Words = Totals<std::uint64_t, 4>;

  HEADRACE_HD Words operator()(const Words& a, const Words& b) const {
    return toolkit::bit_cast<Words>(toolkit::bit_cast<Spread<Number>>(a) +
                                    toolkit::bit_cast<Spread<Number>>(b));
  }
};

/// Integers of 64 bits, whose sum must not wrap around on the device or on the host.
template <class T>
struct AddIntegers {
  /// How a chunk adds its own frames.
  struct InChunk {
    HEADRACE_HD Totals<T, 1> operator()(Totals<T, 1> a, Totals<T, 1> b) const {
      const T sum = WrappingSum{}(a.part[0], b.part[0]);
      if (has_wrapped(a.part[0], b.part[0], sum)) overflow.report(0, true);
      return {{sum}};
    }

    ErrorReporter<bool> overflow;
  };

  [[noreturn]] static void fail() { throw_overflow("a sum across the frames", dtype_of<T>); }

  static InChunk in_chunk(const Chunk& chunk) {
    return {ErrorReporter<bool>(chunk, [](bool) { fail(); })};
  }

  Totals<T, 1> operator()(Totals<T, 1> a, Totals<T, 1> b) const {
    const T sum = WrappingSum{}(a.part[0], b.part[0]);
    if (has_wrapped(a.part[0], b.part[0], sum)) fail();
    return {{sum}};
  }
};

template <class Combine>
Combine for_chunk(const Chunk& /*chunk*/, const Combine& combine) {
  return combine;
}

template <class T>
auto for_chunk(const Chunk& chunk, const AddIntegers<T>& /*combine*/) {
  return AddIntegers<T>::in_chunk(chunk);
}

template <class Key>
struct KeepHighest {
  HEADRACE_HD Totals<Key, 1> operator()(Totals<Key, 1> a, Totals<Key, 1> b) const {
    return keys.key_of(b.part[0]) > keys.key_of(a.part[0]) ? b : a;
  }

  Keys<Key> keys;
};

/// The total of one element of a frame, over the frames of a chunk that may not hold it.
template <class Word, int Parts, class Combine>
struct TotalOfElement {
  HEADRACE_HD void operator()(std::int64_t element) const {
    out[element] = identity;
    std::int64_t offset = 0;
    std::int64_t stride = 1;
    std::int64_t outer = element;
    for (int axis = box.rank() - 1; axis > 0; --axis) {
      const std::int64_t position = outer % shape[axis] - box.origin[axis];
      if (position < 0 || position >= box.shape[axis]) return;
      offset += position * stride;
      stride *= box.shape[axis];
      outer /= shape[axis];
    }
    Totals<Word, Parts> total = identity;
    for (std::int64_t frame = 0; frame < box.shape[0]; ++frame, offset += stride) {
      Totals<Word, Parts> next;
      for (int i = 0; i < Parts; ++i) next.part[i] = in[i][offset];
      total = combine(total, next);
    }
    out[element] = total;
  }

  Shape shape;
  Box box;
  Totals<Word, Parts> identity;
  Combine combine;
  Totals<Word, Parts>* out;
  const Word* in[Parts] = {};
};

template <class Word, int Parts>
class PartOfTotals final : public Source {
 public:
  PartOfTotals(const Shape& shape, DType dtype, Result<std::vector<Totals<Word, Parts>>> totals,
               int part)
      : Source("the totals of all frames", shape, dtype), totals_(std::move(totals)), part_(part) {}

  [[nodiscard]] Layout layout() const override { return {.in_memory = true}; }

  void read(const Block& piece, std::span<std::byte> /*scratch*/) const override {
    const auto* first = &totals_.get()[Box::whole(shape()).offset_of(piece.box.origin)];
    const auto runs =
        toolkit::Runs::between(piece.box.shape, shape(), piece.box.shape, DType::uint8);
    runs.for_each([&](std::int64_t to, std::int64_t from) {
      for (std::int64_t i = 0; i < runs.bytes; ++i)
        bits_in<Word>(piece)[to + i] = first[from + i].part[part_];
    });
  }

 private:
  Result<std::vector<Totals<Word, Parts>>> totals_;
  int part_;
};

template <class Word, int Parts, class Combine>
std::vector<AnyArray> combined(Passes& passes, const std::vector<AnyArray>& parts,
                               Totals<Word, Parts> identity, Combine combine) {
  Shape shape = parts[0].shape();
  shape[0] = 1;
  const auto kernel = [=](Chunk& chunk, std::span<const ConstBlock> in, Totals<Word, Parts>* out) {
    auto own = for_chunk(chunk, combine);
    TotalOfElement<Word, Parts, decltype(own)> total{shape, chunk.box(), identity, own, out};
    for (int i = 0; i < Parts; ++i) total.in[i] = bits_in<Word>(in[i]);
    for_each(chunk, shape.product(), total);
  };
  const auto totals = passes.compute(
      reduce_blocks(parts, shape.product(), identity,
                    {.name = "totals across frames", .runs_on = compiled_for}, kernel, combine));
  std::vector<AnyArray> joined;
  joined.reserve(Parts);
  for (int i = 0; i < Parts; ++i)
    joined.emplace_back(
        std::make_shared<PartOfTotals<Word, Parts>>(shape, parts[i].dtype(), totals, i));
  return joined;
}

/// Adds the layers of a chunk to the totals of its run.
template <class Word, int Parts, class Combine>
struct AddToRun {
  using Total = Totals<Word, Parts>;

  [[nodiscard]] HEADRACE_HD Total start(std::int64_t window) const {
    return begins ? identity : totals[window];
  }

  [[nodiscard]] HEADRACE_HD Total add(const Total& total, std::int64_t element) const {
    Total next;
    for (int i = 0; i < Parts; ++i) next.part[i] = in[i][element];
    return combine(total, next);
  }

  HEADRACE_HD void finish(std::int64_t window, const Total& total) const {
    if (!ends) totals[window] = total;
    for (int i = 0; i < Parts && ends; ++i) out[i][window] = total.part[i];
  }

  Total identity;
  Combine combine;
  Total* totals;
  bool begins;
  bool ends;
  const Word* in[Parts] = {};
  Word* out[Parts] = {};
};

template <class Word, int Parts, class Combine>
std::vector<AnyArray> carried(const std::vector<AnyArray>& parts, int axis, std::int64_t runs,
                              Totals<Word, Parts> identity, Combine combine) {
  using Total = Totals<Word, Parts>;
  Shape shape = parts[0].shape();
  shape[axis] = runs;
  std::vector<DType> dtypes(Parts);
  std::ranges::transform(parts, dtypes.begin(), &AnyArray::dtype);
  return map_blocks_to_many(
      parts, dtypes,
      {.name = "totals along axis " + std::to_string(axis),
       .runs_on = compiled_for,
       .shape = shape,
       .scratch = [](const Shape& layer) { return scratch_bytes<Total>(layer.product()); },
       .carry = Carry{axis, true}},
      [=](Chunk& chunk, std::span<const ConstBlock> in, std::span<const Block> out) {
        auto own = for_chunk(chunk, combine);
        AddToRun<Word, Parts, decltype(own)> walk{identity, own,
                                                  chunk.scratch<Total>(out[0].box.size()),
                                                  chunk.begins_run(), chunk.ends_run()};
        for (int i = 0; i < Parts; ++i)
          std::tie(walk.in[i], walk.out[i]) =
              std::pair(bits_in<Word>(in[i]), bits_in<Word>(out[i]));
        const std::int64_t length = in[0].box.shape[axis];
        toolkit::walk_windows(chunk, toolkit::Lines(in[0].box, out[0].box, axis, length, length),
                              walk);
      });
}

/// Calls `join(identity, combine)` with what adds up the parts of a tally.
template <class Join>
std::vector<AnyArray> with_addition(const std::vector<AnyArray>& parts, Statistic statistic,
                                    Nan nan, const Join& join) {
  const DType dtype = parts[0].dtype();
  if (statistic == Statistic::min || statistic == Statistic::max) {
    return dispatch_width(dtype, [&]<class Key>(Key) {
      const Keys<Key> keys(dtype, nan,
                           statistic == Statistic::min ? Order::descending : Order::ascending);
      return join(Totals<Key, 1>{{keys.bits_of_lowest()}}, KeepHighest<Key>{keys});
    });
  }
  if (parts.size() == 4) {
    return dispatch_sum_type(dtype, [&]<class Number>(Number) {
      return join(Totals<std::uint64_t, 4>{}, AddSpreads<Number>{});
    });
  }
  if (parts.size() == 3) return join(Totals<double, 3>{}, AddMoments{});
  if (parts.size() == 2) return join(Totals<double, 2>{}, AddEach{});
  if (dtype == DType::float64) return join(Totals<double, 1>{}, AddEach{});
  if (dtype == DType::int64) return join(Totals<std::int64_t, 1>{}, AddIntegers<std::int64_t>{});
  return join(Totals<std::uint64_t, 1>{}, AddIntegers<std::uint64_t>{});
}

}  // namespace

std::vector<AnyArray> across_frames(Passes& passes, const std::vector<AnyArray>& parts,
                                    Statistic statistic, Nan nan) {
  return with_addition(parts, statistic, nan, [&](auto identity, auto combine) {
    return combined(passes, parts, identity, combine);
  });
}

std::vector<AnyArray> across_runs(const std::vector<AnyArray>& parts, Statistic statistic, Nan nan,
                                  int axis, std::int64_t runs) {
  return with_addition(parts, statistic, nan, [&](auto identity, auto combine) {
    return carried(parts, axis, runs, identity, combine);
  });
}

}  // namespace headrace::kernels
