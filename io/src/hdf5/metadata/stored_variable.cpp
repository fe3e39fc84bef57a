#include "stored_variable.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include <headrace/error.hpp>
#include <headrace/units.hpp>

#include "attribute_values.hpp"
#include "byte_order.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/dataspace.hpp"
#include "hdf5/file.hpp"
#include "hdf5/filters.hpp"
#include "hdf5/netcdf.hpp"
#include "hdf5/virtual/virtual_dataset.hpp"

namespace headrace::hdf5 {
namespace {

/// A dataset as it is open while a variable is read.
struct OpenVariable {
  OpenVariable(hid_t file, const std::string& name, hid_t access) : dataset(file, name, access) {
    if (dataset.layout == H5D_VIRTUAL && encoding_of(dataset.type))
      mapped = std::make_unique<VirtualDataset>(dataset);
  }

  void read(const Box& box, hid_t type, void* to) const {
    constexpr const char* action = "read a variable";
    const io::Region region = io::Region::of(box);
    if (mapped) {
      mapped->examine(region);
      return mapped->read(region, type, static_cast<std::byte*>(to));
    }
    const Handle in_file(H5Dget_space(dataset.handle), action);
    select(in_file, region);
    check(H5Dread(dataset.handle, type, space_of(box.shape), in_file, H5P_DEFAULT, to), action);
  }

  [[nodiscard]] HostArray read(const Box& box) const {
    const std::optional<Encoding> encoding = encoding_of(dataset.type);
    HostArray values(box.shape, encoding ? std::optional(encoding->dtype) : std::nullopt);
    if (box.empty()) return values;
    if (encoding) {
      read(box, transfer_type(dataset.type, *encoding), values.bytes().data());
      io::make_native({values.bytes().data(), encoding->dtype, box}, encoding->big_endian);
      return values;
    }
    const Handle space = space_of(box.shape);
    Values stored(dataset.type, space);
    read(box, dataset.type, stored.data());
    for (std::int64_t i = 0; std::string& text : stored.texts()) values.set(i++, std::move(text));
    return values;
  }

  Dataset dataset;
  std::unique_ptr<VirtualDataset> mapped;
};

/// The Lock guards all of its members.
class VariableReader {
 public:
  VariableReader(hid_t file, std::string name, const Dataset& dataset)
      : file_(open_file_of(file)),
        name_(std::move(name)),
        shape_(dataset.shape()),
        fill_(fill_of(dataset)),
        cache_bytes_(
            std::max(32 * MiB, dataset.filters.empty() ? 0 : dataset.storage_chunk_bytes())) {}

  HostArray read(const Box& box) try {
    const Lock lock;
    if (!open_) open();
    const Box stored = intersection(box, Box::whole(shape_));
    HostArray part =
        open_->read(stored.empty() ? Box{box.origin, Shape::filled(box.rank(), 0)} : stored);
    // Readers go from the first element to the last, so libhdf5's cache is of no more use then.
    bool is_last = true;
    for (int axis = 0; axis < box.rank(); ++axis)
      is_last = is_last && box.end(axis) >= shape_[axis];
    if (is_last) open_.reset();
    if (stored == box) return part;

    HostArray values(box.shape, part.dtype());
    for (std::int64_t i = 0; i < values.size() && values.dtype(); ++i) values.set(i, fill_);
    for (std::int64_t i = 0; i < part.size(); ++i)
      values.copy(box.offset_of(position_in(stored, i)), part, i);
    return values;
  } catch (Error& error) {
    error.locate(name_);
    throw;
  }

 private:
  /// A variable is read in small blocks, each of which would otherwise decode a whole storage
  /// chunk.
  void open() {
    constexpr std::size_t cache_slots = 10'007;
    const Handle access(H5Pcreate(H5P_DATASET_ACCESS), "read a variable");
    check(H5Pset_chunk_cache(access, cache_slots, cache_bytes_, 1), "read a variable");
    offer_filters();
    open_ = std::make_unique<OpenVariable>(file_, name_, access);
  }

  Handle file_;
  std::string name_;
  Shape shape_;
  long double fill_;
  std::int64_t cache_bytes_;
  std::unique_ptr<OpenVariable> open_;
};

}  // namespace

std::optional<Variable> stored_variable(hid_t file, const std::string& name) try {
  const OpenVariable open(file, name, H5P_DEFAULT);
  const Dataset& dataset = open.dataset;
  Variable variable{.name = netcdf_name_of(name), .attributes = read_attributes(dataset.handle)};
  if (H5Tget_class(dataset.type) != H5T_STRING) {
    variable.dtype = dataset.require_readable().dtype;
    if (!is_number(*variable.dtype)) return std::nullopt;
  } else if (H5Tis_variable_str(dataset.type) <= 0) {
    variable.text_width = static_cast<std::int64_t>(H5Tget_size(dataset.type));
  }
  for (const std::int64_t length : dataset.shape()) variable.dimensions.push_back({length});
  variable.read = [reader = std::make_shared<VariableReader>(file, name, dataset)](const Box& box) {
    return reader->read(box);
  };
  return variable;
} catch (const Error&) {
  return std::nullopt;
}

Variable with_letters_joined(Variable letters) {
  const std::int64_t width = letters.dimensions.back().length;
  letters.dimensions.pop_back();
  letters.text_width = width;
  letters.attributes.erase("_Encoding");
  letters.attributes.erase("_FillValue");
  letters.read = [read = letters.read, width](const Box& box) {
    Box all = box;
    all.origin.push_back(0);
    all.shape.push_back(width);
    const HostArray parts = read(all);
    HostArray texts(box.shape, std::nullopt);
    for (std::int64_t i = 0; i < texts.size(); ++i) {
      std::string text;
      for (std::int64_t letter = 0; letter < width; ++letter)
        text += parts.text(i * width + letter);
      texts.set(i, std::move(text));
    }
    return texts;
  };
  return letters;
}

}  // namespace headrace::hdf5
