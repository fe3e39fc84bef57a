#include "module.hpp"

#include <cstdio>
#include <cstdlib>

#include <headrace/units.hpp>

namespace headrace::python {
namespace {

void set_error(const char* name, const Error& error) {
  const nb::object type = nb::module_::import_("headrace._errors").attr(name);
  PyErr_SetObject(type.ptr(), text_of(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const FunctionError& error) {
    error.raised->value().attr("add_note")(text_of(error.what()));
    error.raised->restore();
  } catch (const UsageError& error) {
    set_error("UsageError", error);
  } catch (const IoError& error) {
    set_error("IoError", error);
  } catch (const BudgetError& error) {
    set_error("BudgetError", error);
  } catch (const DeviceError& error) {
    set_error("DeviceError", error);
  } catch (const ValueError& error) {
    set_error("DataError", error);
  } catch (const Cancelled& error) {
    set_error("CancelledError", error);
  } catch (const Error& error) {
    set_error("Error", error);
  }
}

/// At exit libhdf5 would flush the parent's files, and destructors would wait for its threads.
void abandon_in_child(const nb::list& objects) {
  objects.inc_ref();
  on_exit(
      [](int status, void* /*argument*/) {
        std::fflush(nullptr);
        std::_Exit(status);
      },
      nullptr);
}

}  // namespace
}  // namespace headrace::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_core, module) {
  using namespace headrace::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = HEADRACE_VERSION;
  module.def("parse_bytes", [](const std::string& text) { return headrace::parse_bytes(text); });
  module.def("format_bytes", headrace::format_bytes);
  module.def("abandon_in_child", abandon_in_child,
             nb::sig("def abandon_in_child(objects: list[object]) -> None"));
  bind_arrays(module);
  bind_steps(module);
  bind_functions(module);
  bind_jobs(module);
}
