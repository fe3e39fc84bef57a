#include "conversions.hpp"

namespace headrace::python {

DType dtype_named(const std::string& name) {
  for (const DType dtype : {DType::complex64, DType::complex128}) {
    if (name == to_string(dtype)) return dtype;
  }
  return parse_dtype(name);
}

nb::str text_of(const std::string& bytes) {
  return nb::str(nb::bytes(bytes.data(), bytes.size()).attr("decode")("utf-8", "surrogateescape"));
}

std::string bytes_of(const nb::str& text) {
  const auto bytes = nb::cast<nb::bytes>(text.attr("encode")("utf-8", "surrogateescape"));
  return {bytes.c_str(), bytes.size()};
}

std::shared_ptr<nb::object> shared(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* owned) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            delete owned;
          }};
}

}  // namespace headrace::python
