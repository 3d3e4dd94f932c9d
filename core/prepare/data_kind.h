#pragma once

// The one interface between tables and the other kinds of data, which are time series and sound.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "prepare/dataset.h"
#include "prepare/scoring.h"
#include "table/table.h"

namespace lamina {

/// The `what` that a PartMaker is given for the training rows.
inline constexpr const char* training_rows_name = "training rows";

/// How the rows of one interpreted table become samples. This class makes a sample of each row.
class SampleLayout {
 public:
  /// Gives the samples whose targets lie in these rows. `what` names the rows in an error.
  using PartMaker = std::function<Part(tables::Rows rows, const std::string& what)>;

  explicit SampleLayout(tables::Rows rows) : rows_(std::move(rows)) {}
  virtual ~SampleLayout() = default;

  /// The rows that can be used, in the order of their samples.
  const tables::Rows& rows() const { return rows_; }

  /// Those of `rows` whose cells will reach the model as they are written.
  virtual tables::Rows input_rows(const tables::Table& table, const Preprocessing& preprocessing) const;

  /// Adds to `fitted` whatever else is learnt from the training rows.
  virtual void fit(Preprocessing& fitted, const tables::Table& table, const tables::Rows& train) const;

  /// The table, the preprocessing and this layout must outlive the result.
  virtual PartMaker labelled(const tables::Table& table, const Preprocessing& preprocessing, bool fp64) const;

  /// A sample without targets for each row that can be predicted.
  virtual Part unlabelled(const tables::Table& table, const Preprocessing& preprocessing, bool fp64) const;

 private:
  tables::Rows rows_;
};

/// What was fitted for one kind of data, and all that the kind does differently. This class is the plain table, from
/// which the other kinds derive. An instance never changes, so copies of a Preprocessing share it.
class DataKind {
 public:
  virtual ~DataKind() = default;

  /// The stored form of the preprocessing, given the form that a plain table would have.
  virtual Value stored(Value of_table) const { return of_table; }

  /// The model's inputs, given those that the features make of one row.
  virtual std::vector<InputColumn> inputs(std::vector<InputColumn> of_row,
                                          const Preprocessing& /*preprocessing*/) const {
    return of_row;
  }

  /// The columns that put the rows in order. A file must have them even where they are not features.
  virtual std::vector<Feature> key_columns() const { return {}; }

  /// Reads in place those key columns of a later table that the kind has its own way to read. `matches` has the place
  /// in `raw` of each column of the training table.
  virtual void read_keys(tables::Table& /*raw*/, std::span<const int> /*matches*/,
                         const Preprocessing& /*preprocessing*/) const {}

  /// Null where a sample is made from one row alone. Otherwise a sentence on why all rows must be in memory at once.
  virtual const char* needs_all_rows() const { return nullptr; }

  /// Arranges the usable `rows` of an interpreted table. Each sample gets at least `least_history` earlier rows where
  /// the kind has a history, so that the members of an ensemble predict the same rows.
  virtual std::unique_ptr<const SampleLayout> lay_out(const tables::Table& table, tables::Rows rows,
                                                      const Preprocessing& preprocessing, int least_history) const;

  /// Whether the model's outputs are scaled as its targets are, so that decoding must undo that.
  virtual bool has_scaled_outputs() const { return true; }

  virtual std::span<const MetricSpec> metric_specs(Task task) const;

  /// The arguments are those of MetricTally.
  virtual std::unique_ptr<Scorer> scorer(const Preprocessing& preprocessing, std::span<const std::string> per_target,
                                         bool is_bounded) const;

  /// Adds the metrics that need the predictions for a whole Part at once.
  virtual void add_metrics(Value& /*metrics*/, std::span<const double> /*decoded*/, const Part& /*part*/,
                           const Preprocessing& /*preprocessing*/) const {}

  /// Adds to the metrics of the trivial model those of the kind's own baselines.
  virtual void add_baselines(Value& /*metrics*/, const Part& /*part*/, const Preprocessing& /*preprocessing*/) const {}
};

}  // namespace lamina
