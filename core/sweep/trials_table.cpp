#include "sweep/trials_table.h"

#include <array>
#include <cmath>
#include <utility>

#include "config/yaml.h"
#include "table/csv/writer.h"

namespace lamina {
namespace {

/// In the order of FitStatus.
constexpr std::array status_names = {"pending", "finished", "pruned", "failed"};

/// A swept seed is shown in the column that every sweep has.
bool has_own_column(const Dimension& dimension) { return dimension.key != "seed"; }

void add_row(CsvWriter& csv, const Study& study, const TrialRecords& records, std::int64_t fit) {
  const SweepSettings& settings = study.settings();
  const FitRecord record = records.record(fit);
  const std::span<const double> point = records.point(settings.trial_of(fit));
  csv.text(std::to_string(settings.trial_of(fit)));
  csv.text(std::to_string(static_cast<std::uint64_t>(study.first_seed(point)) + fit / settings.folds % settings.seeds));
  csv.text(std::to_string(fit % settings.folds));
  csv.text(status_names.at(static_cast<int>(record.status)));
  for (std::size_t d = 0; d < point.size(); ++d) {
    const Value value = settings.space[d].value_at(point[d]);
    if (has_own_column(settings.space[d])) csv.text(value.is_text() ? value.text() : to_yaml_line(value));
  }
  for (const double metric : record.metrics) csv.number(metric);
  for (const std::int64_t count : {record.epochs, record.best_epoch, record.steps}) csv.text(std::to_string(count));
  csv.number(std::round(record.seconds * 1e6) / 1e6);
  csv.text(record.error);
  csv.end_row();
}

void add_header(CsvWriter& csv, const Study& study) {
  for (const char* name : {"trial", "seed", "fold", "status"}) csv.text(name);
  for (const Dimension& dimension : study.settings().space) {
    if (has_own_column(dimension)) csv.text(dimension.key);
  }
  for (const Metric& metric : study.settings().metrics) csv.text(metric.key());
  for (const char* name : {"epochs", "best_epoch", "steps", "seconds", "error"}) csv.text(name);
  csv.end_row();
}

}  // namespace

TrialsTable::TrialsTable(const std::filesystem::path& path, const Study& study) : study_(study), file_(path) {}

void TrialsTable::update(const TrialRecords& records) {
  CsvWriter csv(false);
  if (!std::exchange(has_header_, true)) add_header(csv, study_);
  while (written_ < study_.settings().fits() && records.record(written_).status != FitStatus::pending)
    add_row(csv, study_, records, written_++);
  file_.append(std::move(csv).finish());
}

}  // namespace lamina
