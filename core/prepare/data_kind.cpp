#include "prepare/data_kind.h"

#include "prepare/encode.h"
#include "prepare/table_scorer.h"

namespace lamina {

using namespace tables;

Rows SampleLayout::input_rows(const Table& /*table*/, const Preprocessing& /*preprocessing*/) const { return rows_; }

void SampleLayout::fit(Preprocessing& /*fitted*/, const Table& /*table*/, const Rows& /*train*/) const {}

SampleLayout::PartMaker SampleLayout::labelled(const Table& table, const Preprocessing& preprocessing,
                                               bool fp64) const {
  return [&table, &preprocessing, fp64](Rows rows, const std::string& /*what*/) {
    return encode_rows(table, std::move(rows), preprocessing, fp64);
  };
}

Part SampleLayout::unlabelled(const Table& table, const Preprocessing& preprocessing, bool fp64) const {
  return encode_rows(table, rows_, preprocessing, fp64);
}

std::shared_ptr<const DataKind> plain_table_kind() {
  static const auto kind = std::make_shared<const DataKind>();
  return kind;
}

std::unique_ptr<const SampleLayout> DataKind::lay_out(const Table& /*table*/, Rows rows,
                                                      const Preprocessing& /*preprocessing*/,
                                                      int /*least_history*/) const {
  return std::make_unique<const SampleLayout>(std::move(rows));
}

std::span<const MetricSpec> DataKind::metric_specs(Task task) const { return lamina::metric_specs(task); }

std::unique_ptr<Scorer> DataKind::scorer(const Preprocessing& preprocessing, std::span<const std::string> per_target,
                                         bool is_bounded) const {
  return score_targets(preprocessing, per_target, is_bounded);
}

}  // namespace lamina
