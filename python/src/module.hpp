#pragma once

// The module `headrace._core`. It is private to the package, which gives it NumPy's manners, so it
// takes plain values: types by their names, and memory by its address.

#include <exception>
#include <memory>

#include <headrace/error.hpp>

#include "conversions.hpp"

namespace headrace::python {

// They are called in this order, since a signature names only the classes that are bound before it.
void bind_arrays(nb::module_& module);
void bind_steps(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_jobs(nb::module_& module);

/// Carries a Python exception through the engine, which puts the chunk's place before the message.
class FunctionError final : public KernelError {
 public:
  explicit FunctionError(nb::python_error&& error)
      : KernelError("the function raised this"),
        raised(std::make_shared<nb::python_error>(std::move(error))) {}

  std::shared_ptr<nb::python_error> raised;
};

}  // namespace headrace::python
