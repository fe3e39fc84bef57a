#include "journal.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/format.h>

#include "kernel_identity.hpp"
#include "migration.hpp"
#include "planning/iteration/iteration_plan.hpp"
#include "storage/store_endpoints.hpp"

namespace headrace::detail {
namespace {

[[noreturn]] void refuse(const std::string& reason) {
  throw JournalError(reason + "; give the job as it was, or delete that folder to start again");
}

/// Why the results' passes would have to start from their first chunk. Empty if they need not.
std::string why_results_restart(const JobPlan& plan) {
  double results = 0;
  for (const PassPlan& pass : plan.results) results += pass.graph.weight();
  double others = 0;
  plan.for_each_preparing_pass([&](const PassPlan& pass, const Repetition& /*repetition*/) {
    // An iteration has checkpoints of its own, so its passes are not run again.
    if (!pass.iterates) others += pass.graph.weight();
  });
  if (!plan.choices || others > results / 4) return "it takes several passes";
  for (const PassPlan& pass : plan.results) {
    for (const PassGraph::Output& output : pass.graph.outputs) {
      if (!output.target.sink->signature())
        return output.target.sink->name() + " has no checkpoints";
    }
  }
  return {};
}

}  // namespace

Journal::Journal(std::vector<Target> targets, const Resume& resume, std::stop_token stop)
    : targets_(std::move(targets)), stop_(std::move(stop)), name_(resume.folder) {
  const KernelIdentity kernels = kernel_identity_of(targets_, !resume.signature.empty());
  unknown_part_ = kernels.unknown;
  record_.identity = identity_of(targets_, resume.signature, kernels.text);
  in_folder([&] { open(resume); });
}

void Journal::open(const Resume& resume) {
  std::vector<const Node*> iterations = nodes_of(targets_);
  std::erase_if(iterations, [](const Node* node) { return node->iteration() == nullptr; });
  record_.iterations.resize(iterations.size());

  folder_ = std::make_unique<JournalFolder>(resume.folder);
  std::optional<Record> found = folder_->load();
  const Migration migration =
      found ? migration_for(found->identity, record_.identity, targets_, resume.signature)
            : Migration::none;
  if (migration == Migration::restarts) {
    warnings_.push_back(fmt::format(
        "{} is of Headrace 0.1.0, which gave other results for this job, so it started again",
        name_));
    folder_->drop_record();
  } else if (found) {
    if (migration == Migration::resumes) found->identity.job = record_.identity.job;
    require_same(*found);
    if (folder_->bears_out(*found)) {
      record_ = *found;
    } else {
      warnings_.push_back(fmt::format("files are gone from {}, so the job started again", name_));
      folder_->drop_record();
    }
  }
  folder_->tidy(record_);
  earlier_ = record_;
  rewrite_targets(iterations);
}

void Journal::require_same(const Record& earlier) const {
  const Identity& now = record_.identity;
  if (earlier.identity.job != now.job || earlier.identity.sources.size() != now.sources.size() ||
      earlier.iterations.size() != record_.iterations.size()) {
    refuse("it is of a job with other steps, options or shapes");
  }
  if (earlier.identity.kernels && earlier.identity.kernels != now.kernels) {
    refuse(
        "it is of a job whose kernels or arrays in memory held other values, or, without a "
        "signature, of another build of the program");
  }
  const auto changed = std::ranges::mismatch(now.sources, earlier.identity.sources).in1;
  if (changed == now.sources.end()) return;
  refuse(sources_of(targets_)[changed - now.sources.begin()]->name() +
         " has changed since its job began, or is another input");
}

void Journal::rewrite_targets(const std::vector<const Node*>& iterations) {
  const std::vector<const Node*> nodes = nodes_of(targets_);
  const auto lower = [&](const NodePtr& node, std::vector<NodePtr> inputs) {
    Node copy = *node;
    copy.owner = 1 + static_cast<int>(std::ranges::find(nodes, node.get()) - nodes.begin());
    copy.inputs = std::move(inputs);
    if (!node->iteration()) return std::vector{std::make_shared<const Node>(std::move(copy))};
    const std::size_t number = std::ranges::find(iterations, node.get()) - iterations.begin();
    std::vector<NodePtr> rest = rest_of(std::move(copy), number);
    replaced_.push_back(rest[0]);
    if (rest[0]->iteration()) numbers_[rest[0].get()] = number;
    return rest;
  };
  Replacements replacements;
  for (Target& target : targets_) target.node = rewritten(target.node, replacements, lower);
}

std::vector<NodePtr> Journal::rest_of(Node iterated, std::size_t number) const {
  const auto& [saved, settled] = earlier_.iterations[number];
  Iteration rest = *iterated.iteration();
  if (settled.value_or(saved) > rest.steps || settled == 0) refuse("its journal is damaged");
  // Results may have been written from that step, and under another plan a test may differ.
  if (settled) {
    rest.steps = *settled;
    rest.test.reset();
  }
  for (int field = 0; field < rest.fields && saved > 0; ++field) {
    const std::shared_ptr<Store> state = checkpoint_of(iterated, field);
    const std::filesystem::path path = folder_->of_state(number, saved, field);
    if (!exists(path) || std::cmp_not_equal(file_size(path), state->bytes()))
      refuse("its saved state is damaged");
    state->open_in(Descriptor(path, O_RDWR));
    iterated.inputs[field] = array_in(state).node();
  }
  if (saved > 0 && rest.steps == saved)
    return {iterated.inputs.begin(), iterated.inputs.begin() + rest.fields};
  if (rest.steps != Iteration::endless) rest.steps -= saved;
  rest.first_step = saved;
  iterated.operation = std::move(rest);
  return {std::make_shared<const Node>(std::move(iterated))};
}

void Journal::adopt(const JobPlan& plan) {
  if (earlier_.results) {
    in_folder([&] { require_plan_of(*earlier_.results, plan); });
    keeps_results_ = true;
  } else {
    decide_on_results(plan);
  }
  // A job that 0.1.0 began has no record of its kernels, and goes on as it would have there.
  if (folder_ && record_.identity.kernels && !unknown_part_.empty()) {
    throw UsageError(fmt::format(
        "this job needs a signature to be resumed, since a change to {} would go unnoticed; set "
        "Resume::signature to signature_of(all that decides its values)",
        unknown_part_));
  }
}

bool Journal::keeps_to_choices(const JobPlan& plan) const {
  if (!plan.choices || !earlier_.choices) return false;
  const Choices& first = *earlier_.choices;
  return std::ranges::all_of(*plan.choices, [&](const auto& step) {
    return first.contains(step.first) && first.at(step.first) == step.second;
  });
}

void Journal::require_plan_of(const Record::Results& results, const JobPlan& plan) const {
  constexpr const char* astray = "its plan cannot be followed with these budgets and devices";
  if (!keeps_to_choices(plan) || results.done.size() != plan.results.size()) refuse(astray);
  std::size_t sinks = 0;
  for (std::size_t i = 0; i < results.done.size(); ++i) {
    const Ledger::Ranges& done = results.done[i];
    if (!done.empty() && done.back().second > plan.results[i].grid.size()) refuse(astray);
    sinks += plan.results[i].graph.outputs.size();
  }
  if (sinks != results.checkpoints.size()) refuse(astray);
}

void Journal::decide_on_results(const JobPlan& plan) {
  if (!keeps_to_choices(plan)) {
    record_.choices = plan.choices;
    if (earlier_.choices)
      warnings_.emplace_back(
          "the first run's plan does not fit, so sums may differ in their last bits");
  }
  const std::string reason = why_results_restart(plan);
  keeps_results_ = reason.empty();
  if (keeps_results_) return;
  if (record_.iterations.empty()) {
    warnings_.push_back("this job cannot be resumed, and starts again if it is stopped: " + reason);
    folder_.reset();
  } else {
    warnings_.push_back(
        "only this job's iteration can be resumed, and what follows starts again: " + reason);
  }
}

void Journal::restore(Ledgers& ledgers) const {
  for (std::size_t i = 0; earlier_.results && i < ledgers.size(); ++i) {
    for (const auto& [begin, end] : earlier_.results->done[i]) {
      for (std::int64_t chunk = begin; chunk < end; ++chunk) ledgers[i].enter(chunk);
    }
  }
}

void Journal::amend(std::size_t sink, Delivery& delivery) const {
  if (!keeps_results_) return;
  delivery.folder = folder_->of_sink(sink);
  in_folder([&] { std::filesystem::create_directory(delivery.folder); });
  if (earlier_.results) delivery.checkpoint = earlier_.results->checkpoints[sink];
}

void Journal::save_results(const Ledgers& ledgers,
                           const std::function<std::vector<std::string>()>& checkpoint) {
  // The ledgers are read first, so the sinks' checkpoints cover at least those chunks.
  Record::Results results;
  for (const Ledger& ledger : ledgers) results.done.push_back(ledger.done());
  const bool is_news = record_.results ? results.done != record_.results->done
                                       : !std::ranges::all_of(results.done, &Ledger::Ranges::empty);
  if (!is_news) return;
  results.checkpoints = checkpoint();
  in_folder([&] {
    results.files = folder_->sinks_files();
    record_.results = std::move(results);
    folder_->save(record_);
  });
}

void Journal::save_state(const Node& iterated, std::int64_t steps,
                         const std::function<void(std::vector<Descriptor>)>& fill) {
  const std::size_t number = numbers_.at(&iterated);
  steps += earlier_.iterations[number].saved;
  in_folder([&] {
    const int fields = iterated.iteration()->fields;
    const auto open_all = [&] {
      std::vector<Descriptor> files;
      files.reserve(fields);
      for (int field = 0; field < fields; ++field)
        files.emplace_back(folder_->of_state(number, steps, field), O_RDWR | O_CREAT);
      return files;
    };
    const std::vector<Descriptor> files = open_all();
    fill(open_all());
    for (const Descriptor& file : files) file.sync(stop_);
    const std::int64_t before = std::exchange(record_.iterations[number].saved, steps);
    folder_->save(record_);
    for (int field = 0; field < fields && before != steps; ++field)
      std::filesystem::remove(folder_->of_state(number, before, field));
  });
}

void Journal::note_settled(const Node& iterated, std::int64_t steps) {
  if (!follows(iterated)) return;
  const std::size_t number = numbers_.at(&iterated);
  record_.iterations[number].settled = earlier_.iterations[number].saved + steps;
}

void Journal::count_resumed(Report& report) const {
  for (const Record::Iteration& iteration : earlier_.iterations)
    report.resumed_steps += iteration.saved;
  for (std::size_t i = 0; earlier_.results && i < earlier_.results->done.size(); ++i) {
    for (const auto& [begin, end] : earlier_.results->done[i]) report.resumed_chunks += end - begin;
  }
}

void Journal::forget() {
  if (folder_) in_folder([&] { folder_->drop_record(); });
}

void Journal::in_folder(const std::function<void()>& body) const {
  locate_errors<IoError>([&] { return name_; }, body);
}

}  // namespace headrace::detail
