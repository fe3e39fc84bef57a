#include "live_plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <headrace/units.hpp>

#include "execution/open_sinks.hpp"
#include "graph/merge_tree.hpp"
#include "planning/frame_needs.hpp"

namespace headrace::detail {
namespace {

/// Passes over half of this keep a link busy for longer than they take to begin and end.
constexpr std::int64_t ample_ring_bytes = 256 * MiB;

/// A reduction across frames has totals as large as a frame. So many of them are on the host at
/// once: the identity and the total of each build, those that arrive, and those that wait to be
/// merged.
constexpr std::int64_t totals_held = 14;

struct Nowhere final : Sink {
  Nowhere() : Sink("nowhere") {}
  void write(const ConstBlock& /*piece*/, std::span<std::byte> /*scratch*/) override {}
};

bool gives_array(const Target& target) { return target.sink && target.node->partial_bytes() == 0; }

const PassPlan* live_pass_in(const JobPlan& plan) {
  const PassPlan* live = nullptr;
  const auto consider = [&](const PassPlan& pass, const Repetition& /*repetition*/) {
    if (pass.graph.feed) live = &pass;
  };
  plan.for_each_preparing_pass(consider);
  for (const PassPlan& pass : plan.results) consider(pass, {});
  return live;
}

std::vector<MergeTree*> reductions_of(const PassPlan& pass) {
  std::vector<MergeTree*> trees;
  for (const PassGraph::Output& output : pass.graph.outputs) {
    if (output.target.merge_tree) trees.push_back(output.target.merge_tree);
  }
  return trees;
}

/// Steps know only the length that stands for no end, which would puzzle whoever reads their error.
void reword_for_stream(const UsageError& error, const FrameRing& ring) {
  std::string message = error.what();
  const std::string length = std::to_string(ring.most_frames());
  const std::size_t place = message.find(length);
  if (!ring.is_counted() && place != std::string::npos)
    throw UsageError(message.replace(place, length.size(), "?"));
}

}  // namespace

LivePlan::LivePlan(const Feed& feed, const LiveJob& build, const Resources& resources,
                   const RunOptions& options)
    : ring_(feed.ring()),
      build_(build),
      resources_(resources),
      options_(options),
      capacity_(ring_->capacity()) {
  if (resources.cluster.size() > 1) throw UsageError("a stream cannot be shared among ranks");
  if (options.resume) throw UsageError("a stream goes by only once, so its job cannot be resumed");
  source_ = std::make_shared<FeedSource>(ring_);
  try {
    targets_ = targets_on(source_);
    survey();
  } catch (const UsageError& error) {
    reword_for_stream(error, *ring_);
    throw;
  }
  source_->set_ring(std::min(capacity_, most_reach_), ring_bytes_ + totals_bytes_);
  plan_ = plan_job(targets_, resources, options);
}

void LivePlan::survey() {
  for (const Node* node : nodes_of(targets_)) {
    if (node->iteration() != nullptr && !node->iteration()->observers.empty())
      throw UsageError(node->name + ": a stream's job is built twice, so it can have no observers");
  }
  std::vector<Target> blind = targets_;
  for (Target& target : blind) {
    if (gives_array(target)) target.sink = std::make_shared<Nowhere>();
  }
  const JobPlan plan = plan_job(blind, resources_, options_);
  const PassPlan* pass = live_pass_in(plan);
  if (!pass) throw UsageError("this job makes no use of " + ring_->name());
  for (std::size_t i = 0; i < blind.size(); ++i) {
    const auto is_it = [&](const PassGraph::Output& output) {
      return output.target.sink == blind[i].sink;
    };
    if (gives_array(blind[i]) && std::ranges::any_of(pass->graph.outputs, is_it))
      targets_[i].sink = growing_.emplace_back(std::make_shared<GrowingSink>(targets_[i].sink));
  }

  const std::int64_t least = FrameNeeds(pass->graph).least_capacity();
  // A pass has only so many chunks, however small the caller makes them.
  if (const auto& asked = options_.chunk_shape; asked && asked->rank() > 0)
    most_reach_ = least + 16 * std::min((*asked)[0], ring_->most_frames());
  const std::int64_t frame_bytes = ring_->frame_bytes();
  if (capacity_ > 0 && capacity_ < least) {
    throw BudgetError(fmt::format("the buffers of {} hold {} frames, and this job needs {} at once",
                                  ring_->name(), capacity_, least));
  }
  for (const PassGraph::Output& output : pass->graph.outputs)
    totals_bytes_ += totals_held * output.target.node->partial_bytes();
  const std::int64_t room = resources_.host_budget - plan.peak.host - totals_bytes_;
  const std::int64_t least_bytes = capacity_ > 0 ? 0 : least * frame_bytes;
  if (least_bytes > room) {
    throw BudgetError(
        fmt::format("{} of host memory is too little for the frames and totals that this job "
                    "holds; {} would do",
                    format_bytes(resources_.host_budget),
                    format_bytes(2 * (least_bytes + totals_bytes_ + plan.peak.host))));
  }
  if (capacity_ > 0) return;
  const std::int64_t ample = std::max(ample_ring_bytes / frame_bytes, 4 * least);
  capacity_ = std::max(std::min(ample, room / 4 / frame_bytes), least);
  ring_bytes_ = capacity_ * frame_bytes;
}

const PassPlan& LivePlan::pass() const { return *live_pass_in(plan_); }

std::span<const Task> LivePlan::preparation() const {
  const auto pass_of = [](const Task& task) { return std::get_if<PassPlan>(&task.work); };
  return {plan_.preparation.begin(), std::ranges::find(plan_.preparation, &pass(), pass_of)};
}

Plan LivePlan::summary() const {
  Plan plan = plan_.summary(resources_);
  if (may_pin()) plan.pinned_bytes += ring_bytes_;
  return plan;
}

void LivePlan::try_later_sinks() const {
  OpenSinks sinks(options_.stop);
  for (const PassPlan& pass : plan_.results) {
    if (!pass.graph.feed) sinks.begin(pass);
  }
}

bool LivePlan::may_pin() const {
  return resources_.staging.pinned && plan_.peak.pinned + ring_bytes_ <= resources_.pinned_budget;
}

std::vector<Pinning> LivePlan::open_ring(Recorder& recorder) const {
  if (ring_bytes_ > 0) ring_->allocate(capacity_);
  if (!may_pin()) return {};
  std::vector<Pinning> pinnings;
  for (const std::span<std::byte> buffer : ring_->buffers()) {
    if (pinnings.emplace_back(resources_.pin(buffer.data(), std::ssize(buffer)))) continue;
    recorder.warn("could not pin the frames of " + ring_->name() + ", so their copies are slower");
    return {};
  }
  source_->set_pinned(true);
  return pinnings;
}

std::vector<Target> LivePlan::build_ending(FeedSource::Ending ending) {
  for (const Task& task : plan_.preparation) {
    if (const auto* allocation = std::get_if<Allocate>(&task.work)) allocation->store->close();
  }
  const auto source = std::make_shared<FeedSource>(ring_, ending);
  source->set_ring(source_->reach(), ring_bytes_ + totals_bytes_);
  source->set_pinned(source_->is_pinned());
  std::vector<Target> targets = targets_on(source);
  if (!std::ranges::equal(targets, targets_, {}, gives_array, gives_array))
    throw UsageError("the job has other results than before the feed was closed");
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (gives_array(targets[i])) targets[i].sink = targets_[i].sink;
    if (const auto& fill = targets[i].node->fill; fill && targets_[i].node->fill)
      fill->share_notes_of(*targets_[i].node->fill);
  }
  for (const auto& sink : growing_) sink->expect_last_pass();
  return targets;
}

void LivePlan::hand_over(const JobPlan& ending) const {
  // Steps may give a constant for an array that is empty.
  const PassPlan* last = live_pass_in(ending);
  if (!last) return;
  const std::vector<MergeTree*> before = reductions_of(pass());
  const std::vector<MergeTree*> after = reductions_of(*last);
  if (before.size() != after.size())
    throw UsageError("the job has other reductions than before the feed was closed");
  for (std::size_t i = 0; i < after.size(); ++i) after[i]->follow(*before[i]);
}

std::vector<Target> LivePlan::targets_on(const std::shared_ptr<FeedSource>& source) const {
  Job job;
  build_(job, frames_of(source));
  return job.targets();
}

}  // namespace headrace::detail
