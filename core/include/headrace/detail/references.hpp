#pragma once

// CF's attributes that name other variables, such as `bounds = "time_bnds"` and
// `formula_terms = "a: level_height b: sigma"`.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <headrace/variable.hpp>

namespace headrace::detail {

/// Whether the conventions give an attribute of this name that purpose.
bool names_variables(const std::string& attribute);

/// Returns what the variables are that an attribute names, if they come along with the data.
/// Ancillary variables are data themselves, and as large, so they do not.
std::optional<Variable::Role> role_in(const std::string& attribute);

/// Returns the names in such an attribute's text.
std::vector<std::string> variables_named(const std::string& attribute, const std::string& text);

/// Is given an attribute's name and a variable's. It returns the variable's new name, or nothing.
using Rename =
    std::function<std::optional<std::string>(const std::string& attribute, const std::string&)>;

/// Renames the variables in all attributes that are marked as references. One that has no new name
/// is left out, and an attribute that means nothing without it is dropped.
void rename_references(Attributes& attributes, const Rename& rename);

}  // namespace headrace::detail
