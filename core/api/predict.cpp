#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <unordered_map>

#include "api/context.h"
#include "api/model.h"
#include "api/table.h"
#include "learner/explanation.h"
#include "learner/hidden_layer.h"

using namespace lamina;
using namespace lamina::api;

namespace {

/// Gathers the pieces of a table's results, and owns what the caller's struct points to.
class Results : public LaminaResults {
 public:
  Results() : LaminaResults{sizeof(LaminaResults), 0, 0, nullptr} {}

  void add(std::span<const OutputColumn> piece) {
    gathered_.resize(piece.size());
    for (std::size_t i = 0; i < piece.size(); ++i) {
      Gathered& column = gathered_[i];
      column.name = piece[i].name;
      column.numbers.insert(column.numbers.end(), piece[i].numbers.begin(), piece[i].numbers.end());
      for (const std::string& text : piece[i].texts) {
        const auto [entry, is_new] = column.places.try_emplace(text, static_cast<std::int32_t>(column.places.size()));
        if (is_new) column.texts.push_back(entry->first.c_str());
        column.codes.push_back(entry->second);
      }
    }
  }

  void finish() {
    for (Gathered& column : gathered_) {
      const bool is_text = !column.codes.empty();
      column.texts.push_back(nullptr);
      rows = is_text ? std::ssize(column.codes) : std::ssize(column.numbers);
      views_.push_back({column.name.c_str(), is_text ? nullptr : column.numbers.data(),
                        is_text ? column.codes.data() : nullptr, is_text ? column.texts.data() : nullptr});
    }
    column_count = std::ssize(views_);
    columns = views_.data();
  }

 private:
  struct Gathered {
    std::string name;
    std::vector<double> numbers;
    std::vector<std::int32_t> codes;
    std::unordered_map<std::string, std::int32_t> places;
    /// These point into the keys of `places`.
    std::vector<const char*> texts;
  };

  std::vector<Gathered> gathered_;
  std::vector<LaminaResultColumn> views_;
};

LaminaPredictOptions read_options(const LaminaPredictOptions* options) {
  return read_sized(options, "LaminaPredictOptions");
}
LaminaExplainOptions read_options(const LaminaExplainOptions* options) {
  return read_sized(options, "LaminaExplainOptions");
}

/// Calls `work(loaded model, request, options)` in the context.
template <class Options, class Work>
auto with_table(LaminaContext* context, const LaminaModel* model, const LaminaTable* table, const Options* options,
                const Work& work) {
  const LaminaContext::Call call(context);
  const Options given = read_options(options);
  TableRequest request;
  request.input = required(table, "table")->enter("input", request.tables);
  request.settings = read_list(given.settings);
  std::shared_ptr<const ModelFile> file = required(model, "model")->file();
  if constexpr (std::is_same_v<Options, LaminaPredictOptions>) {
    if (given.layer != nullptr)
      file = std::make_shared<const ModelFile>(up_to_layer(*file, given.layer, context->load_plugins()));
  }
  return work(context->on_device(file), request, given);
}

void refuse_prediction_options(const LaminaPredictOptions& options) {
  if (options.interval != 0) throw InputError("'interval' is for a prediction or a forecast.");
  if (options.layer != nullptr) throw InputError("'layer' is for a prediction.");
}

template <class Fill> LaminaResults* make_results(const Fill& fill) {
  auto results = std::make_unique<Results>();
  fill(*results);
  results->finish();
  return results.release();
}

}  // namespace

LaminaCode lamina_predict(LaminaContext* context, const LaminaModel* model, const LaminaTable* table,
                          const LaminaPredictOptions* options, LaminaResults** results) {
  const auto predict = [](LoadedModel& loaded, const TableRequest& request, const LaminaPredictOptions& given) {
    return make_results([&](Results& all) {
      predict_table(
          loaded, request, [&](std::span<const OutputColumn> piece, bool) { all.add(piece); }, given.interval);
    });
  };
  return guarded(results, [&] { return with_table(context, model, table, options, predict); });
}

