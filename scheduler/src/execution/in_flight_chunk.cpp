#include "in_flight_chunk.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/detail/profiler_range.hpp>

#include "storage/store.hpp"

namespace headrace::detail {
namespace {

/// A resident pass has only reductions to download, and the worker merges any up to this size
/// itself.
constexpr std::int64_t small_result_bytes = 64 * KiB;

}  // namespace

InFlightChunk::InFlightChunk(const PassPlan& plan, PassBuffers& pass_buffers,
                             const WorkerContext& context, std::int64_t chunk,
                             const PipelineSlot& slot)
    : graph_(plan.graph),
      pass_buffers_(pass_buffers),
      context_(context),
      chunk_(chunk),
      begins_run_(plan.begins_run(chunk)),
      ends_run_(plan.ends_run(chunk)),
      slot_(slot),
      schedule_(schedule_chunk(plan.graph, plan.grid[chunk], chunk)),
      in_stores_(schedule_.buffers.size()),
      encoded_(graph_.outputs.size()) {
  Footprint needed = plan.footprint;
  needed.include(schedule_.footprint);
  if (needed.total(1) > plan.footprint.total(1)) {
    throw KernelError("a step's scratch or input_box gave another answer than during planning");
  }
  for (std::size_t i = 0; i < schedule_.buffers.size(); ++i) {
    if (const Store* store = schedule_.buffers[i].store) use_in_place(*store, static_cast<int>(i));
  }
  // Among several devices another may take the chunk over, and then both would write there.
  for (std::size_t i = 0; i < graph_.outputs.size() && context.sharers == 1 && !graph_.homes; ++i) {
    if (const Store* store = graph_.outputs[i].held) use_in_place(*store, schedule_.writes[i]);
  }
  for (const auto& operation : schedule_.operations) {
    const auto* encode = std::get_if<Schedule::Encode>(&operation);
    if (!encode) continue;
    Sink& sink = *graph_.outputs[encode->output].target.sink;
    encoded_[encode->output] = {sink.device_encoder(schedule_.buffers[encode->from].box),
                                encode->to};
  }
}

void InFlightChunk::start_loads(InFlightChunk* previous) {
  for (const Schedule::Load& load : schedule_.loads) {
    const PassGraph::Vertex& vertex = graph_.vertices[load.vertex];
    const bool resident =
        vertex.held != nullptr &&
        (vertex.shared == nullptr || vertex.held->holds(schedule_.buffers[load.buffer].box));
    if (resident && !vertex.rearranged && use_in_place(*vertex.held, load.buffer)) continue;
    const Block buffer = block(load.buffer);
    const auto [fresh, kept, from] =
        reuse(schedule_, load, previous ? &previous->schedule_ : nullptr);
    if (previous && from != Schedule::none) {
      previous->reused_halos_.push_back(
          {buffer, kept, previous->block(from), vertex.node->shape, {}});
    }
    if (fresh.empty()) continue;
    resident ? fetch(vertex, buffer, fresh) : read(load, fresh);
  }
  context_.run.recorder.add_bytes(bytes_read_, 0);
}

void InFlightChunk::read(const Schedule::Load& load, const Box& box) {
  const Source& source = *graph_.vertices[load.vertex].node->source();
  EndpointBuffers& endpoint_buffers = pass_buffers_.sources[load.vertex];
  const Block buffer = block(load.buffer);
  bytes_read_ += size_of(box.shape, buffer.dtype);
  const bool decodes =
      load.decoding != Schedule::none && context_.device_context.info().multiprocessors > 0;
  if (auto decoder = decodes ? source.device_decoder(buffer) : nullptr) {
    const Block area = block(load.decoding);
    encoded_loads_.emplace_back(context_, chunk_, source, endpoint_buffers, std::move(decoder),
                                buffer, box, std::span(area.data, area.bytes()));
  } else {
    transfers_.emplace_back(context_, chunk_, source, endpoint_buffers, buffer, box);
  }
}

void InFlightChunk::finish_transfers() {
  finish_all(transfers_);
  finish_all(encoded_loads_);
  finish_all(encoded_writes_);
}

void InFlightChunk::compute(const Executor& executor, std::span<StepState> states) const {
  const ProfilerRange range("compute");
  for (const auto& operation : schedule_.operations) {
    if (const auto* step = std::get_if<Schedule::Call>(&operation)) {
      call(executor, *step, states[step->vertex]);
    } else if (const auto* output = std::get_if<Schedule::Encode>(&operation)) {
      encode(executor, *output);
    } else {
      gather(executor, std::get<Schedule::Gather>(operation));
    }
  }
  for (const Assembly& halo : reused_halos_) assemble(executor, halo);
}

void InFlightChunk::start_writes() {
  for (std::size_t i = 0; i < graph_.outputs.size() && schedule_.has_results; ++i) {
    const PassGraph::Output& output = graph_.outputs[i];
    const Block buffer = block(schedule_.writes[i]);
    if (output.held) {
      if (buffer.data != output.held->in_place(context_.device_context.number, buffer.box))
        exchange(Stage::write, *output.held, buffer, buffer.box);
      continue;
    }
    Sink& sink = *output.target.sink;
    if (output.target.list) {
      write_rows(i, buffer);
    } else if (graph_.homes && buffer.bytes() <= small_result_bytes) {
      std::vector<std::byte> bytes(buffer.bytes());
      download_now({bytes.data(), buffer.dtype, buffer.box}, buffer);
      sink.write({bytes.data(), buffer.dtype, buffer.box}, {});
    } else if (const auto& [encoder, encoded] = encoded_[i]; encoder) {
      encoded_writes_.emplace_back(context_, chunk_, sink, *encoder, pass_buffers_.sinks[i],
                                   buffer.box, block(encoded).data);
    } else {
      transfers_.emplace_back(context_, chunk_, sink, pass_buffers_.sinks[i], buffer);
    }
    const bool partial = graph_.vertices[output.vertex].node->partial_bytes() > 0;
    if (!partial) context_.run.recorder.add_bytes(0, buffer.bytes());
  }
}

void InFlightChunk::download_now(const Block& to, const ConstBlock& from) const {
  // The download stream may have long copies of other chunks, but the compute stream is idle.
  context_.finish(Stage::download, chunk_,
                  *context_.device_context.compute->copy(to, from, to.box));
}

void InFlightChunk::write_rows(std::size_t output, Block buffer) {
  std::int64_t count = 0;
  download_now({reinterpret_cast<std::byte*>(&count), buffer.dtype, {buffer.box.origin, {1, 1}}},
               buffer);
  const Target& target = graph_.outputs[output].target;
  if (count < 0 || count > buffer.box.end(0)) {
    throw KernelError(fmt::format("{}: it gave {} rows for a chunk of {} elements",
                                  target.node->name, count, buffer.box.end(0)));
  }
  buffer.data = buffer.address_of({0, 0});
  buffer.box.set(0, 0, count);
  if (count > 0)
    transfers_.emplace_back(context_, chunk_, *target.sink, pass_buffers_.sinks[output], buffer);
}

void InFlightChunk::fetch(const PassGraph::Vertex& vertex, const Block& buffer, const Box& box) {
  if (!vertex.rearranged) return exchange(Stage::read, *vertex.held, buffer, box);
  for (const auto& [from, to] : vertex.rearranged->stretches_of(box, {})) {
    Block shifted = buffer;
    shifted.box.origin[0] += from - to.origin[0];
    exchange(Stage::read, *vertex.held, shifted, {{from}, to.shape});
  }
}

void InFlightChunk::exchange(Stage direction, const Store& store, const Block& buffer,
                             const Box& box) {
  const Placed here{context_.device_context.number, buffer};
  for (const Store::Part& part : store.parts()) {
    const Box shared = intersection(box, part.box);
    if (shared.empty()) continue;
    const Placed there{part.number, part.block};
    const bool loads = direction == Stage::read;
    transfers_.emplace_back(context_, chunk_, loads ? here : there, loads ? there : here, shared);
  }
}

bool InFlightChunk::use_in_place(const Store& store, int buffer) {
  in_stores_[buffer] =
      store.in_place(context_.device_context.number, schedule_.buffers[buffer].box);
  return in_stores_[buffer] != nullptr;
}

Block InFlightChunk::block(int buffer) const {
  const auto& [area, dtype, box, offset, store] = schedule_.buffers[buffer];
  if (in_stores_[buffer]) return {in_stores_[buffer], dtype, box};
  if (area == Area::work) return {slot_.work + offset, dtype, box};
  if (area == Area::carried) return {slot_.carried + offset, dtype, box};
  return {(area == Area::input ? slot_.input : slot_.output) + offset, dtype, box};
}

void InFlightChunk::gather(const Executor& executor, const Schedule::Gather& gather) const {
  const ConstBlock from = gather.from == Schedule::none ? Block{} : block(gather.from);
  const Shape& shape = graph_.vertices[gather.vertex].node->shape;
  assemble(executor, {block(gather.to), gather.part, from, shape, gather.boundary});
}

void InFlightChunk::encode(const Executor& executor, const Schedule::Encode& encode) const {
  const DeviceEncoder* encoder = encoded_[encode.output].encoder;
  const ProfilerRange range("encode");
  if (encoder)
    encoder->encode(executor.stream, block(encode.from), block(encode.work).data,
                    block(encode.to).data);
}

void InFlightChunk::call(const Executor& executor, const Schedule::Call& call,
                         StepState& state) const {
  const Node& node = *graph_.vertices[call.vertex].node;
  std::vector<ConstBlock> inputs(call.inputs.size());
  std::ranges::transform(call.inputs, inputs.begin(), [&](int buffer) { return block(buffer); });
  std::vector<Block> outputs(call.outputs);
  for (int i = 0; i < call.outputs; ++i) outputs[i] = block(call.output + i);
  const Block scratch = block(call.scratch);
  const bool carries = node.kernel()->carry.has_value();
  context_.call(
      node,
      {.executor = executor,
       .device = context_.device_context.number,
       .box = call.box,
       .scratch = {scratch.data, scratch.data + round_up(scratch.bytes(), chunk_alignment)},
       .begins_run = begins_run_ || !carries,
       .ends_run = ends_run_ || !carries},
      state, [&](Chunk& chunk) { node.kernel()->launch(chunk, inputs, outputs); });
}

}  // namespace headrace::detail
