// What people type: sources with their slices, raw formats, sizes, types and compressions.

#include <headrace/generate.hpp>
#include <headrace/location.hpp>

#include "support/temporary_folder.hpp"
#include "target.hpp"

namespace headrace::test {
namespace {

struct Files : TemporaryFolder {
  Files() {
    const AnyArray array = generate({3, 4, 5}, Pattern::counts);
    small_runtime().write(array, hdf5_sink(hdf5, "a", {.storage_chunk = Shape{2, 3, 2}}));
    small_runtime().write(array,
                          hdf5_sink(hdf5, "g/b[0]", {.compression = parse_compression("lz4")}));
    small_runtime().write(array, npy_sink(npy));
  }

  std::string hdf5 = *this / "é [1]:.h5";
  std::string npy = *this / "a.npy";
};

}  // namespace

void fuzz(std::string_view input) {
  static const Files files;
  // Paths stay within the folder.
  if (input.empty() || input.find("/..") != std::string_view::npos) return;
  const std::string text(input.substr(1));
  switch (input[0] % 8) {
    case 0: return read_all(*open_source(files.hdf5 + text));
    case 1: return read_all(*open_source(files.hdf5 + "::a[" + text + "]"));
    case 2: return read_all(*open_source(files.npy + text));
    case 3: return read_all(*open_source(files.npy, parse_raw_format(text)));
    case 4: return require(parse_bytes(text) >= 0);
    case 5: return require(size_of(parse_dtype(text)) > 0);
    case 6: return require(parse_compression(text).level.value_or(0) <= 22);
    default: return require(resume_folder_for(files.hdf5 + "::" + text).extension() == ".resume");
  }
}

}  // namespace headrace::test
