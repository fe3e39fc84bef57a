#include "attributes.hpp"

#include <cstring>

namespace headrace::hdf5 {

Values::Values(hid_t type, hid_t space)
    : type_(type),
      space_(space),
      // libhdf5 refuses a null buffer even for no elements.
      bytes_(H5Tget_size(type) * std::max<hssize_t>(H5Sget_simple_extent_npoints(space), 1)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only the first Lock can fail, and that came before.
Values::~Values() {
  const Lock lock;
  H5Dvlen_reclaim(type_, space_, H5P_DEFAULT, bytes_.data());
}

std::vector<std::string> Values::texts() const {
  std::vector<std::string> texts;
  const std::size_t size = H5Tget_size(type_);
  for (std::size_t first = 0; first < bytes_.size(); first += size) {
    const char* text = &bytes_[first];
    if (H5Tis_variable_str(type_) > 0) {
      std::memcpy(static_cast<void*>(&text), &bytes_[first], size);
      texts.emplace_back(text ? text : "");
    } else {
      texts.emplace_back(text, strnlen(text, size));
    }
  }
  return texts;
}

Attribute::Attribute(hid_t object, const std::string& name) : name_(name) {
  if (H5Aexists(object, name.c_str()) <= 0) return;
  const std::string action = "read the attribute " + name;
  handle_ = {H5Aopen(object, name.c_str(), H5P_DEFAULT), action};
  // A copy is tied to no file, even if the type is one that has a name there.
  type_ = {H5Tcopy(Handle(H5Aget_type(handle_), action)), action};
  space_ = {H5Aget_space(handle_), action};
}

std::vector<std::string> Attribute::texts() const {
  if (count() == 0 || H5Tget_class(type_) != H5T_STRING) return {};
  Values values(type_, space_);
  check(H5Aread(handle_, type_, values.data()), "read the attribute " + name_);
  std::vector<std::string> texts = values.texts();
  if (H5Tget_strpad(type_) != H5T_STR_SPACEPAD) return texts;
  for (std::string& text : texts) text.erase(text.find_last_not_of(' ') + 1);
  return texts;
}

std::optional<std::string> Attribute::text() const {
  const std::vector<std::string> all = texts();
  return all.size() == 1 ? std::optional(all[0]) : std::nullopt;
}

std::vector<long double> Attribute::numbers() const {
  if (!exists() || (H5Tget_class(type_) != H5T_INTEGER && H5Tget_class(type_) != H5T_FLOAT))
    return {};
  std::vector<long double> numbers(count());
  if (!numbers.empty())
    check(H5Aread(handle_, H5T_NATIVE_LDOUBLE, numbers.data()), "read the attribute " + name_);
  return numbers;
}

std::vector<std::string> attribute_names(hid_t object) {
  std::vector<std::string> names;
  const auto start = std::bind_front(H5Aiterate2, object, H5_INDEX_NAME, H5_ITER_INC, nullptr);
  check(iterate(start, [&](hid_t, const char* name, auto...) { names.emplace_back(name); }),
        "list the attributes");
  return names;
}

void write_number(hid_t object, const char* name, hid_t type, int rank, long double value) {
  const std::string action = std::string("write the attribute ") + name;
  if (H5Aexists(object, name) > 0) check(H5Adelete(object, name), action);
  const hsize_t one = 1;
  const Handle space(H5Screate_simple(rank, &one, nullptr), action);
  const Handle attribute(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT), action);
  check(H5Awrite(attribute, H5T_NATIVE_LDOUBLE, &value), action);
}

}  // namespace headrace::hdf5
