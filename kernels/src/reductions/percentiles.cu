// A radix select. Each pass counts the next digit of the keys that begin as a wanted one does.

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include <headrace/convert.hpp>
#include <headrace/passes.hpp>
#include <headrace/percentiles.hpp>
#include <headrace/units.hpp>

#include "counting.hpp"
#include "finite_percentiles.hpp"
#include "keys.hpp"
#include "quantiles.hpp"

namespace headrace {
namespace {

using namespace kernels;

constexpr int max_percentiles = 128;

/// A percentile lies between two elements.
constexpr int max_prefixes = 2 * max_percentiles;

enum class Among : std::uint8_t { numbers, finite_numbers };

/// What is known of the elements that are wanted.
struct Search {
  struct Element {
    std::uint64_t prefix;
    std::int64_t rank;  ///< Among those with that prefix.
  };

  [[nodiscard]] std::vector<std::uint64_t> prefixes() const {
    std::vector<std::uint64_t> all(elements.size());
    std::ranges::transform(elements, all.begin(), &Element::prefix);
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    return all.empty() ? std::vector<std::uint64_t>{0} : all;
  }

  void start(const std::vector<double>& wanted, std::int64_t count) {
    for (const double percentile : count > 0 ? wanted : std::vector<double>{}) {
      const double place = percentile / 100 * static_cast<double>(count - 1);
      const std::int64_t rank = std::min(static_cast<std::int64_t>(place), count - 1);
      elements.push_back({0, rank});
      elements.push_back({0, std::min(rank + 1, count - 1)});
      weights.push_back(place - std::floor(place));
    }
  }

  void narrow(const std::vector<std::int64_t>& counts, int bits) {
    const std::vector<std::uint64_t> before = prefixes();
    for (Element& element : elements) {
      const auto digits =
          counts.begin() + ((std::ranges::find(before, element.prefix) - before.begin()) << bits);
      int digit = 0;
      for (; digit + 1 < 1 << bits && element.rank >= digits[digit]; ++digit)
        element.rank -= digits[digit];
      element.prefix = element.prefix << bits | digit;
    }
  }

  std::vector<Element> elements;
  std::vector<double> weights;
  bool has_nan = false;  ///< It is found out only in a search among the finite values.
};

template <class Key>
struct DigitOf {
  HEADRACE_HD int operator()(std::int64_t i) const {
    const Key key = keys.key_of(in[i]);
    if (key < lowest || key > highest) return key == keys.nan_key ? nan_bin : no_bin;
    const std::uint64_t head = key >> shift;
    const std::uint64_t prefix = head >> bits;
    int slot = 0;
    for (int left = count; left > 1; left -= left / 2)
      slot += prefixes[slot + left / 2] <= prefix ? left / 2 : 0;
    return prefixes[slot] == prefix ? slot << bits | static_cast<int>(head - (prefix << bits))
                                    : no_bin;
  }

