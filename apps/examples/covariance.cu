// A reduction with typed views and whole rows: the covariance of a tall matrix's columns, divided
// by the number of rows. It reads the matrix once, however that is stored.

#include <algorithm>
#include <iostream>
#include <vector>

#include <headrace/headrace.hpp>

namespace hr = headrace;

namespace {

using Index = std::int64_t;
using Rows = hr::View<const double, 2>;

/// A thread sums a tile of products over a band of rows, so that each load serves several.
constexpr int tile = 4;

Index bands_for(Index rows, Index side) {
  return std::clamp<Index>((1 << 22) / side / side, 1, rows);
}

/// Sums the products of the columns, less the first row's values so that a large mean costs no
/// digits. One more column of ones gives the sums of the columns too.
void add_products(hr::Chunk& chunk, Rows x, Rows first, double* totals) {
  const Index rows = x.extent(0);
  const Index columns = x.extent(1);
  const Index side = columns + 1;
  const Index bands = bands_for(rows, side);
  double* sums = chunk.scratch<double>(bands * side * side);
  const hr::Box tiles = hr::Box::whole({bands, hr::ceil_div(side, tile), hr::ceil_div(side, tile)});
  hr::for_each(chunk, tiles, [=] HEADRACE_HD(Index band, Index i, Index j) {
    if (j < i) return;
    const auto value = [&](Index row, Index column) {
      return column < columns ? x(row, column) - first[column] : 1;
    };
    double sum[tile][tile]{};
    for (Index row = band; row < rows; row += bands) {
      for (int a = 0; a < tile; ++a) {
        for (int b = 0; b < tile; ++b)
          sum[a][b] += value(row, i * tile + a) * value(row, j * tile + b);
      }
    }
    for (int a = 0; a < tile; ++a) {
      for (int b = 0; b < tile; ++b) {
        if (i * tile + a < side && j * tile + b < side)
          sums[(band * side + i * tile + a) * side + j * tile + b] = sum[a][b];
      }
    }
  });
  hr::for_each(chunk, hr::Box::whole({side, side}), [=] HEADRACE_HD(Index i, Index j) {
    double total = 0;
    for (Index band = 0; band < bands && i <= j; ++band)
      total += sums[(band * side + i) * side + j];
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
  const Index side = columns + 1;

  const auto scratch = [side](const hr::Shape& chunk) {
    return hr::scratch_bytes<double>(bands_for(chunk[0], side) * side * side);
  };
  const hr::ReduceOptions options{
      .name = "products",
      .runs_on = hr::compiled_for,
      .whole_axes = {1},
      .scratch = scratch,
      .tables = {runtime.persist(hr::slice(x, hr::Box::whole({1, columns})))}};
  hr::Job job;
  const auto sums =
      job.compute(hr::reduce_chunks(x, side * side, 0.0, options, add_products, std::plus{}));
  std::cerr << runtime.run(job) << '\n';

  const auto mean = [&](Index i, Index j) {
    return sums.get()[std::min(i, j) * side + std::max(i, j)] / static_cast<double>(x.shape()[0]);
  };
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
