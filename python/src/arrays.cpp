// Arrays, their labels, and their sources.

#include <cstring>

#include <headrace/memory.hpp>
#include <headrace/metadata.hpp>
#include <headrace/open.hpp>

#include "module.hpp"

namespace headrace::python {
namespace {

using AttributeMap = std::map<std::string, HostArray>;

std::vector<std::pair<nb::str, HostArray>> values_of(const Attributes& attributes) {
  std::vector<std::pair<nb::str, HostArray>> values;
  for (const auto& [name, value] : attributes) {
    if (value.array.size() > 0) values.emplace_back(text_of(name), value.array);
  }
  return values;
}

Attributes attributes_of(const AttributeMap& values) {
  Attributes attributes;
  for (const auto& [name, value] : values) attributes.set(name, value);
  return attributes;
}

HostArray numbers_from(const nb::bytes& bytes, const Integers& shape, const std::string& dtype) {
  HostArray array(Shape(shape), dtype_named(dtype));
  if (bytes.size() != array.bytes().size()) throw UsageError("the bytes do not suit the shape");
  if (bytes.size() > 0) std::memcpy(array.bytes().data(), bytes.data(), bytes.size());
  return array;
}

HostArray texts_from(const std::vector<nb::str>& texts, const Integers& shape) {
  HostArray array(Shape(shape), std::nullopt);
  for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, bytes_of(texts.at(i)));
  return array;
}

std::vector<nb::str> texts_of(const HostArray& array) {
  std::vector<nb::str> texts;
  texts.reserve(array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) texts.push_back(text_of(array.spelled(i)));
  return texts;
}

void bind_host_array(nb::module_& module) {
  nb::class_<HostArray>(module, "HostArray")
      .def_static("of_numbers", numbers_from)
      .def_static("of_texts", texts_from)
      .def_prop_ro("shape", [](const HostArray& self) { return integers_of(self.shape()); })
      .def_prop_ro("dtype",
                   [](const HostArray& self) -> std::optional<std::string> {
                     const std::optional<DType> dtype = self.dtype();
                     return dtype ? std::optional(to_string(*dtype)) : std::nullopt;
                   })
      .def(
          "to_bytes",
          [](const HostArray& self) { return nb::bytes(self.bytes().data(), self.bytes().size()); })
      .def("to_texts", texts_of);
}

std::vector<Variable> coordinates_of(const Metadata& metadata) {
  std::vector<Variable> coordinates;
  for (const Variable& variable : metadata.variables) {
    if (variable.role == Variable::Role::coordinate || variable.role == Variable::Role::auxiliary)
      coordinates.push_back(centres_of(unpacked(variable)));
  }
  return coordinates;
}

std::vector<std::optional<int>> axes_of(const Variable& variable) {
  std::vector<std::optional<int>> axes;
  axes.reserve(variable.dimensions.size());
  for (const Variable::Dimension& dimension : variable.dimensions) axes.push_back(dimension.axis);
  return axes;
}

void add_coordinate(Metadata& metadata, const std::string& name, const std::vector<int>& axes,
                    const HostArray& values, const AttributeMap& attributes) {
  const bool labels_an_axis = axes.size() == 1 && metadata.axes.at(axes[0]).name == name;
  Variable variable{name, labels_an_axis ? Variable::Role::coordinate : Variable::Role::auxiliary};
  for (const int axis : axes) variable.dimensions.push_back({metadata.axes.at(axis).length, axis});
  variable.dtype = values.dtype();
  variable.attributes = attributes_of(attributes);
  variable.read = [all = std::make_shared<HostArray>(values)](const Box& box) {
    HostArray part(box.shape, all->dtype());
    for (std::int64_t i = 0; i < part.size(); ++i)
      part.copy(i, *all, Box::whole(all->shape()).offset_of(position_in(box, i)));
    return part;
  };
  metadata.variables.push_back(std::move(variable));
  if (labels_an_axis) return;
  const std::optional<std::string> earlier = metadata.attributes.text("coordinates");
  metadata.attributes.put("coordinates", {HostArray(earlier ? *earlier + " " + name : name), true});
}

Metadata named(const Integers& shape, const std::string& name, const std::vector<std::string>& axes,
               const AttributeMap& attributes) {
  Metadata metadata{Shape(shape)};
  metadata.name = name;
  for (int axis = 0; axis < metadata.rank(); ++axis) metadata.axes[axis].name = axes.at(axis);
  metadata.attributes = attributes_of(attributes);
  return metadata;
}

void bind_metadata(nb::module_& module) {
  nb::class_<Variable>(module, "Variable")
      .def_prop_ro("name", [](const Variable& self) { return text_of(self.name); })
      .def_prop_ro("axes", axes_of)
      .def_prop_ro("attributes", [](const Variable& self) { return values_of(self.attributes); })
      .def("read", [](const Variable& self) { return self.read(Box::whole(self.shape())); });

  nb::class_<Metadata>(module, "Metadata")
      .def_static("named", named)
      .def("add_coordinate", add_coordinate)
      .def(
          "set_attribute",
          [](Metadata& self, const std::string& name, const std::optional<HostArray>& value) {
            value ? self.attributes.set(name, *value) : self.attributes.erase(name);
          },
          nb::arg("name"), nb::arg("value").none())
      .def_prop_ro("name", [](const Metadata& self) { return text_of(self.name); })
      .def_prop_ro("axis_names", &Metadata::axis_names)
      .def_prop_ro("coordinates", coordinates_of)
      .def_prop_ro("attributes", [](const Metadata& self) { return values_of(self.attributes); });
}

AnyArray open_locations(const std::vector<nb::str>& locations, bool decode, bool stack) {
  std::vector<std::string> names;
  names.reserve(locations.size());
  for (const nb::str& location : locations) names.push_back(bytes_of(location));
  const nb::gil_scoped_release released;
  const std::shared_ptr<Source> source = open_series(names, {.stack = stack});
  return decode ? unpack(source) : AnyArray(source);
}

/// @param owner keeps the memory alive, for as long as any array needs it.
AnyArray array_in_memory(std::uintptr_t address, const Integers& extents, const std::string& type,
                         bool on_gpu, nb::object owner) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* data = reinterpret_cast<const std::byte*>(address);
  const Shape shape(extents);
  const DType dtype = dtype_named(type);
  const std::shared_ptr<Source> source =
      on_gpu ? gpu_source(data, shape, dtype)
             : memory_source(std::span(data, size_of(shape, dtype)), shape, dtype);
  const auto both = std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(
      shared(std::move(owner)), source);
  return AnyArray(std::shared_ptr<const Source>(both, source.get()));
}

}  // namespace

void bind_arrays(nb::module_& module) {
  bind_host_array(module);
  bind_metadata(module);
  nb::class_<AnyArray>(module, "Array", nb::is_weak_referenceable())
      .def_prop_ro("shape", [](const AnyArray& self) { return integers_of(self.shape()); })
      .def_prop_ro("dtype", [](const AnyArray& self) { return to_string(self.dtype()); })
      .def("metadata", &AnyArray::metadata)
      .def("with_metadata", &AnyArray::with_metadata)
      .def("axis", [](const AnyArray& self, const std::string& name) { return self.axis(name); });
  module.def("open", open_locations);
  module.def("in_memory", array_in_memory);
}

}  // namespace headrace::python
