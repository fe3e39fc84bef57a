// The framing of storage chunks, as the host decodes it and as it is packed for a device.

#include <algorithm>
#include <array>
#include <list>
#include <utility>

#include "codecs/pipeline.hpp"
#include "device_codecs/decoding/batch_writer.hpp"
#include "target.hpp"

namespace headrace::test {
namespace {

using Data = std::vector<std::byte>;

unsigned take(std::string_view& input) {
  if (input.empty()) return 0;
  return static_cast<unsigned char>(std::exchange(input, input.substr(1)).front());
}

std::vector<codecs::Filter> filters_in(std::string_view& input, unsigned item) {
  using namespace codecs;
  const unsigned block = 8 * take(input);
  const std::array<Filter, 11> known{{{codecs::deflate.id, "", {1}},
                                      {codecs::shuffle.id, "", {item}},
                                      {codecs::shuffle.id, "", {take(input)}},
                                      {fletcher32.id, "", {}},
                                      {lzf.id, "", {}},
                                      {blosc.id, "", {2, 2, item, 0, 5, 1, 1}},
                                      {lz4.id, "", {block}},
                                      {zstd.id, "", {1}},
                                      {bitshuffle.id, "", {0, 4, item, 0, 2}},
                                      {bitshuffle.id, "", {0, 4, item, block, take(input) % 4}},
                                      {bitshuffle.id, "", {0, 4, take(input), take(input), 2}}}};
  std::vector<Filter> filters(1 + take(input) % 3);
  for (Filter& filter : filters) filter = known.at(take(input) % known.size());
  return filters;
}

/// Random bytes would rarely get past a header, so half of the inputs are edits to a sound
/// encoding.
Data stored_for(std::string_view input, const std::vector<codecs::Filter>& filters,
                std::int64_t bytes, codecs::MutableBytes scratch) {
  const auto encodes = [](const auto& filter) {
    return codecs::find_codec(filter.id)->encode != nullptr;
  };
  if (take(input) % 2 == 0 || !std::ranges::all_of(filters, encodes)) {
    const auto raw = std::as_bytes(std::span(input));
    return {raw.begin(), raw.end()};
  }
  Data plain(bytes);
  for (std::size_t i = 0, period = 1 + take(input); i < plain.size(); ++i)
    plain[i] = static_cast<std::byte>(i % period / 3);
  const codecs::Bytes encoded = codecs::Pipeline(filters, bytes).encode(plain, scratch);
  Data stored(encoded.begin(),
              encoded.end() - std::min<std::size_t>(take(input) / 64, encoded.size()));
  while (!input.empty() && !stored.empty()) {
    const unsigned low = take(input);
    const std::size_t place = (low + 256 * take(input)) % stored.size();
    stored[place] = static_cast<std::byte>(take(input));
  }
  return {stored.begin(), stored.end()};
}

/// Each allocation is one of the heap's, so that a sanitizer sees its bounds.
struct HeapUploader final : Uploader {
  std::span<std::byte> next_buffer() override { return staging; }
  std::byte* allocate(std::int64_t bytes) override {
    return bytes < 16 * MiB ? allocations.emplace_back(bytes).data() : nullptr;
  }
  void upload(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
  }

  Data staging = Data(16 * KiB);
  std::list<Data> allocations;
};

/// Nothing, if the work is left to the host.
std::optional<Data> decoded_as_on_a_device(const codecs::Pipeline& pipeline, const Data& stored,
                                           unsigned skipped, int item, std::int64_t bytes) {
  if (!pipeline.device_costs(item)) return std::nullopt;
  Data plain(bytes);
  HeapUploader uploader;
  device_codecs::BatchList batches(item, false);
  device_codecs::BatchWriter batch(batches, uploader);
  batch.place(pipeline.add_tasks(stored, skipped, batch),
              {plain.data(), toolkit::Runs::one(bytes), 0});
  batch.flush();
  const std::uint32_t* corrupt = batches.finish(uploader);
  batches.launch(nullptr);
  return *corrupt != 0 ? std::nullopt : std::optional(plain);
}

}  // namespace

void fuzz(std::string_view input) {
  const int item = 1 << take(input) % 4;
  const std::int64_t low = take(input);
  const std::int64_t bytes = item * (1 + low + 256 * std::int64_t{take(input) % 32});
  const unsigned skipped = take(input) % 16 / 2 & take(input);
  const std::vector<codecs::Filter> filters = filters_in(input, item);
  const codecs::Pipeline pipeline(filters, bytes);
  Data scratch(codecs::Pipeline::scratch_bytes(bytes));
  const Data stored = stored_for(input, filters, bytes, scratch);
  if (std::ssize(stored) > codecs::room_for(bytes)) return;

  std::optional<Data> theirs;
  try {
    theirs = decoded_as_on_a_device(pipeline, stored, skipped, item, bytes);
  } catch (const IoError&) {
    theirs.reset();
  }
  Data plain(bytes);
  try {
    const codecs::Bytes ours = pipeline.decode(stored, skipped, scratch, plain.data());
    require(std::ssize(ours) == bytes && (!theirs || std::ranges::equal(ours, *theirs)));
  } catch (const IoError&) {
    require(!theirs);
  }
}

}  // namespace headrace::test
