// The headers of NumPy's files.

#include <sys/mman.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/flat_files.hpp>

#include "target.hpp"

namespace headrace::test {

void fuzz(std::string_view input) {
  const detail::Descriptor file(memfd_create("npy", 0));
  const std::string contents = "\x93NUMPY" + std::string(input);
  file.write(0, std::as_bytes(std::span(contents)));
  read_all(*npy_source("/proc/self/fd/" + std::to_string(file.number())));
}

}  // namespace headrace::test
