#pragma once

#include <memory>
#include <string>

#include <headrace/source.hpp>

#include "dataset_reader.hpp"
#include "stamp.hpp"

namespace headrace::hdf5 {

class DatasetSource final : public Source, public detail::Delegator {
 public:
  /// The Lock is held.
  DatasetSource(std::string name, Dataset dataset, const Encoding& encoding,
                const io::Selection& selection);

  [[nodiscard]] const Dataset& dataset() const { return dataset_; }
  [[nodiscard]] const io::Selection& selection() const { return selection_; }

  [[nodiscard]] Layout layout() const override { return selection_.layout(reader_->layout()); }
  [[nodiscard]] Packing packing() const override;
  void read(const Block& piece, std::span<std::byte> scratch) const override;
  [[nodiscard]] std::string signature() const override;
  void verify() const override;

  [[nodiscard]] detail::Delegation delegation() const override;
  [[nodiscard]] bool delegate(const Block& buffer, const Box& box, const detail::Uplink& uplink,
                              std::span<std::byte> scratch) const override;

 private:
  Dataset dataset_;  ///< Open for any reader, since that keeps writers out of the file.
  Encoding encoding_;
  io::Selection selection_;
  std::unique_ptr<DatasetReader> reader_;
  std::vector<io::Stamp> stamps_;
};

}  // namespace headrace::hdf5
