// A reduction with typed views and whole rows: the covariance of a tall matrix's columns, divided
// by the number of rows. It reads the matrix once, however that is stored.

#include <algorithm>
#include <iostream>
#include <vector>

#include <headrace/headrace.hpp>

namespace hr = headrace;

namespace {

using Index = std::int64_t;

/// A thread sums a tile of products over a band of rows, so that each load serves several.
constexpr int tile = 4;

/// The matrix is widened with ones, whose products are the sums of its columns.
Index side_for(Index columns) { return hr::round_up(columns + 1, tile); }

Index bands_for(Index rows, Index side) {
  return std::clamp<Index>((1 << 22) / side / side, 1, rows);
}

void add_products(hr::Chunk& chunk, hr::View<const double, 2> x, double* totals) {
  const Index rows = x.extent(0);
  const Index columns = x.extent(1);
  const Index side = side_for(columns);
  const Index bands = bands_for(rows, side);
  // A tile's columns lie this far apart, so that neighbouring threads load neighbouring values.
  const Index tiles = side / tile;
  auto* sums = chunk.scratch<double>(bands * side * side);
  const auto add_band = [=] HEADRACE_HD(Index band, Index i, Index j) {
    if (j < i) return;
    double sum[tile][tile]{};
    HEADRACE_UNROLL_BY(2)
    for (Index row = band; row < rows; row += bands) {
      const double* values = &x(row, 0);
      double left[tile];
      double right[tile];
      for (int a = 0; a < tile; ++a) {
        left[a] = i + a * tiles < columns ? values[i + a * tiles] : 1;
        right[a] = j + a * tiles < columns ? values[j + a * tiles] : 1;
      }
      for (int k = 0; k < tile * tile; ++k)
        sum[k / tile][k % tile] += left[k / tile] * right[k % tile];
    }
    for (int k = 0; k < tile * tile; ++k)
      sums[(band * side + i + k / tile * tiles) * side + j + k % tile * tiles] =
          sum[k / tile][k % tile];
  };
  hr::for_each(chunk, hr::Box::whole({bands, tiles, tiles}), add_band);
  hr::for_each(chunk, hr::Box::whole({side, side}), [=] HEADRACE_HD(Index i, Index j) {
    const double* first = sums + (i % tiles <= j % tiles ? i * side + j : j * side + i);
    double total = 0;
    HEADRACE_UNROLL_BY(16)
    for (Index band = 0; band < bands; ++band) total += first[band * side * side];
    totals[i * side + j] = total;
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw hr::UsageError("usage: covariance SOURCE DESTINATION");
  hr::Runtime runtime;
  const auto x = hr::open<double>(argv[1]);
  if (x.rank() != 2 || x.shape()[0] == 0) throw hr::UsageError("the source is no matrix with rows");
  const auto sink = hr::open_sink(argv[2]);
  const Index columns = x.shape()[1];
  const Index side = side_for(columns);
  // Without the first row's values, a large mean costs no digits.
  const auto near_zero = hr::map(x, runtime.persist(hr::plane(x, 0, 0)), std::minus{});
  const auto scratch = [side](const hr::Shape& chunk) {
    return hr::scratch_bytes<double>(bands_for(chunk[0], side) * side * side);
  };
  hr::Job job;
  const auto sums = job.compute(
      hr::reduce_chunks(near_zero, side * side, 0.0,
                        {.runs_on = hr::compiled_for, .whole_axes = {1}, .scratch = scratch},
                        add_products, std::plus{}));
  std::cerr << runtime.run(job) << '\n';

  const auto rows = static_cast<double>(x.shape()[0]);
  const auto mean = [&](Index i, Index j) { return sums.get()[i * side + j] / rows; };
  std::vector<double> covariance;
  for (Index i = 0; i < columns; ++i) {
    for (Index j = 0; j < columns; ++j)
      covariance.push_back(mean(i, j) - mean(i, columns) * mean(j, columns));
  }
  runtime.write(hr::AnyArray(hr::memory_source(covariance, {columns, columns})), sink);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
