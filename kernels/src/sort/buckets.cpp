#include "buckets.hpp"

#include <headrace/rearrangement.hpp>

namespace headrace::kernels {
namespace {

class Buckets final : public Rearrangement {
 public:
  Buckets(const std::shared_ptr<const Source>& runs, const Merge& merge, CutAfter cut_after)
      : Rearrangement("buckets of " + runs->name(), runs),
        merge_(merge),
        cut_after_(std::move(cut_after)) {}

  /// However it is stored, it is read in long runs.
  [[nodiscard]] Layout layout() const override {
    return {.storage_chunk = {merge_.bucket_length}, .in_memory = true};
  }

  [[nodiscard]] std::vector<Stretch> stretches_of(const Box& box,
                                                  std::span<std::byte> scratch) const override {
    std::vector<Stretch> stretches;
    const std::int64_t length = merge_.bucket_length;
    for (std::int64_t bucket = box.origin[0] / length; bucket * length < box.end(0); ++bucket) {
      const bool opens_group = bucket * length == merge_.group_of(bucket).origin[0];
      const Cut from = opens_group ? merge_.starts_of(bucket) : cut_after_(bucket - 1, scratch);
      const Cut to = cut_after_(bucket, scratch);
      Box part{{bucket * length}, {0}};
      for (std::size_t run = 0; run < from.size(); ++run) {
        part = {{part.end(0)}, {to[run] - from[run]}};
        const Box wanted = intersection(part, box);
        if (!wanted.empty())
          stretches.push_back({from[run] + wanted.origin[0] - part.origin[0], wanted});
      }
    }
    return stretches;
  }

 private:
  Merge merge_;
  CutAfter cut_after_;
};

}  // namespace

AnyArray in_buckets(const std::shared_ptr<const Source>& runs, const Merge& merge,
                    CutAfter cut_after) {
  return AnyArray(std::make_shared<Buckets>(runs, merge, std::move(cut_after)));
}

}  // namespace headrace::kernels
