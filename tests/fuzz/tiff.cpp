// TIFF's directories, and the descriptions of tifffile, ImageJ and OME.

#include <fstream>

#include <headrace/flat_files.hpp>

#include "support/temporary_folder.hpp"
#include "target.hpp"

namespace headrace::test {

void fuzz(std::string_view input) {
  static const TemporaryFolder folder;
  std::ofstream(folder / "a.tif") << input;
  read_all(*tiff_source(folder / "a.tif"));
}

}  // namespace headrace::test
