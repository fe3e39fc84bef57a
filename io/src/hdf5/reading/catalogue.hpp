#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <headrace/hdf5.hpp>

#include "hdf5/library.hpp"

namespace headrace::hdf5 {

struct DatasetLink {
  std::string name;
  bool soft;
  bool opens = true;
};

/// Lists the datasets in the order of their names. An object that libhdf5 cannot open may be a
/// dataset, and so is among them; a link that dangles is not.
std::vector<DatasetLink> dataset_links(hid_t file);

/// The name of a file's NeXus signal, or else of its one numeric dataset that does not
/// describe another, as a coordinate does.
/// @throws IoError, which lists the candidates, if it has none or several, or if the signal is
/// only a part of the frames.
std::string default_dataset(hid_t file);

/// Returns the datasets in which a detector's master holds its frames, or none for any other file.
/// @throws IoError if a number is missing between them.
std::vector<std::string> frames_of_master(const std::filesystem::path& file);

/// Returns the names of a group's links, or none if there is no such group.
std::vector<std::string> children_of(const std::filesystem::path& file, const std::string& group);

/// These are the public functions of the same names, for a file that is HDF5.
std::vector<DatasetInfo> list_datasets(const std::filesystem::path& file);
DatasetInfo describe_dataset(const std::filesystem::path& file, const std::string& dataset);
std::vector<BrokenLink> list_broken_links(const std::filesystem::path& file);

}  // namespace headrace::hdf5
