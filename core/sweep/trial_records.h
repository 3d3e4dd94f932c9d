#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "sweep/settings.h"

namespace lamina {

enum class FitStatus { pending, finished, pruned, failed };

/// What is known of one fit.
struct FitRecord {
  static constexpr std::int64_t no_group = -1;

  FitStatus status = FitStatus::pending;
  /// The number of rungs that it has finished. Without halving there is only one.
  std::int64_t rungs = 0;
  /// The group in which it trains its next rung, once that is settled.
  std::int64_t group = no_group;
  std::int64_t epochs = 0;
  std::int64_t best_epoch = 0;
  std::int64_t steps = 0;
  /// Its share of its groups' time.
  double seconds = 0;
  /// One for each of `SweepSettings::metrics`, NaN where it has none. Empty stands for all NaN.
  std::vector<double> metrics = {};
  std::string error = {};
};

/// A trial's place among the others.
struct Standing {
  std::int64_t trial = 0;
  std::int64_t pending = 0;
  std::int64_t pruned = 0;
  std::int64_t failed = 0;
  /// The mean over its fits that have one, or NaN.
  double score = 0;
};

/// The point of every trial and the record of every fit: a few numbers each, in one table that is allocated once.
class TrialRecords {
 public:
  explicit TrialRecords(const SweepSettings& settings);

  std::span<const double> point(std::int64_t trial) const;
  void set_point(std::int64_t trial, std::span<const double> point);

  FitRecord record(std::int64_t fit) const;
  void set_record(std::int64_t fit, const FitRecord& record);

  Standing standing(std::int64_t trial) const;
  /// Best first: whole trials before pruned ones, fewer failed fits before more, then by score, then by number.
  void rank(std::vector<Standing>& standings) const;
  /// Of the first `count` trials.
  std::vector<Standing> ranking(std::int64_t count) const;
  /// The mean of a metric over a trial's fits, or over some neighbouring fits. NaN where none has it.
  double mean(std::size_t metric, std::int64_t first_fit, std::int64_t fits) const;
  /// Lower is better, and NaN is worst.
  double badness(double score) const;

  /// The stored form.
  std::span<const double> table() const { return table_; }
  Value errors() const;
  /// The size of the table of a sweep with so many trials.
  std::int64_t table_size(std::int64_t trials) const;
  /// `table` is of a sweep of `trials`, which are at most this one's.
  void restore(std::span<const double> table, std::int64_t trials, const Value& errors);
  /// Whether a restored table holds only points of the space, and records that `record` can read.
  bool is_readable() const;

 private:
  std::size_t start_of(std::int64_t fit) const;

  const SweepSettings& settings_;
  /// The points, and then the records.
  std::vector<double> table_;
  /// Each distinct message stands once.
  std::vector<std::string> errors_ = {""};
  std::map<std::string, std::size_t> error_numbers_ = {{"", 0}};
};

}  // namespace lamina
