#include "pattern.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>
#include <fnmatch.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "stray_files.hpp"

namespace headrace::series {

std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code unseen;
  for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, unseen), end;
       !unseen && entry != end; entry.increment(unseen))
    names.push_back(entry->path().filename());
  if (unseen && unseen != std::errc::not_a_directory &&
      unseen != std::errc::no_such_file_or_directory)
    throw IoError(fmt::format("could not list {}: {}", folder, unseen.message()));
  return names;
}

std::vector<std::string> matches_of(const std::string& pattern, const ListNames& list) {
  std::vector<std::string> paths{""};
  bool has_matched = false;
  for (const std::filesystem::path& step : std::filesystem::path(pattern)) {
    const std::string part = step;
    if (part.empty()) continue;
    for (const std::filesystem::path folder : std::exchange(paths, {})) {
      const bool is_plain = !toolkit::has_wildcards(part);
      const std::vector<std::string> names =
          is_plain && !has_matched ? std::vector{part} : list(folder);
      if (std::ranges::count(names, part) > 0) {
        paths.push_back(folder / part);
        continue;
      }
      for (const std::string& name : names) {
        const bool is_shard =
            name.find(".shard-") != std::string::npos && part.find("shard") == std::string::npos;
        if (!is_shard && !io::is_stray(name) &&
            fnmatch(part.c_str(), name.c_str(), FNM_PERIOD | FNM_NOESCAPE) == 0)
          paths.push_back(folder / name);
      }
      if (paths.size() > max_parts)
        throw UsageError(
            fmt::format("{} matches more names than the limit of {}", pattern, max_parts));
    }
    has_matched = has_matched || toolkit::has_wildcards(part);
  }
  return paths;
}

}  // namespace headrace::series
