#pragma once

// A point kernel returns one element, or a `std::tuple` of them for as many arrays.

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <headrace/array.hpp>

// C++20 takes only a literal as the message of a static_assert.
#define HEADRACE_RETURNS_ELEMENTS                                                             \
  "a point kernel returns bool, a <cstdint> integer, a float, a complex number, a trivially " \
  "copyable struct, or a std::tuple of those"

namespace headrace::toolkit {

/// Lets a static_assert fail only where its template is used.
template <class...>
inline constexpr bool dependent_false = false;

/// Returns an element of a kernel's result, which is all of it unless that is a tuple.
template <std::size_t Number, class T>
HEADRACE_HD T output_of(const T& value) {
  return value;
}

template <std::size_t Number, class... T>
HEADRACE_HD auto output_of(const std::tuple<T...>& values) {
  return std::get<Number>(values);
}

/// Where the elements of a kernel's results go, in arrays that are laid out alike.
template <class... T>
struct Pointers {
  using Numbers = std::index_sequence_for<T...>;

  /// Points at one position of the blocks.
  static Pointers to(std::span<const Block> blocks, const Index& position) {
    Pointers pointers{};
    for (std::size_t i = 0; i < sizeof...(T); ++i)
      pointers.first[i] = blocks[i].address_of(position);
    return pointers;
  }

  template <std::size_t Number>
  [[nodiscard]] HEADRACE_HD auto* get() const {
    return static_cast<std::tuple_element_t<Number, std::tuple<T...>>*>(first[Number]);
  }

  HEADRACE_HD Pointers operator+(std::int64_t offset) const { return moved(offset, Numbers{}); }

  // `tabulate` calls these two.
  template <class Result>
  HEADRACE_HD friend void store(const Pointers& to, std::int64_t offset, const Result& result) {
    to.store_each(offset, result, Numbers{});
  }
  HEADRACE_HD friend auto* first_array(const Pointers& to) { return to.template get<0>(); }

  template <std::size_t... Number>
  [[nodiscard]] HEADRACE_HD Pointers moved(std::int64_t offset,
                                           std::index_sequence<Number...>) const {
    return {{get<Number>() + offset...}};
  }

  template <class Result, std::size_t... Number>
  HEADRACE_HD void store_each(std::int64_t offset, const Result& result,
                              std::index_sequence<Number...>) const {
    ((get<Number>()[offset] = output_of<Number>(result)), ...);
  }

  void* first[sizeof...(T)];
};

/// Says which arrays a step gives whose kernel returns a `Result`.
template <class Result>
struct Outputs {
  static constexpr bool are_elements = Element<Result>;
  static constexpr std::size_t count = 1;
  using Pointers = toolkit::Pointers<Result>;

  static std::vector<DType> dtypes() { return {named_dtype<Result>()}; }
  static auto typed(const std::vector<AnyArray>& arrays) { return Array<Result>(arrays[0]); }
};

template <class... T>
struct Outputs<std::tuple<T...>> {
  static constexpr bool are_elements = sizeof...(T) > 0 && (Element<T> && ...);
  static constexpr std::size_t count = sizeof...(T);
  using Pointers = toolkit::Pointers<T...>;

  static std::vector<DType> dtypes() { return {named_dtype<T>()...}; }
  static auto typed(const std::vector<AnyArray>& arrays) {
    auto next = arrays.begin();
    // Braces evaluate their elements in order.
    return std::tuple<Array<T>...>{Array<T>(*next++)...};
  }
};

/// Stands for the result of a call that a `static_assert` has refused. It passes for any array, so
/// that the assertion is the only error.
struct Refused {
  template <class T>
  operator T() const;
};

}  // namespace headrace::toolkit
