#include "resumable.hpp"

#include <algorithm>
#include <future>

#include "drivers/batch.hpp"
#include "execution/pass.hpp"
#include "journal.hpp"

namespace headrace::detail {
namespace {

/// Decides when the journal saves a run's progress.
class Checkpointer final : public RunObserver {
 public:
  Checkpointer(Journal& journal, Clock::duration interval, std::stop_token stop)
      : journal_(journal), interval_(interval), stop_(std::move(stop)) {}

  void restore(Ledgers& ledgers) override { journal_.restore(ledgers); }
  [[nodiscard]] std::vector<std::string> warnings() const override { return journal_.warnings(); }
  void amend(Delivery& delivery) override { journal_.amend(sinks_++, delivery); }

  /// Takes checkpoints beside the passes, and one after them unless they fail of their own accord.
  void watch(const RunContext& run, const OpenSinks& results, const Ledgers& ledgers,
             const std::function<void()>& passes) override {
    if (!journal_.keeps_results()) return passes();
    std::stop_source give_up;
    std::promise<void> ended;
    const auto keep_up = [&, end = ended.get_future().share()] {
      for (bool last = false; !last;) {
        last = end.wait_for(interval_ + std::chrono::milliseconds(1)) == std::future_status::ready;
        // A write that has failed may have used up the error that a sync would have to report.
        if (run.failure && !stop_.stop_requested()) return;
        journal_.save_results(ledgers, [&] { return results.checkpoint(give_up.get_token()); });
      }
    };
    const auto checkpoints = std::async(std::launch::async, [&] { run.failure.guard(keep_up); });
    run.failure.guard(passes);
    ended.set_value();
    // A caller who cancels waits a moment for the last checkpoint, but no longer.
    while (checkpoints.wait_for(std::chrono::milliseconds(300)) != std::future_status::ready) {
      if (run.failure) give_up.request_stop();
    }
  }

  [[nodiscard]] Clock::time_point pause_due(const IterationState& state) const override {
    return journal_.follows(*state.iterated) ? due_ : Clock::time_point::max();
  }

  void pause(const RunContext& run, const IterationState& state, std::int64_t steps) override {
    const Clock::time_point began = Clock::now();
    journal_.save_state(*state.iterated, steps, [&](std::vector<Descriptor> files) {
      for (std::size_t field = 0; field < files.size(); ++field)
        state.checkpoints[field]->open_in(std::move(files[field]));
      run_unreported(run, state.save.value());
      for (const auto& checkpoint : state.checkpoints) checkpoint->close();
      throw_if_stopped(run.failure.token());
    });
    // The steps wait for a save, so saving is held to a fifth of the time.
    const Clock::time_point now = Clock::now();
    due_ =
        interval_ == Clock::duration::zero() ? now : now + std::max(interval_, 4 * (now - began));
  }

  void settled(const IterationState& state, std::int64_t steps) override {
    journal_.note_settled(*state.iterated, steps);
  }

 private:
  /// The copy is no part of the job's progress or of its report.
  static void run_unreported(const RunContext& run, const PassPlan& pass) {
    const RunOptions silent;
    Report blank;
    blank.devices.resize(run.device_contexts.size());
    Recorder aside(blank, {}, Clock::now(), silent);
    run_and_commit({run.resources, run.job_devices, run.device_contexts, run.routes, run.pool,
                    aside, run.failure, run.inputs, run.overlap},
                   pass);
  }

  Journal& journal_;
  Clock::duration interval_;
  std::stop_token stop_;
  Clock::time_point due_ = Clock::now() + interval_;
  std::size_t sinks_ = 0;
};

JobPlan plan_rest(const Turn& turn, const Journal& journal) {
  const Record& earlier = journal.earlier();
  const auto plan = [&](const Choices* choices) {
    return plan_job(journal.targets(), turn.engine.resources(), turn.options, choices);
  };
  if (!earlier.choices) return plan(nullptr);
  try {
    return plan(&*earlier.choices);
  } catch (const Error&) {
    // Unless a chunk of the results rests on the choices, the iteration's steps are worth more.
    if (earlier.results) throw;
    return plan(nullptr);
  }
}

}  // namespace

Report run_resumable(const Turn& turn, const std::vector<Target>& targets, const Resume& resume) {
  if (resume.folder.empty()) throw UsageError("resuming needs a folder");
  if (!(resume.interval.count() >= 0 && resume.interval <= std::chrono::hours(24)))
    throw UsageError("the time between checkpoints is from 0 to a day");

  InputWatch inputs(targets);
  Journal journal(targets, resume, turn.options.stop);
  const JobPlan plan = plan_rest(turn, journal);
  journal.adopt(plan);
  Checkpointer checkpointer(journal, std::chrono::duration_cast<Clock::duration>(resume.interval),
                            turn.options.stop);
  Report report = run_plan(turn, plan, inputs, checkpointer);
  journal.count_resumed(report);
  try {
    journal.forget();
  } catch (const IoError& error) {
    // The results are in place, so the run has not failed.
    report.warnings.emplace_back(error.what());
    if (turn.options.on_warning) turn.options.on_warning(error.what());
  }
  return report;
}

}  // namespace headrace::detail
