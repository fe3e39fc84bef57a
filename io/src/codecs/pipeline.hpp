#pragma once

#include <string>
#include <vector>

#include <headrace/device_codec.hpp>

#include "codec.hpp"

namespace headrace::codecs {

struct Filter {
  int id;
  std::string name;
  std::vector<unsigned> parameters;
};

/// The filters that a dataset's storage chunks pass through. Any number of threads may use it, each
/// with scratch of its own, between whose halves the data goes back and forth.
class Pipeline {
 public:
  static bool knows(const std::vector<Filter>& filters);
  static std::int64_t scratch_bytes(std::int64_t plain_bytes);

  /// @param filters in the order of encoding. It must know them.
  Pipeline(std::vector<Filter> filters, std::int64_t plain_bytes);

  /// Where data may be put before it is decoded or encoded. It has two pages to spare.
  [[nodiscard]] MutableBytes entrance(MutableBytes scratch) const;

  /// @param skipped has bit i set if filter i was not applied.
  /// @param wanted if it is not null, is where the result would best be. It may be elsewhere.
  /// @param least_bytes is given for a storage chunk that may be shorter than the others.
  /// @throws IoError that names the filter.
  [[nodiscard]] Bytes decode(Bytes stored, unsigned skipped, MutableBytes scratch,
                             std::byte* wanted, std::optional<std::int64_t> least_bytes = {}) const;

  /// Returns nothing unless a device can undo all of the filters. With none, it only puts the
  /// elements in their places.
  /// @param encoded_bytes is the length of the longest storage chunk, if that is known.
  [[nodiscard]] std::optional<DeviceCosts> device_costs(
      std::size_t element_bytes, std::optional<std::int64_t> encoded_bytes = {}) const;

  /// Begins a storage chunk in the batch, and adds the tasks that decode it.
  /// @param bytes is given for one that is shorter than the others.
  /// @return what `BatchWriter::place` is to be given.
  /// @throws IoError
  [[nodiscard]] Bytes add_tasks(Bytes stored, unsigned skipped, device_codecs::BatchWriter& batch,
                                std::optional<std::int64_t> bytes = {}) const;

  [[nodiscard]] Bytes encode(Bytes plain, MutableBytes scratch) const;

 private:
  /// The half of the scratch that does not hold the data.
  [[nodiscard]] MutableBytes beside(Bytes data, MutableBytes scratch) const;

  std::vector<Filter> filters_;
  std::int64_t plain_bytes_;
};

}  // namespace headrace::codecs
