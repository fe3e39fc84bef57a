#pragma once

#include <string_view>

namespace headrace::io {

/// Whether a name is one of those that desktops and file servers leave in any folder.
inline bool is_stray(std::string_view name) {
  return name == ".DS_Store" || name.starts_with("._") || name == "Thumbs.db" ||
         name == "desktop.ini" || name == "@eaDir" || name == "__MACOSX" || name == ".directory";
}

}  // namespace headrace::io
