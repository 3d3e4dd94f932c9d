#include "sweep/trial_records.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

namespace lamina {
namespace {

/// The columns of a record. Checkpoints store them in this order.
enum Field : std::uint8_t { status, rungs, group, epochs, best_epoch, steps, seconds, error, first_metric };

bool is_whole(double number, double least, double most) {
  return number >= least && number <= most && number == std::floor(number);
}

}  // namespace

TrialRecords::TrialRecords(const SweepSettings& settings) : settings_(settings), table_(start_of(settings.fits())) {
  for (std::int64_t fit = 0; fit < settings.fits(); ++fit) set_record(fit, {});
}

std::size_t TrialRecords::start_of(std::int64_t fit) const {
  return settings_.trials * settings_.space.size() + fit * (first_metric + settings_.metrics.size());
}

std::span<const double> TrialRecords::point(std::int64_t trial) const {
  return table().subspan(trial * settings_.space.size(), settings_.space.size());
}

void TrialRecords::set_point(std::int64_t trial, std::span<const double> point) {
  std::ranges::copy(point, table_.begin() + trial * std::ssize(point));
}

FitRecord TrialRecords::record(std::int64_t fit) const {
  const double* row = &table_[start_of(fit)];
  const auto whole = [&](Field field) { return static_cast<std::int64_t>(row[field]); };
  return {static_cast<FitStatus>(whole(status)),
          whole(rungs),
          whole(group),
          whole(epochs),
          whole(best_epoch),
          whole(steps),
          row[seconds],
          {row + first_metric, row + first_metric + settings_.metrics.size()},
          errors_.at(whole(error))};
}

void TrialRecords::set_record(std::int64_t fit, const FitRecord& record) {
  const auto [message, is_new] = error_numbers_.try_emplace(record.error, errors_.size());
  if (is_new) errors_.push_back(record.error);
  double* row = &table_[start_of(fit)];
  row[status] = static_cast<int>(record.status);
  row[rungs] = static_cast<double>(record.rungs);
  row[group] = static_cast<double>(record.group);
  row[epochs] = static_cast<double>(record.epochs);
  row[best_epoch] = static_cast<double>(record.best_epoch);
  row[steps] = static_cast<double>(record.steps);
  row[seconds] = record.seconds;
  row[error] = static_cast<double>(message->second);
  std::fill_n(row + first_metric, settings_.metrics.size(), NAN);
  std::ranges::copy(record.metrics, row + first_metric);
}

double TrialRecords::mean(std::size_t metric, std::int64_t first_fit, std::int64_t fits) const {
  double sum = 0;
  double count = 0;
  for (std::int64_t fit = first_fit; fit < first_fit + fits; ++fit) {
    const double value = table_[start_of(fit) + first_metric + metric];
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : NAN;
}

Standing TrialRecords::standing(std::int64_t trial) const {
  const std::int64_t fits = settings_.fits_per_trial();
  Standing standing{.trial = trial, .score = mean(settings_.goal, trial * fits, fits)};
  for (std::int64_t fit = trial * fits; fit < (trial + 1) * fits; ++fit) {
    const auto state = static_cast<FitStatus>(static_cast<int>(table_[start_of(fit) + status]));
    standing.pending += state == FitStatus::pending ? 1 : 0;
    standing.pruned += state == FitStatus::pruned ? 1 : 0;
    standing.failed += state == FitStatus::failed ? 1 : 0;
  }
  return standing;
}

double TrialRecords::badness(double score) const {
  if (std::isnan(score)) return HUGE_VAL;
  return settings_.metrics[settings_.goal].higher_is_better ? -score : score;
}

void TrialRecords::rank(std::vector<Standing>& standings) const {
  std::ranges::sort(standings, {}, [&](const Standing& each) {
    return std::tuple(std::isnan(each.score), each.pruned > 0, each.failed, badness(each.score), each.trial);
  });
}

std::vector<Standing> TrialRecords::ranking(std::int64_t count) const {
  std::vector<Standing> standings(count);
  for (std::int64_t trial = 0; trial < count; ++trial) standings[trial] = standing(trial);
  rank(standings);
  return standings;
}

Value TrialRecords::errors() const { return value_list(errors_); }

std::int64_t TrialRecords::table_size(std::int64_t trials) const {
  return std::ssize(table_) / settings_.trials * trials;
}

void TrialRecords::restore(std::span<const double> table, std::int64_t trials, const Value& errors) {
  const std::size_t coordinates = trials * settings_.space.size();
  std::ranges::copy(table.first(coordinates), table_.begin());
  std::ranges::copy(table.subspan(coordinates), table_.begin() + static_cast<std::ptrdiff_t>(start_of(0)));
  errors_.clear();
  error_numbers_.clear();
  for (const Value& message : errors.items()) {
    error_numbers_[message.text()] = errors_.size();
    errors_.push_back(message.text());
  }
}

bool TrialRecords::is_readable() const {
  for (std::size_t i = 0; i < start_of(0); ++i) {
    const Dimension& dimension = settings_.space[i % settings_.space.size()];
    const double coordinate = table_[i];
    const bool is_inside =
        dimension.is_choice() ? is_whole(coordinate, 0, dimension.size() - 1) : coordinate >= 0 && coordinate <= 1;
    if (!is_inside) return false;
  }
  for (std::int64_t fit = 0; fit < settings_.fits(); ++fit) {
    const double* row = &table_[start_of(fit)];
    const auto is_count = [&](Field field) { return is_whole(row[field], field == group ? -1 : 0, 0x1p62); };
    if (!is_whole(row[status], 0, static_cast<int>(FitStatus::failed)) ||
        !is_whole(row[error], 0, static_cast<double>(errors_.size()) - 1) ||
        !std::ranges::all_of(std::array{rungs, group, epochs, best_epoch, steps}, is_count)) {
      return false;
    }
  }
  return true;
}

}  // namespace lamina
