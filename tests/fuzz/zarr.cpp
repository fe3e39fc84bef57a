// A store's documents, its labels, and a storage chunk or a shard with its index.

#include <array>
#include <fstream>

#include <headrace/metadata.hpp>
#include <headrace/zarr.hpp>

#include "support/temporary_folder.hpp"
#include "target.hpp"

namespace headrace::test {

/// The input has a version, and then the contents of some files with a mark between them.
void fuzz(std::string_view input) {
  if (input.empty()) return;
  constexpr std::string_view mark = "\n----\n";
  const std::array names = input[0] == '2'
                               ? std::array{".zgroup", ".zattrs",   "a/.zarray", "a/.zattrs",
                                            "a/0.0",   "x/.zarray", "x/.zattrs", "x/0"}
                               : std::array{"zarr.json", "unused",      "a/zarr.json", "unused",
                                            "a/c/0/0",   "x/zarr.json", "unused",      "x/c/0"};
  const TemporaryFolder folder;
  input.remove_prefix(1);
  for (const char* name : names) {
    const std::string_view contents = input.substr(0, input.find(mark));
    input.remove_prefix(std::min(contents.size() + mark.size(), input.size()));
    std::filesystem::create_directories((folder / name).parent_path());
    if (!contents.empty()) std::ofstream(folder / name) << contents;
  }
  const std::shared_ptr<Source> source = zarr_source(folder.path());
  if (source->layout().scratch_bytes > 16 * MiB) return;
  std::ignore = source->packing();
  for (const Variable& variable : source->metadata().variables) {
    if (variable.shape().product() < 4096) variable.read(Box::whole(variable.shape()));
  }
  read_all(*source);
}

}  // namespace headrace::test
