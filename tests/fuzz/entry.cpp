#include "target.hpp"

// NOLINTNEXTLINE(misc-use-internal-linkage): libFuzzer calls it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  headrace::test::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const headrace::Error&) {
  return 0;
}
