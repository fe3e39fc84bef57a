#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "dataset.hpp"
#include "delegation/parcel.hpp"
#include "selection.hpp"

namespace headrace::hdf5 {

/// One way to get a dataset's elements. The dataset outlives it.
class DatasetReader {
 public:
  virtual ~DatasetReader() = default;

  /// Of the whole dataset.
  [[nodiscard]] virtual Layout layout() const = 0;

  /// Writes the region densely to `to`, in the dataset's transfer type.
  virtual void read(const io::Region& region, std::byte* to,
                    std::span<std::byte> scratch) const = 0;

  [[nodiscard]] virtual detail::Delegation delegation() const {
    return detail::Delegation::impossible;
  }

  /// Adds the region's storage chunks to a parcel, or declines it.
  /// @param to is in the device's memory, and its strides are in bytes.
  virtual void delegate(const io::Region& /*region*/, std::byte* /*to*/,
                        const Index& /*to_strides*/, std::span<std::byte> /*scratch*/,
                        io::Parcel& parcel) const {
    parcel.decline();
  }
};

struct Reading {
  std::unique_ptr<DatasetReader> reader;
  Files files;  ///< That hold the values, as far as they are known.
};

/// The fastest reader that is sure to be right.
/// @throws IoError if the dataset is virtual, and one of its sources cannot be read.
Reading reading_of(const Dataset& dataset, const Encoding& encoding);

/// Whether that one reads on any number of threads. It lists no storage chunks to find out.
bool reads_directly(const Dataset& dataset, const Encoding& encoding);

/// Reads anything, through `H5Dread` and so on one thread at a time.
/// @param decoded_bytes of the largest storage chunk that this has to decode.
std::unique_ptr<DatasetReader> library_reader(const Dataset& dataset, const Encoding& encoding,
                                              std::int64_t decoded_bytes);

}  // namespace headrace::hdf5
