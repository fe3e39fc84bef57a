#include "netcdf.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <headrace/error.hpp>
#include <headrace/toolkit/text.hpp>

#include "attributes.hpp"
#include "file.hpp"
#include "links.hpp"

namespace headrace::hdf5 {
namespace {

constexpr std::string_view non_coordinate_prefix = "_nc4_non_coord_";

bool has_netcdf_ending(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 4> endings{".nc", ".nc4", ".cdf", ".netcdf"};
  return std::ranges::count(endings, toolkit::lower_case(path.extension().string())) > 0;
}

std::optional<long double> default_fill_for(DType dtype) {
  switch (dtype) {
    case DType::int8: return -127;
    case DType::uint8: return 255;
    case DType::int16: return -32'767;
    case DType::uint16: return 65'535;
    case DType::int32: return -2'147'483'647;
    case DType::uint32: return 4'294'967'295U;
    case DType::int64: return -9'223'372'036'854'775'806;
    case DType::uint64: return 18'446'744'073'709'551'614U;
    case DType::float32:
    case DType::float64: return 0x1.ep122;
    default: return std::nullopt;
  }
}

bool has_own_fill_value(const Dataset& dataset) {
  H5D_fill_value_t status{};
  return H5Pfill_value_defined(dataset.creation, &status) >= 0 &&
         status == H5D_FILL_VALUE_USER_DEFINED;
}

}  // namespace

DataModel data_model_of(const std::filesystem::path& path, const Handle& file) {
  const Lock lock;
  if (file.valid() && H5Aexists(file, "_nc3_strict") > 0) return DataModel::netcdf_classic;
  if (has_netcdf_ending(path)) return DataModel::netcdf;
  const auto is_dimension = [&](const std::string& name) {
    return H5Aexists_by_name(file, name.c_str(), dimension_id, H5P_DEFAULT) > 0;
  };
  const bool marked = file.valid() && (is_marked_as_netcdf(file) ||
                                       std::ranges::any_of(hard_links(file), is_dimension));
  return marked ? DataModel::netcdf : DataModel::hdf5;
}

bool is_marked_as_netcdf(hid_t file) {
  return H5Aexists(file, "_NCProperties") > 0 || H5Aexists(file, "_nc3_strict") > 0 ||
         has_netcdf_ending(file_of(file));
}

std::string netcdf_name_of(const std::string& dataset) {
  const std::string last = std::filesystem::path(dataset).filename();
  return last.substr(last.starts_with(non_coordinate_prefix) ? non_coordinate_prefix.size() : 0);
}

std::string stored_name_of(hid_t file, const std::string& variable) {
  const std::filesystem::path path = variable;
  std::string prefixed =
      path.parent_path() / (std::string(non_coordinate_prefix) + path.filename().string());
  return has_link(file, prefixed) ? prefixed : variable;
}

std::optional<long double> default_fill_of(const Dataset& dataset) {
  const auto has = [&](const char* name) { return H5Aexists(dataset.handle, name) > 0; };
  const std::optional<Encoding> encoding = encoding_of(dataset.type);
  if (!encoding || has("_FillValue") || has("_Unsigned")) return std::nullopt;
  // Masking would turn plain counts and indices into floats.
  constexpr std::array declarations{"scale_factor", "add_offset", "missing_value",
                                    "valid_range",  "valid_min",  "valid_max"};
  if (H5Tget_class(dataset.type) != H5T_FLOAT && std::ranges::none_of(declarations, has))
    return std::nullopt;
  // Bytes have too few values to spare one, unless the file was really filled with it.
  if (size_of(encoding->dtype) == 1 && !has_own_fill_value(dataset)) return std::nullopt;
  return default_fill_for(encoding->dtype);
}

void set_netcdf_fill(hid_t creation, const Attributes& attributes, DType dtype) {
  const std::vector<long double> declared = attributes.numbers("_FillValue");
  if (declared.size() != 1 && size_of(dtype) == 1) return;
  const auto fill = declared.size() == 1 ? declared[0] : default_fill_for(dtype);
  if (!fill || dtype == DType::boolean) return;
  check(H5Pset_fill_value(creation, type_for(dtype),
                          HostArray(std::vector{*fill}, dtype).bytes().data()),
        "set the fill value");
}

long double fill_of(const Dataset& dataset) {
  const std::optional<Encoding> encoding = encoding_of(dataset.type);
  if (!encoding) return 0;
  const std::vector<long double> declared = Attribute(dataset.handle, "_FillValue").numbers();
  return declared.size() == 1 ? declared[0] : default_fill_for(encoding->dtype).value_or(0);
}

void require_fit_for(DataModel model, const std::string& dataset, DType dtype,
                     const Compression& compression) {
  if (model == DataModel::hdf5) return;
  if (model == DataModel::netcdf_classic && dataset.rfind('/') > 0)
    throw UsageError("the file follows netCDF's classic model, which has no groups");
  if (dtype == DType::float16 || dtype == DType::bfloat16) {
    throw UsageError(
        fmt::format("netCDF has no {}; convert it with --dtype float32, or write to an .h5 file",
                    to_string(dtype)));
  }
  if (is_struct(dtype))
    throw UsageError("netCDF's readers take no table; write to an .h5 or .csv file");
  if (!is_number(dtype))
    throw UsageError(fmt::format("netCDF has no {}; write to an .h5 file", to_string(dtype)));
  using enum Compression::Method;
  if (compression.method == lz4 || compression.method == bitshuffle_lz4)
    throw UsageError("netCDF's readers lack LZ4; use gzip or zstd, or write to an .h5 file");
  for (const std::filesystem::path& name : std::filesystem::path(dataset)) {
    if (name.string().size() > max_netcdf_name)
      throw UsageError(fmt::format("a name in netCDF has at most {} bytes", max_netcdf_name));
  }
}

}  // namespace headrace::hdf5