LaminaCode lamina_forecast(LaminaContext* context, const LaminaModel* model, const LaminaTable* table, int64_t steps,
                           const LaminaPredictOptions* options, LaminaResults** results) {
  const auto forecast = [steps](LoadedModel& loaded, const TableRequest& request, const LaminaPredictOptions& given) {
    const auto count = static_cast<int>(std::clamp<std::int64_t>(steps, INT_MIN, INT_MAX));
    return make_results([&](Results& all) { all.add(forecast_table(loaded, request, count, given.interval)); });
  };
  return guarded(results, [&] { return with_table(context, model, table, options, forecast); });
}

void lamina_results_free(LaminaResults* results) { delete static_cast<Results*>(results); }

LaminaCode lamina_evaluate(LaminaContext* context, const LaminaModel* model, const LaminaTable* table,
                           const LaminaPredictOptions* options, char** json) {
  const auto evaluate = [](LoadedModel& loaded, const TableRequest& request, const LaminaPredictOptions& given) {
    refuse_prediction_options(given);
    return hand_over(to_json(evaluate_table(loaded, request, {})));
  };
  return guarded(json, [&] { return with_table(context, model, table, options, evaluate); });
}

LaminaCode lamina_explain(LaminaContext* context, const LaminaModel* model, const LaminaTable* table,
                          const LaminaPredictOptions* options, char** json) {
  const auto explain = [](LoadedModel& loaded, const TableRequest& request, const LaminaPredictOptions& given) {
    refuse_prediction_options(given);
    return hand_over(to_json(to_value(explain_columns(loaded, request))));
  };
  return guarded(json, [&] { return with_table(context, model, table, options, explain); });
}

LaminaCode lamina_explain_rows(LaminaContext* context, const LaminaModel* model, const LaminaTable* table,
                               const LaminaExplainOptions* options, LaminaResults** results) {
  const auto explain = [](LoadedModel& loaded, TableRequest& request, const LaminaExplainOptions& given) {
    const ShapleyRequest shapley{
        given.background != nullptr ? given.background->enter("background", request.tables) : "",
        given.of != nullptr ? given.of : "", given.orders};
    return make_results([&](Results& all) { all.add(explain_rows(loaded, request, shapley)); });
  };
  return guarded(results, [&] { return with_table(context, model, table, options, explain); });
}

namespace {

/// The row lies in a buffer that the thread reuses in its next call, so that only its first call allocates.
std::span<const RawCell> raw_row(const LaminaModel& model, const LaminaCell* cells, int64_t cell_count,
                                 int64_t output_count) {
  const LaminaModelInfo& info = model.info();
  if (cell_count != info.input_count || output_count != info.output_count) {
    throw InputError(fmt::format("The model has {} inputs and {} outputs, but the call has {} and {}.",
                                 info.input_count, info.output_count, cell_count, output_count));
  }
  thread_local std::vector<RawCell> row;
  row.clear();
  for (const LaminaCell& cell : std::span(required(cells, "cells"), cell_count))
    row.push_back({cell.number, cell.text});
  return row;
}

}  // namespace

LaminaCode lamina_predict_row(const LaminaModel* model, const LaminaCell* cells, int64_t cell_count, double* outputs,
                              int64_t output_count) {
  return guarded([&] {
    const RowPredictor& predictor = required(model, "model")->row_predictor();
    const std::span<const RawCell> row = raw_row(*model, cells, cell_count, output_count);
    predictor.predict(row, std::span(required(outputs, "outputs"), output_count));
  });
}

LaminaCode lamina_row_gradient(const LaminaModel* model, const LaminaCell* cells, int64_t cell_count, double* gradient,
                               int64_t output_count) {
  return guarded([&] {
    const RowGradient& own = required(model, "model")->row_gradient();
    const std::span<const RawCell> row = raw_row(*model, cells, cell_count, output_count);
    own.differentiate(row, std::span(required(gradient, "gradient"), output_count * cell_count));
  });
}
