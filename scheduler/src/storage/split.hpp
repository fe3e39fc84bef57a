#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <headrace/boundary.hpp>
#include <headrace/box.hpp>

namespace headrace::detail {

/// An array cut across one axis into slabs, each on a device of its own and with a halo around it.
struct Split {
  struct Slab {
    int device;
    Box box;

    friend bool operator==(const Slab&, const Slab&) = default;
  };

  /// A device that could take a slab.
  struct Candidate {
    int device;
    std::int64_t capacity;  ///< How many planes it can hold.
    double speed = 1;
  };

  /// Planes that one slab holds and that lie in another's halo, or under `wrap` in its own.
  struct HaloCopy {
    int to;    ///< The slab's number.
    Box part;  ///< As the receiver sees it, with the halo of the other axes.
    /// What the receiver adds to the sender's coordinate, a multiple of the extent.
    std::int64_t shift;
  };

  /// A slab of any rank's.
  struct RankSlab {
    int rank;
    Box box;
  };

  /// A HaloCopy between one of this rank's slabs and another rank.
  struct Message {
    int rank;  ///< The other one.
    int slab;
    Box part;
    std::int64_t shift;
  };

  /// How one step covers a slab.
  struct Regions {
    Box valid;   ///< What is there once halos are delivered. The boundary gives the rest.
    Box needed;  ///< The slab with its halo.
    std::vector<Box> borders;  ///< All that is sent, and all that needs what was received.
    Box interior;              ///< It may be empty.
  };

  /// The first axis that has a few planes for each device, since its slabs are the most compact.
  static int axis_for(const Shape& shape, int devices);

  /// Gives the candidates planes in proportion to their speeds, as far as they hold them.
  /// @param held is all of the array, or this rank's slab of it. It must not be empty.
  /// @return nothing if they do not hold all.
  static std::optional<Split> among(const Shape& shape, const Box& held, int axis,
                                    const Index& halo, const std::vector<Candidate>& candidates);

  /// The same with slabs of one size but for the last, so that chunks of one shape can tile each.
  static std::optional<Split> evenly_among(const Shape& shape, int axis,
                                           const std::vector<Candidate>& candidates);

  /// What is stored for a box of the array: that, its halo and any unused ends of rows.
  static Box padded(const Box& box, int axis, const Index& halo);
  [[nodiscard]] Box padded(int slab) const { return padded(slabs[slab].box, axis, halo); }

  /// Counts the planes of a slab. A scalar is one plane.
  [[nodiscard]] std::int64_t planes(int slab) const;

  [[nodiscard]] std::vector<HaloCopy> halo_copies_from(int slab, const Boundary& boundary) const;
  /// Lists what this rank sends to the others, or what it receives. The messages between two ranks
  /// are neighbours, and have the same order on both.
  [[nodiscard]] std::vector<Message> messages(const Boundary& boundary, bool outgoing) const;

  [[nodiscard]] Regions regions_of(int slab, const Boundary& boundary) const;

  Shape shape;
  int axis = 0;
  Index halo;
  std::vector<Slab> slabs;  ///< They are in the order of the axis, and none is empty.
  /// In a cluster these are the slabs of all ranks, in that order. Those of `rank` are `slabs`.
  std::vector<RankSlab> everywhere{};
  int rank = 0;
};

}  // namespace headrace::detail
