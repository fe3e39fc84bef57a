#pragma once

// Small results for people and their spreadsheets.

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include <headrace/metadata.hpp>
#include <headrace/sink.hpp>
#include <headrace/sink_options.hpp>

namespace headrace {

/// Writes a table, or an array of up to two axes, as CSV, with a header row and its coordinates.
/// The array is held in memory until it is complete. Text that a spreadsheet would take for a
/// formula gets a leading apostrophe.
/// @throws IoError at once if it cannot be written or is taken, UsageError for options of HDF5.
std::shared_ptr<Sink> csv_sink(const std::filesystem::path& file, const SinkOptions& options = {});

using TakeResult = std::function<void(const HostArray& values, const Metadata& metadata)>;

/// Gathers an array in memory, and hands it to `take` when the job commits. In a cluster every rank
/// gets all of it.
std::shared_ptr<Sink> collecting_sink(std::string name, TakeResult take);

/// Returns one column of a table's rows.
HostArray values_in(const HostArray& table, const Column& column);

/// Lays an array out in columns with its coordinates, one table for each plane of its last two
/// axes.
std::string to_text(const HostArray& values, const Metadata& metadata);

}  // namespace headrace
