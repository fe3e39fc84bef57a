#include <headrace/map_chunks.hpp>
#include <headrace/units.hpp>

#include "planning/pass_plan.hpp"
#include "planning/schedule/pieces.hpp"
#include "storage/staging.hpp"
#include "support/dense.hpp"
#include "support/each_device.hpp"

namespace headrace::test {
namespace {

/// Has a shape and a layout, and no values: planning must not ask for any.
class Outline final : public Source {
 public:
  Outline(const Shape& shape, const Layout& layout)
      : Source("outline", shape, DType::float32), layout_(layout) {}
  [[nodiscard]] Layout layout() const override { return layout_; }
  void read(const Block& /*piece*/, std::span<std::byte> /*scratch*/) const override { FAIL(); }

 private:
  Layout layout_;
};

AnyArray outline(const Shape& shape, const Layout& layout = {}) {
  return AnyArray(std::make_shared<Outline>(shape, layout));
}

AnyArray step(const std::vector<AnyArray>& inputs, const ChunkOptions& options = {}) {
  return map_blocks(inputs, DType::float32, options, {});
}

/// With the halos of a Gaussian of sigma 2.
AnyArray blurred(const AnyArray& array, Boundary boundary = {}) {
  AnyArray result = array;
  for (const Halo& halo : {Halo{8, 0, 0}, Halo{0, 8, 0}, Halo{0, 0, 8}}) {
    result = step({result}, {.halo = halo, .boundary = boundary});
  }
  return result;
}

Plan::Pass plan_of(const AnyArray& array, std::int64_t budget,
                   const std::optional<Shape>& chunk = {}, int devices = 1) {
  Job job;
  job.write(array, std::make_shared<DenseSink<float>>());
  return detail::plan_pass(detail::graphs_of(job.targets())[0], {budget, devices, 3, true}, chunk)
      .summary({1, 4 * MiB, true, 1});
}

TEST(Planner, TilesLargePlanesRatherThanRereadingSlabs) {
  for (const Boundary boundary : {Boundary::reflect, Boundary::wrap}) {
    const Plan::Pass plan = plan_of(blurred(outline({512, 2048, 2048}), boundary), GiB);
    EXPECT_LE(plan.device_bytes, GiB);
    EXPECT_LT(plan.amplification, 1.1);
    EXPECT_EQ(plan.chunk_shape[2], 2048);
  }
}

TEST(Planner, KeepsTheHaloOfThePreviousChunk) {
  EXPECT_EQ(plan_of(blurred(outline({64, 32, 32})), GiB, Shape{2, 32, 32}).amplification, 1);
}

TEST(Planner, ReadsABroadcastInputOnce) {
  const Plan::Pass plan =
      plan_of(step({outline({64, 32, 32}), outline({32, 32})}), GiB, Shape{4, 8, 32});
  EXPECT_EQ(plan.amplification, 1);
}

TEST(Planner, NeedsTheSameMemoryForTenTimesTheData) {
  for (const std::int64_t budget : {256 * MiB, GiB, 64 * GiB}) {
    const Plan::Pass small = plan_of(blurred(outline({1024, 2048, 2048})), budget);
    const Plan::Pass large = plan_of(blurred(outline({10240, 2048, 2048})), budget);
    EXPECT_EQ(large.device_bytes, small.device_bytes) << budget;
    EXPECT_LE(large.device_bytes, budget);
  }
}

TEST(Planner, ALongChainNeedsNoMoreMemoryThanAShortOne) {
  AnyArray chain = step({step({step({outline({4096})})})});
  const std::int64_t short_bytes = plan_of(chain, GiB, Shape{1024}).device_bytes;
  for (int i = 0; i < 20; ++i) chain = step({chain});
  EXPECT_EQ(plan_of(chain, GiB, Shape{1024}).device_bytes, short_bytes);
}

TEST(Planner, DecodesEachStorageChunkOnceEvenInASlice) {
  const Layout layout{.storage_chunk = {10, 100, 100}, .offset = {7, 30, 0}, .decoded_whole = true};
  const Plan::Pass plan = plan_of(outline({993, 970, 1000}, layout), 256 * MiB);
  EXPECT_GT(plan.chunks, 50);
  EXPECT_LT(plan.amplification, 1.05);
}

TEST(Planner, MakesEnoughChunksToOverlapOnEveryDevice) {
  EXPECT_GE(plan_of(outline({256, 1024, 1024}), 64 * GiB, {}, 4).chunks, 4 * 8);
}

TEST(Planner, RefusesWithTheSmallestBudgetThatWouldDo) {
  const AnyArray array = step({outline({50, 100'000})}, {.whole_axes = {1}});
  try {
    plan_of(array, 100 * KiB);
    FAIL();
  } catch (const BudgetError& error) {
    const std::string message = error.what();
    const std::int64_t quoted = parse_bytes(message.substr(message.rfind(" is ") + 4));
    EXPECT_LE(plan_of(array, quoted).device_bytes, quoted);
    EXPECT_THROW(plan_of(array, quoted * 9 / 10), BudgetError);
  }
}

TEST(Planner, HoldsTheBudgetWhenOnlyAnOddChunkIsCostly) {
  const auto scratch = [](const Shape& chunk) { return chunk[0] == 3 ? MiB : 0; };
  EXPECT_THROW(plan_of(step({outline({103})}, {.scratch = scratch}), 100 * KiB, Shape{10}),
               BudgetError);
}

TEST(Planner, RefusesChunkShapesThatDoNotSuit) {
  const AnyArray array = outline({4096, 4096});
  EXPECT_THAT([&] { plan_of(array, GiB, Shape{4}); }, Throws<UsageError>("each axis"));
  EXPECT_THAT([&] { plan_of(array, GiB, Shape{4, 0}); }, Throws<UsageError>("positive"));
  EXPECT_THAT([&] { plan_of(array, GiB, Shape{1, 1}); }, Throws<UsageError>("at most"));
}

TEST(Pieces, TileTheBoxAndShareNoStorageChunkThatFitsASlot) {
  const Box box{{3, 5}, {40, 50}};
  const Layout layout{.storage_chunk = {4, 8}, .offset = {2, 1}};
  for (const std::int64_t limit : {1, 7, 32, 100, 450, 5000}) {
    const toolkit::Grid storage(box, layout.storage_chunk, layout.offset);
    std::int64_t covered = 0;
    std::int64_t touches = 0;
    for (const Box& piece : detail::cut_into_pieces(box, layout, limit)) {
      EXPECT_TRUE(box.contains(piece));
      EXPECT_LE(piece.size(), limit);
      covered += piece.size();
      touches += toolkit::Grid(piece, layout.storage_chunk, layout.offset).size();
    }
    EXPECT_EQ(covered, box.size());
    EXPECT_EQ(touches == storage.size(), limit >= 32) << limit;
  }
}

TEST(Staging, ShrinksToItsBudgets) {
  const detail::Staging roomy = detail::plan_staging({}, 64 * GiB, 16, true);
  EXPECT_EQ(roomy.buffer_bytes, 4 * MiB);
  EXPECT_EQ(roomy.threads, 16);
  EXPECT_LE(detail::plan_staging({.pinned_memory = 10 * MiB}, 64 * GiB, 16, true).buffers_bytes(),
            10 * MiB);
  EXPECT_FALSE(detail::plan_staging({.pinned_memory = 0}, 64 * GiB, 16, true).pinned);
  EXPECT_LE(detail::plan_staging({}, MiB, 16, true).bytes(), MiB / 2);
  EXPECT_THAT([] { detail::plan_staging({}, KiB, 16, true); },
              Throws<BudgetError>("needs 40.0 KiB"));
}

}  // namespace
}  // namespace headrace::test
