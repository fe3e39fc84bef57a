#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <headrace/detail/references.hpp>

namespace headrace::detail {
namespace {

/// A word that ends in a colon, and the words after it. Those before any colon have an empty key.
struct Clause {
  std::string key;
  std::vector<std::string> words;
};

std::vector<Clause> clauses_in(std::string text) {
  // Some files have commas between the names, or no space after a colon.
  std::ranges::replace(text, ',', ' ');
  for (auto colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1))
    text.insert(colon + 1, " ");
  std::vector<Clause> clauses(1);
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (word.ends_with(':')) {
      clauses.push_back({word.substr(0, word.size() - 1), {}});
    } else {
      clauses.back().words.push_back(word);
    }
  }
  return clauses;
}

/// In `crs: x y` the key is a variable too, and in `area: cell_area` it is not.
bool keys_are_variables(const std::string& attribute) { return attribute == "grid_mapping"; }

std::string renamed(const std::string& attribute, const std::string& text, const Rename& rename) {
  std::vector<std::string> result;
  for (const auto& [key, words] : clauses_in(text)) {
    const bool is_variable = !key.empty() && keys_are_variables(attribute);
    const std::optional<std::string> new_key = is_variable ? rename(attribute, key) : key;
    std::vector<std::string> names;
    for (const std::string& word : words) {
      if (const auto name = rename(attribute, word)) names.push_back(*name);
    }
    if (attribute == "formula_terms" && names.size() < words.size()) return {};
    if (!new_key || names.empty()) continue;
    if (!new_key->empty()) result.push_back(*new_key + ':');
    std::ranges::copy(names, std::back_inserter(result));
  }
  return fmt::format("{}", fmt::join(result, " "));
}

}  // namespace

bool names_variables(const std::string& attribute) {
  constexpr std::array<std::string_view, 13> names{
      "ancillary_variables", "bounds",           "cell_measures", "climatology",
      "coordinates",         "formula_terms",    "geometry",      "grid_mapping",
      "interior_ring",       "node_coordinates", "node_count",    "part_node_count",
      "pixel_mask"};
  return std::ranges::count(names, attribute) > 0;
}

std::optional<Variable::Role> role_in(const std::string& attribute) {
  using enum Variable::Role;
  static const std::map<std::string_view, Variable::Role> roles{
      {"bounds", bounds},         {"climatology", bounds},  {"cell_measures", measure},
      {"coordinates", auxiliary}, {"formula_terms", other}, {"grid_mapping", other},
      {"pixel_mask", mask}};
  const auto found = roles.find(attribute);
  return found == roles.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> variables_named(const std::string& attribute, const std::string& text) {
  std::vector<std::string> names;
  for (const auto& [key, words] : clauses_in(text)) {
    if (!key.empty() && keys_are_variables(attribute)) names.push_back(key);
    std::ranges::copy(words, std::back_inserter(names));
  }
  return names;
}

void rename_references(Attributes& attributes, const Rename& rename) {
  std::vector<std::pair<std::string, std::string>> references;
  for (const auto& [name, value] : attributes) {
    if (value.is_reference) references.emplace_back(name, attributes.text(name).value_or(""));
  }
  for (const auto& [name, text] : references) {
    const std::string now = renamed(name, text, rename);
    if (now.empty()) {
      attributes.erase(name);
    } else if (now != text) {
      attributes.put(name, {.array = now, .is_reference = true});
    }
  }
}

}  // namespace headrace::detail
