#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <headrace/report.hpp>

#include "drivers/batch.hpp"
#include "folder.hpp"

namespace headrace::detail {

/// What earlier runs of a job have done, and what this one adds. A run plans `targets`, and calls
/// `adopt`, `restore` and `amend`. It saves now and then, and calls `forget` once it has committed.
///
/// An iteration goes on from a saved state. The passes that give the results go on with the chunks
/// that are left, if all other passes are so short that they can be run again.
class Journal {
 public:
  /// @throws JournalError
  Journal(std::vector<Target> targets, const Resume& resume, std::stop_token stop);

  /// Returns the job with each iteration starting from its saved state.
  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }

  /// Returns the record as this run found it.
  [[nodiscard]] const Record& earlier() const { return earlier_; }

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// Decides what is kept of a run of this plan.
  /// @throws JournalError if it is not the earlier plan, UsageError if the job needs a signature.
  void adopt(const JobPlan& plan);

  /// Enters the chunks that earlier runs have done.
  void restore(Ledgers& ledgers) const;

  /// Gives a sink its folder and its checkpoint. Sinks are numbered in the order of the results.
  void amend(std::size_t sink, Delivery& delivery) const;

  [[nodiscard]] bool keeps_results() const { return keeps_results_; }

  /// May be called while chunks are entered.
  /// @param checkpoint makes the sinks durable, and returns their checkpoints.
  void save_results(const Ledgers& ledgers,
                    const std::function<std::vector<std::string>()>& checkpoint);

  // Steps are counted from the start of this run.

  [[nodiscard]] bool follows(const Node& iterated) const { return numbers_.contains(&iterated); }
  void save_state(const Node& iterated, std::int64_t steps,
                  const std::function<void(std::vector<Descriptor> fields)>& fill);
  void note_settled(const Node& iterated, std::int64_t steps);

  /// Adds to a report what was taken over from earlier runs.
  void count_resumed(Report& report) const;

  /// @throws IoError
  void forget();

 private:
  void open(const Resume& resume);
  void require_same(const Record& earlier) const;

  /// Numbers the steps in passes, and has each iteration start from its saved state.
  void rewrite_targets(const std::vector<const Node*>& iterations);
  [[nodiscard]] std::vector<NodePtr> rest_of(Node iterated, std::size_t number) const;

  /// Says whether a plan has made the first run's choices.
  [[nodiscard]] bool keeps_to_choices(const JobPlan& plan) const;
  void require_plan_of(const Record::Results& results, const JobPlan& plan) const;
  void decide_on_results(const JobPlan& plan);

  /// Runs `body`, and names the folder in what it throws.
  void in_folder(const std::function<void()>& body) const;

  std::vector<Target> targets_;
  std::stop_token stop_;
  std::string name_;
  std::string unknown_part_;  ///< What the job has that cannot be told apart without a signature.
  std::unique_ptr<JournalFolder> folder_;  ///< It is null once nothing of the job can be kept.
  Record earlier_;
  Record record_;
  std::map<const Node*, std::size_t> numbers_;  ///< Numbers the iterations among `replaced_`.
  std::vector<NodePtr> replaced_;
  bool keeps_results_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace headrace::detail
