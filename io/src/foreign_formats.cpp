#include "foreign_formats.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include <fmt/format.h>

#include <headrace/detail/file/descriptor.hpp>
#include <headrace/toolkit/text.hpp>

namespace headrace::io {
namespace {

using namespace std::string_view_literals;

struct ForeignFormat {
  std::string_view name;
  std::string_view conversion;
};

struct Magic {
  std::size_t offset;
  std::string_view bytes;
  ForeignFormat format;
};

constexpr ForeignFormat netcdf3{"a netCDF-3 file", "convert it with 'nccopy -k nc4 IN OUT.nc'"};
constexpr ForeignFormat mrc{"an MRC file",
                            "convert it in Python with numpy.save(OUT, mrcfile.mmap(IN).data)"};
constexpr ForeignFormat nifti{
    "a NIfTI file", "convert it in Python with numpy.save(OUT, nibabel.load(IN).dataobj)"};
constexpr std::string_view by_imageio =
    "convert it in Python with numpy.save(OUT, imageio.imread(IN))";

constexpr std::array magics{
    Magic{0, "CDF\x01", netcdf3},
    Magic{0, "CDF\x02", netcdf3},
    Magic{0, "CDF\x05", netcdf3},
    Magic{0, "\x0e\x03\x13\x01", {"an HDF4 file", "convert it with 'h4toh5 IN OUT.h5'"}},
    Magic{0, "MATLAB 5.0", {"a MATLAB file older than 7.3", "convert it with MATLAB's save -v7.3"}},
    Magic{0, "\x89PNG", {"a PNG file", by_imageio}},
    Magic{0, "\xff\xd8\xff", {"a JPEG file", by_imageio}},
    Magic{0, "GRIB", {"a GRIB file", "convert it with 'cdo -f nc4 copy IN OUT.nc'"}},
    Magic{
        0,
        "SIMPLE  =",
        {"a FITS file", "convert it in Python with numpy.save(OUT, astropy.io.fits.getdata(IN))"}},
    Magic{0, "PK\x03\x04", {"a zip archive, as .npz files are", "unpack it with 'unzip IN'"}},
    Magic{0, "\x1f\x8b\x08", {"a gzip file", "unpack it with 'gunzip IN'"}},
    Magic{
        0, "version https://git-lfs", {"a Git LFS pointer", "fetch its data with 'git lfs pull'"}},
    Magic{128,
          "DICM",
          {"a DICOM file",
           "convert it in Python with numpy.save(OUT, pydicom.dcmread(IN).pixel_array)"}},
    Magic{208, "MAP", mrc},
    Magic{344, "n+1\0"sv, nifti},
    Magic{4, "n+2\0"sv, nifti}};

constexpr ForeignFormat plain_folder{"a folder",
                                     "name the files in it with a pattern, such as 'IN/*.tif'"};

std::optional<ForeignFormat> format_of_file(const std::filesystem::path& path) {
  const detail::Descriptor file = detail::open_regular_file(path);
  std::string start(std::min<std::size_t>(512, file.status().st_size), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  for (const auto& [offset, bytes, format] : magics) {
    if (offset < start.size() && start.compare(offset, bytes.size(), bytes) == 0) return format;
  }
  // MRC files from before 2000, and those of some microscopes, have no mark.
  const std::string extension = toolkit::lower_case(path.extension().string());
  if (extension == ".mrc" || extension == ".mrcs") return mrc;
  return std::nullopt;
}

}  // namespace

std::optional<std::string> explain_foreign_format(const std::filesystem::path& path) {
  std::error_code unseen;
  const std::optional<ForeignFormat> format =
      std::filesystem::is_directory(path, unseen) ? plain_folder : format_of_file(path);
  if (!format) return std::nullopt;
  return fmt::format("it is {}, but {}; {}", format->name, formats_that_are_read,
                     format->conversion);
}

}  // namespace headrace::io