  Keys<Key> keys;
  const Key* in;
  int shift;
  int bits;
  int count;
  int nan_bin;
  /// The keys that take part.
  Key lowest = 0;
  Key highest = Keys<Key>::highest;
  Key prefixes[max_prefixes] = {};  ///< Sorted.
};

double value_of(std::uint64_t key, DType dtype) {
  const std::uint64_t bits = dispatch_width(dtype, [&]<class Key>(Key) -> std::uint64_t {
    return Keys<Key>(dtype).bits_of(static_cast<Key>(key));
  });
  return dispatch(dtype, [&](auto value) {
    std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return convert<double>(value);
  });
}

/// Interpolates from the nearer end, as NumPy does.
/// @param known gives the search so far, once its passes have run.
Reduction<Search> next_digit(const AnyArray& array, const std::vector<double>& wanted, Among among,
                             const std::function<Search()>& known, int shift, int bits) {
  const bool first = shift + bits == 8 * size_of(array.dtype());
  const bool counts_nan = first && among == Among::finite_numbers;
  const int bins =
      ((first ? 1 : 2 * static_cast<int>(wanted.size())) << bits) + (counts_nan ? 1 : 0);
  const auto kernel = [=](Chunk& chunk, const ConstBlock& in, std::int64_t* counts) {
    const std::vector<std::uint64_t> prefixes = known().prefixes();
    dispatch_width(in.dtype, [&]<class Key>(Key) {
      const Keys<Key> keys(in.dtype);
      DigitOf<Key> digit_of{keys,
                            bits_in<Key>(in),
                            shift,
                            bits,
                            static_cast<int>(prefixes.size()),
                            counts_nan ? bins - 1 : no_bin};
      if (keys.has_nan()) {
        const auto end = static_cast<Key>(keys.infinity - (among == Among::finite_numbers ? 1 : 0));
        digit_of.lowest = keys.key_of(end | Keys<Key>::sign);
        digit_of.highest = keys.key_of(end);
      }
      std::ranges::copy(prefixes, digit_of.prefixes);
      count_into(chunk, in.box.size(), bins, digit_of, counts);
    });
  };
  return counts_of("percentiles", array, bins, kernel)
      .then([=](const std::vector<std::int64_t>& counts) {
        Search search = known();
        const std::int64_t nans = counts_nan ? counts.back() : 0;
        search.has_nan = search.has_nan || nans > 0;
        if (first) search.start(wanted, std::reduce(counts.begin(), counts.end()) - nans);
        search.narrow(counts, bits);
        return search;
      });
}

Reduction<Search> all_digits(Passes& passes, const AnyArray& array,
                             const std::vector<double>& wanted, Among among) {
  const auto bins = static_cast<std::uint64_t>(std::min(passes.chunk_bytes() / 4, 4 * MiB) / 8);
  const auto most_bits = [&](std::size_t prefixes) {
    return std::clamp(static_cast<int>(std::bit_width(bins / prefixes)) - 1, 2, 16);
  };
  std::function<Search()> known = [] { return Search{}; };
  int left = static_cast<int>(8 * size_of(array.dtype()));
  for (int bits = std::min(left, most_bits(1));;
       bits = static_cast<int>(ceil_div(left, ceil_div(left, most_bits(2 * wanted.size()))))) {
    left -= bits;
    const Reduction<Search> pass = next_digit(array, wanted, among, known, left, bits);
    if (left == 0) return pass;
    known = [result = passes.compute(pass)] { return result.get(); };
  }
}

Reduction<FoundPercentiles> percentiles_among(Among among, const AnyArray& array,
                                              const std::vector<double>& wanted) {
  if (wanted.empty() || wanted.size() > max_percentiles)
    throw UsageError("ask for 1 to " + std::to_string(max_percentiles) + " percentiles");
  if (!std::ranges::all_of(wanted, [](double each) { return each >= 0 && each <= 100; }))
    throw UsageError("a percentile is 0 to 100");
  return reduce_in_passes(
             array,
             [wanted, among](Passes& passes, const AnyArray& input) {
               return all_digits(passes, input, wanted, among);
             },
             signature_of("percentiles", wanted))
      .then([count = wanted.size(), dtype = array.dtype()](const Search& search) {
        std::vector<double> values(count, std::numeric_limits<double>::quiet_NaN());
        for (std::size_t i = 0; i < search.weights.size(); ++i) {
          values[i] =
              between(value_of(search.elements[2 * i].prefix, dtype),
                      value_of(search.elements[2 * i + 1].prefix, dtype), search.weights[i]);
        }
        return FoundPercentiles{values, search.has_nan};
      });
}

}  // namespace

Reduction<std::vector<double>> percentiles(const AnyArray& array,
                                           const std::vector<double>& wanted) {
  toolkit::require_numbers("percentiles", array);
  return percentiles_among(Among::numbers, array, wanted).then([](FoundPercentiles found) {
    return std::move(found.values);
  });
}

Reduction<FoundPercentiles> kernels::finite_percentiles(const AnyArray& array,
                                                        const std::vector<double>& wanted) {
  return percentiles_among(Among::finite_numbers, array, wanted);
}

}  // namespace headrace
