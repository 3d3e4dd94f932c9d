#pragma once

#include <string>

#include "report/html.h"
#include "report/summary.h"

namespace lamina {

/// The sections of report.html. A sweep or another kind of data puts its own between them.
Html headline_cards(const Value& summary, const Dataset& data);
Html results_section(const Value& summary, const Preprocessing& preprocessing);
Html curves_section(const TrialProgress& progress);
/// The confusion matrix, or predicted against actual.
Html predictions_section(const Results& results, const Model& model, const Dataset& data);
/// The precision-recall, ROC and calibration curves. This and the next are empty where there is nothing to show.
Html probabilities_section(const Results& results, const Dataset& data);
Html importance_section(const Results& results);
/// What `predictions_section` shows for a series, and for sound.
Html forecast_charts(const Results& results, const Dataset& data);
Html spectrograms_section(const Results& results, const Dataset& data);
/// `file` is the one that holds the recipe's config.
Html model_section(const Recipe& recipe, const std::string& file = "config.yaml");
Html data_section(const Dataset& data);
Html timing_section(const Value& summary);

/// "Predicting label from digits.csv".
std::string report_title(const Dataset& data);

/// The page of a single run.
std::string run_report(const Results& results, const Recipe& recipe, const Dataset& data,
                       const TrialProgress& progress);

}  // namespace lamina
