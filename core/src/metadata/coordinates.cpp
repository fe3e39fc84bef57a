#include <algorithm>
#include <cmath>
#include <map>

#include <headrace/detail/calendar.hpp>
#include <headrace/detail/coordinates.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::detail {
namespace {

/// Returns the narrower of two types of floats, or nothing if both are integers.
std::optional<DType> narrower_float(DType one, DType other) {
  for (const DType dtype : {DType::bfloat16, DType::float16, DType::float32, DType::float64}) {
    if (one == dtype || other == dtype) return dtype;
  }
  return std::nullopt;
}

/// Returns one spelling for all that files have for a unit.
std::string unit_of(const Variable& variable) {
  std::string unit = lower_case(trim(variable.attributes.text("units").value_or("")));
  if (unit.starts_with("deg")) return "degree";
  if (unit.size() > 3 && unit.ends_with('s')) unit.pop_back();
  static const std::map<std::string, std::string> synonyms{
      {"1", ""},           {"meter", "m"},      {"metre", "m"},   {"kilometer", "km"},
      {"kilometre", "km"}, {"millibar", "hpa"}, {"mbar", "hpa"},  {"mb", "hpa"},
      {"pascal", "pa"},    {"second", "s"},     {"radian", "rad"}};
  const auto synonym = synonyms.find(unit);
  return synonym == synonyms.end() ? unit : synonym->second;
}

class CoordinateComparison {
 public:
  CoordinateComparison(const Variable& one, const Variable& other)
      : one_(unpacked(centres_of(one))),
        other_(unpacked(centres_of(other))),
        one_time_(TimeScale::of(one)),
        other_time_(TimeScale::of(other)) {
    if (!one_.dtype || !other_.dtype) return;
    if (const auto precision = narrower_float(*one_.dtype, *other_.dtype))
      rounding_.emplace(Shape{}, precision);
  }

  bool all_agree(bool reversed) {
    if (one_.dtype.has_value() != other_.dtype.has_value()) return false;
    const Shape shape = one_.shape();
    return std::ranges::all_of(blocks_of(shape), [&](const Box& box) {
      Box there = box;
      if (reversed) there.origin[0] = shape[0] - box.end(0);
      const HostArray these = one_.read(box);
      const HostArray those = other_.read(there);
      for (std::int64_t i = 0; i < these.size(); ++i) {
        const std::int64_t j = reversed ? these.size() - 1 - i : i;
        if (!one_.dtype ? these.text(i) != those.text(j) : !agree(these.number(i), those.number(j)))
          return false;
      }
      return true;
    });
  }

 private:
  bool agree(long double one, long double other) {
    if (std::isnan(one) || std::isnan(other)) return std::isnan(one) && std::isnan(other);
    if (!one_time_ || !other_time_ || one_time_ == other_time_)
      return rounded(one) == rounded(other);
    // Each side may be off by its own rounding, which is in other units than the other side's.
    constexpr long double arithmetic_error = 1e-7L;
    return std::abs(one_time_->instant_of(one) - other_time_->instant_of(other)) <=
           uncertainty(one, one_, *one_time_) + uncertainty(other, other_, *other_time_) +
               arithmetic_error;
  }

  long double rounded(long double value) {
    if (!rounding_) return value;
    rounding_->set(0, value);
    return rounding_->number(0);
  }

  static long double uncertainty(long double value, const Variable& variable,
                                 const TimeScale& scale) {
    const long double relative = variable.dtype == DType::float32 ? 0x1p-24L : 0x1p-53L;
    return relative * std::abs(scale.instant_of(value) - scale.instant_of(0));
  }

  Variable one_;
  Variable other_;
  std::optional<TimeScale> one_time_;
  std::optional<TimeScale> other_time_;
  std::optional<HostArray> rounding_;  ///< It is a scalar of the type at which floats are compared.
};

}  // namespace

bool have_other_units(const Variable& one, const Variable& other) {
  if (TimeScale::of(one) && TimeScale::of(other)) return false;
  return !unit_of(one).empty() && !unit_of(other).empty() && unit_of(one) != unit_of(other);
}

Agreement compare_coordinates(const Variable& one, const Variable& other) {
  if (have_other_units(one, other)) return Agreement::different;
  CoordinateComparison comparison(one, other);
  if (comparison.all_agree(false)) return Agreement::equal;
  const bool reversed = one.dimensions.size() == 1 && comparison.all_agree(true);
  return reversed ? Agreement::reversed : Agreement::different;
}

}  // namespace headrace::detail
