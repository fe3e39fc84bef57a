#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <headrace/passes.hpp>

#include "label_tiles.hpp"

namespace headrace::kernels {

/// Joins the components of all tiles across their faces, on the host, and numbers them as SciPy
/// does. Only those that touch a face take memory of their own. Any thread may read it once `join`
/// has returned.
class Numbering {
 public:
  explicit Numbering(LabelTiles tiles) : tiles_(std::move(tiles)) {}

  /// What `join` allocates at most.
  [[nodiscard]] std::int64_t most_bytes() const;

  /// @param list has a row for each slot of each tile that is not 0: its place, and what it holds.
  /// @throws IoError, Cancelled
  void join(const ListRows& list);

  /// Returns the label of each component of a tile, in the order of their numbers there.
  template <class Label>
  [[nodiscard]] std::vector<Label> labels_in(const Box& tile) const;

 private:
  /// The components of all tiles are counted through, tile after tile. These are 64 of them.
  struct Flags {
    std::uint64_t on_face;
    std::uint64_t foreign;
    std::int64_t earlier_nodes;
  };

  struct Segment {
    std::int64_t end;  ///< Its components end here, and begin where those of the one before do.
    std::int64_t first_label;
  };

  template <class T>
  std::span<T> allocate(const ListRows& list, std::int64_t count);

  void read_segments(const ListRows& list);
  void flag_faces(const ListRows& list);
  void unite_faces(const ListRows& list);
  void number(const std::stop_token& stop);
  std::int64_t number_segment(std::int64_t segment, std::int64_t next);

  [[nodiscard]] std::int64_t begin_of(std::int64_t segment) const {
    return segment == 0 ? 0 : segments_[segment - 1].end;
  }
  [[nodiscard]] std::int64_t first_component_of(std::int64_t tile) const {
    return begin_of(tile * tiles_.first_slot_of(0));
  }
  [[nodiscard]] std::int64_t node_of(std::int64_t component) const;
  std::int64_t root_of(std::int64_t node);

  LabelTiles tiles_;
  std::vector<std::shared_ptr<std::byte>> memory_;
  std::span<Segment> segments_;
  std::span<std::int64_t> first_rows_;  ///< Each face of each tile has one.
  std::span<Flags> flags_;
  /// There is one for each component on a face: 0 for a root, one more than its parent, or at last
  /// minus its label.
  std::span<std::int64_t> nodes_;
};

}  // namespace headrace::kernels
