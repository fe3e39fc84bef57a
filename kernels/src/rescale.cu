#include <headrace/calc.hpp>
#include <headrace/cast.hpp>
#include <headrace/convert.hpp>
#include <headrace/detail/lines.hpp>
#include <headrace/passes.hpp>
#include <headrace/percentiles.hpp>
#include <headrace/rescale.hpp>
#include <headrace/slice.hpp>

#include "sums.hpp"

namespace headrace {
namespace {

template <class Real, class Out>
struct Stretch {
  HEADRACE_HD void operator()(std::int64_t i) const {
    const double value = in[i];
    // Halves, since the difference of the ends may overflow.
    double share = (value / 2 - low / 2) / (high / 2 - low / 2);
    if (value >= high) share = 1;
    if (value <= low) share = 0;
    if constexpr (std::is_integral_v<Out>) {
      const auto least = static_cast<double>(detail::lowest<Out>);
      share = least + share * (static_cast<double>(detail::highest<Out>) - least);
    }
    out[i] = convert<Out>(share);
  }

  const Real* in;
  Out* out;
  double low;
  double high;
};

template <class Real>
void stretch(Chunk& chunk, const ConstBlock& in, const Block& out,
             const std::vector<double>& ends) {
  dispatch(out.dtype, [&]<class Out>(Out) {
    for_each(chunk, out.box.size(),
             Stretch<Real, Out>{in.view<Real>().data(), out.view<Out>().data(), ends[0], ends[1]});
  });
}

AnyArray finite_values(const AnyArray& array) {
  return kernels::is_real(array.dtype()) ? calc("where(isfinite(x), x, nan)", {{"x", array}})
                                         : array;
}

}  // namespace

AnyArray rescale(const AnyArray& array, const RescaleOptions& options) {
  if (!(0 <= options.low && options.low < options.high && options.high <= 100)) {
    throw UsageError("rescale: the percentiles are 0 to 100, the lower one first");
  }
  const DType real = real_for(array.dtype());
  const DType dtype = options.dtype.value_or(real);
  return in_passes(
      {array},
      {"rescale", array.shape(), dtype, RunsOn::any, signature_of(options.low, options.high)},
      [=](Passes& passes, const std::vector<AnyArray>& inputs) {
        const auto ends =
            passes.compute(percentiles(finite_values(inputs[0]), {options.low, options.high}));
        return map_blocks(
            {cast(inputs[0], real)}, dtype, {.name = "rescale", .runs_on = compiled_for},
            [ends](Chunk& chunk, std::span<const ConstBlock> in, const Block& out) {
              (in[0].dtype == DType::float32 ? stretch<float> : stretch<double>)(chunk, in[0], out,
                                                                                 ends.get());
            });
      });
}

Array<std::uint8_t> preview(const AnyArray& array, int axis, std::optional<std::int64_t> index) {
  if (array.rank() < 2 || array.shape().product() == 0 ||
      (array.rank() == 2 && (index || axis != 0))) {
    throw UsageError("preview: there is no such plane in " + to_string(array.shape()));
  }
  AnyArray image = array;
  for (axis = detail::checked_axis("preview", axis, array.rank()); image.rank() > 2; axis = 0) {
    image =
        plane(image, axis, std::exchange(index, std::nullopt).value_or(image.shape()[axis] / 2));
  }
  // The plane is computed once, for all the passes that stretch it.
  return Array<std::uint8_t>(in_passes({image}, {"preview", image.shape(), DType::uint8},
                                       [](Passes& passes, const std::vector<AnyArray>& inputs) {
                                         return rescale(AnyArray(passes.store(inputs)[0]),
                                                        {.dtype = DType::uint8});
                                       }));
}

}  // namespace headrace
