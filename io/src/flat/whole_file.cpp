#include "whole_file.hpp"

#include <unistd.h>

#include <headrace/error.hpp>

namespace headrace::flat {

namespace fs = std::filesystem;

WholeFile::WholeFile(const fs::path& file, const SinkOptions& options) try
    : path_(io::writable_place(file)), force_(options.force), sync_(options.sync) {
  if (options.storage_chunk || options.shards ||
      options.compression.method != Compression::Method::none) {
    throw UsageError(
        "--chunks, --compress and --shards are for HDF5 and Zarr; name the destination .h5 or "
        ".zarr");
  }
  require_free();
} catch (Error& error) {
  error.locate(file);
}

void WholeFile::install(io::AtomicFile& atomic_file, const Delivery& delivery) const {
  const detail::Descriptor turn = io::lock_folder_of(path_, delivery.stop);
  require_free();
  atomic_file.install(io::must_sync(sync_, delivery));
}

void WholeFile::require_free() const {
  if (std::error_code unseen; !fs::exists(path_, unseen)) return;
  if (!fs::is_regular_file(path_)) throw IoError("it is not a regular file");
  if (access(path_.c_str(), W_OK) != 0) detail::throw_system_error("write to the file");
  if (!force_ && !fs::is_empty(path_))
    throw IoError("it exists already; choose another name, or replace it with --force");
}

}  // namespace headrace::flat
