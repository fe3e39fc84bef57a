#include "source.hpp"

#include <headrace/error.hpp>
#include <headrace/flat_files.hpp>
#include <headrace/signature.hpp>

#include "readers.hpp"

namespace headrace {
namespace tiff {
namespace {

io::StoredArray open_array(const std::filesystem::path& file, DatasetInfo& info) try {
  using enum io::StoredArray::Kind;
  Series series = first_series(file);
  io::StoredArray array{.name = file, .dtype = {}, .metadata = series.metadata};
  std::string files;
  for (const io::InputFile& each : series.files) {
    array.stamps.push_back(each.stamp());
    files += each.stamp().signature();
  }
  array.signature = [files](const std::string& selection) {
    return signature_of(files, selection);
  };
  const int page_rank = series.pages[0].format.samples > 1 ? 3 : 2;
  if (series.pages.size() == 1 && array.metadata.rank() == page_rank) array.kind = single_image;
  if (series.files.size() > 1) array.kind = whole_set;
  add_reader(array, info, std::move(series));
  return array;
} catch (const UsageError& limit) {
  throw IoError(file.string() + ": " + limit.what());
} catch (Error& error) {
  error.locate(file);
  throw;
}

}  // namespace

bool is_tiff(std::string_view start) {
  using namespace std::string_view_literals;
  const std::string_view mark = start.substr(0, 4);
  return mark == "II*\0"sv || mark == "MM\0*"sv || mark == "II+\0"sv || mark == "MM\0+"sv;
}

io::StoredSourcePtr open_tiff(const std::filesystem::path& file, std::string_view slices) {
  DatasetInfo unwanted;
  io::StoredArray array = open_array(file, unwanted);
  try {
    return std::make_shared<io::StoredSource>(std::move(array), slices);
  } catch (Error& error) {
    error.locate(file);
    throw;
  }
}

DatasetInfo describe_tiff(const std::filesystem::path& file) {
  DatasetInfo info;
  const io::StoredArray array = open_array(file, info);
  const Shape shape = array.metadata.shape();
  info.name = file.filename();
  info.shape.assign(shape.begin(), shape.end());
  info.type = to_string(array.dtype);
  info.metadata = array.metadata;
  return info;
}

}  // namespace tiff

std::shared_ptr<Source> tiff_source(const std::filesystem::path& file, std::string_view slices) {
  return tiff::open_tiff(file, slices);
}

}  // namespace headrace
