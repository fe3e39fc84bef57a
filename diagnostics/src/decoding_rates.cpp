#include "decoding_rates.hpp"

#include <random>

#include <headrace/reduction.hpp>
#include <headrace/units.hpp>

#include "chunked/chunked_reader.hpp"
#include "chunked/stored_source.hpp"
#include "runtime_factory.hpp"

namespace headrace::detail {
namespace {

constexpr std::int64_t tile_elements = 128 * KiB;
constexpr std::int64_t tile_bytes = tile_elements * sizeof(std::uint16_t);

/// All of its storage chunks are the same tile of a camera's shot noise.
class TileReader final : public io::ChunkedReader {
 public:
  TileReader()
      : ChunkedReader({{1, tile_elements},
                       sizeof(std::uint16_t),
                       {{codecs::shuffle.id, "", {2}}, {codecs::deflate.id, "", {4}}}}),
        scratch_(codecs::Pipeline::scratch_bytes(tile_bytes)) {
    std::minstd_rand random(1);
    std::normal_distribution<double> counts(1000, 30);
    std::vector<std::uint16_t> tile(tile_elements);
    std::ranges::generate(tile, [&] { return static_cast<std::uint16_t>(counts(random)); });
    stored_ = codecs::Pipeline(format().filters, tile_bytes)
                  .encode(std::as_bytes(std::span(tile)), scratch_);
  }

 protected:
  [[nodiscard]] std::optional<Encoded> get(const Index& /*position*/,
                                           codecs::MutableBytes /*room*/) const override {
    return Encoded{stored_};
  }

 private:
  std::vector<std::byte> scratch_;
  codecs::Bytes stored_;
};

std::shared_ptr<const Source> test_pattern(std::int64_t tiles) {
  return std::make_shared<io::StoredSource>(
      io::StoredArray{.name = "the test pattern",
                      .dtype = DType::uint16,
                      .metadata = Metadata({tiles, tile_elements}),
                      .reader = std::make_unique<TileReader>(),
                      .signature = std::identity{}},
      "");
}

}  // namespace

DecodingRates measure_decoding(const std::shared_ptr<Device>& card, const CheckupOptions& options) {
  const std::int64_t tiles = std::max<std::int64_t>(
      std::min(options.file_bytes, card->available_memory() / 64) / tile_bytes, 1);
  const AnyArray array(test_pattern(tiles));
  const auto nothing = [](Chunk& /*chunk*/, std::span<const ConstBlock> /*in*/, int* /*result*/) {};
  const auto rate_with = [&](Decode decode) {
    Runtime runtime = RuntimeFactory::on({card}, {.decode = decode});
    const auto run = [&] {
      Job job;
      job.compute(reduce_blocks({array}, 1, 0, {.runs_on = RunsOn::any}, nothing, std::plus{}));
      return runtime.run(job, {.stop = options.stop}).seconds;
    };
    // The first run loads the kernels.
    run();
    return static_cast<double>(tiles * tile_bytes) / run();
  };
  return {rate_with(Decode::gpu), rate_with(Decode::cpu)};
}

}  // namespace headrace::detail
