#include <gtest/gtest.h>
// A program may hold plugins too, so the two headers must share no name.
#include <lamina/abi.h>
#include <lamina/lamina.h>

#include <array>
#include <cmath>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

template <auto release> struct Free {
  template <class T> void operator()(T* object) const { release(object); }
};
using Context = std::unique_ptr<LaminaContext, Free<lamina_context_free>>;
using Table = std::unique_ptr<LaminaTable, Free<lamina_table_free>>;
using Model = std::unique_ptr<LaminaModel, Free<lamina_model_free>>;
using Results = std::unique_ptr<LaminaResults, Free<lamina_results_free>>;

void succeed(LaminaCode code) {
  if (code != LAMINA_OK) throw std::runtime_error(lamina_last_error());
}

testing::AssertionResult is_refused(LaminaCode code, const std::string& words) {
  if (code == LAMINA_WRONG_INPUT && std::string(lamina_last_error()).find(words) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "code " << code << ": " << lamina_last_error();
}

Context make_context(LaminaContextOptions options = {}) {
  options.size = sizeof options;
  options.device = "cpu";
  options.threads = 2;
  LaminaContext* context = nullptr;
  succeed(lamina_context_create(&options, &context));
  return Context(context);
}

constexpr int row_count = 300;
constexpr std::array<const char*, 5> column_names = {"a", "b", "kind", "y", nullptr};

/// Two numbers, of which one has gaps, a code from 0 to 2, and a target.
const std::vector<double>& cells() {
  static const std::vector<double> made = [] {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    std::vector<double> values;
    for (int row = 0; row < row_count; ++row) {
      const double a = normal(random), b = normal(random), kind = row % 3;
      values.insert(values.end(), {a, row % 10 == 0 ? NAN : b, kind, 2 * a - b + kind});
    }
    return values;
  }();
  return made;
}

LaminaArray whole_array() {
  return {sizeof(LaminaArray), cells().data(), LAMINA_ARRAY_FLOAT64, row_count, 4, 0, 0, column_names.data()};
}

Table make_table(const LaminaArray& array = whole_array()) {
  LaminaTable* table = nullptr;
  succeed(lamina_table_from_array("rows", &array, &table));
  return Table(table);
}

/// Its products are large enough for the GEMM and for the context's threads.
const std::string wide =
    "data: {target: y, categorical: [kind]}\n"
    "model: [{type: Linear, units: 96}, ReLU, {type: Linear, units: 90}, ReLU, Linear]\n"
    "train: {epochs: 3, batch_size: 128}\n";

LaminaCode try_training(LaminaContext* context, const std::string& config, const Table& table, Model& model) {
  LaminaTrainOptions options{};
  options.size = sizeof options;
  options.config = config.c_str();
  options.train = table.get();
  LaminaModel* made = nullptr;
  const LaminaCode code = lamina_train(context, &options, &made);
  model.reset(made);
  return code;
}

Model train(const std::string& config, const Context& context = make_context(), const Table& table = make_table()) {
  Model model;
  succeed(try_training(context.get(), config, table, model));
  return model;
}

Results predict(const Model& model) {
  LaminaResults* results = nullptr;
  succeed(lamina_predict(make_context().get(), model.get(), make_table().get(), nullptr, &results));
  return Results(results);
}

std::string bytes_of(const Model& model) {
  void* bytes = nullptr;
  std::size_t size = 0;
  succeed(lamina_model_to_bytes(model.get(), &bytes, &size));
  std::string copy(static_cast<char*>(bytes), size);
  lamina_free(bytes);
  return copy;
}

std::vector<double> predict_row(const Model& model, int row) {
  const LaminaModelInfo& info = *lamina_model_info(model.get());
  std::vector<LaminaCell> own;
  for (int input = 0; input < info.input_count; ++input) {
    for (int column = 0; column < 4; ++column) {
      if (std::string(info.input_names[input]) == column_names[column])
        own.push_back({cells()[row * 4 + column], nullptr});
    }
  }
  std::vector<double> outputs(info.output_count);
  succeed(lamina_predict_row(model.get(), own.data(), std::ssize(own), outputs.data(), std::ssize(outputs)));
  return outputs;
}

class OneRow : public testing::TestWithParam<std::string> {};

TEST_P(OneRow, IsPredictedAsInATable) {
  const Model model = train(GetParam());
  const LaminaModelInfo& info = *lamina_model_info(model.get());
  const Results results = predict(model);
  ASSERT_EQ(results->rows, row_count);
  const LaminaResultColumn* columns = results->columns + (results->column_count - info.output_count);
  for (int row = 0; row < row_count; row += 7) {
    const std::vector<double> outputs = predict_row(model, row);
    for (int i = 0; i < info.output_count; ++i) {
      ASSERT_STREQ(columns[i].name, info.output_names[i]);
      ASSERT_NEAR(outputs[i], columns[i].numbers[row], 1e-5) << "row " << row;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Models, OneRow,
                         testing::Values(wide, "{data: {target: y}, train: {epochs: 2, precision: fp64}}",
                                         wide + "loss: {type: Quantile, quantiles: [0.1, 0.9]}",
                                         "{data: {target: y}, train: {epochs: 2}}",
                                         "{data: {target: kind}, train: {epochs: 2}}",
                                         "{data: {target: y, categorical: [kind]}, train: {epochs: 2},"
                                         " model: [Embedding, {type: Linear, units: 8}, BatchNorm, Dropout, Linear]}",
                                         wide + "sweep: {space: {data.features: [[b, kind], [kind, a]]}, ensemble: 2}"),
                         [](const auto& parameter) { return std::to_string(parameter.index); });

std::vector<double> gradient_at(const Model& model, const std::vector<LaminaCell>& row) {
  const std::int64_t outputs = lamina_model_info(model.get())->output_count;
  std::vector<double> gradient(outputs * row.size());
  succeed(lamina_row_gradient(model.get(), row.data(), std::ssize(row), gradient.data(), outputs));
  return gradient;
}

TEST(RowGradient, OfALogisticRegressionFollowsItsClosedForm) {
  for (const std::string scaling : {"Standard", "None"}) {
    const Model model =
        train("{data: {target: kind, features: [a, y], normalize: " + scaling +
              "}, model: [Linear], optimizer: {type: Adam, lr: 0.05}, train: {epochs: 9, precision: fp64}}");
    const auto probabilities = [&](double a, double y) {
      const std::array<LaminaCell, 2> row = {{{a, nullptr}, {y, nullptr}}};
      std::array<double, 3> outputs{};
      succeed(lamina_predict_row(model.get(), row.data(), 2, outputs.data(), 3));
      return outputs;
    };
    // The logits are linear, so a whole step of one input gives their slopes, up to a shift that cancels.
    const std::array<double, 3> here = probabilities(0.3, -1);
    const std::array<std::array<double, 3>, 2> moved = {probabilities(1.3, -1), probabilities(0.3, 0)};
    const std::vector<double> gradient = gradient_at(model, {{0.3, nullptr}, {-1, nullptr}});
    for (int input = 0; input < 2; ++input) {
      const auto slope = [&](int label) { return std::log(moved[input][label] / here[label]); };
      const double mean = here[0] * slope(0) + here[1] * slope(1) + here[2] * slope(2);
      for (int label = 0; label < 3; ++label)
        EXPECT_NEAR(gradient[label * 2 + input], here[label] * (slope(label) - mean), 1e-8) << scaling;
    }
  }
}

TEST(RowGradient, OfAnFp32ModelIsPreciseAndIsUndefinedForGapsAndCategories) {
  const Model model = train("{data: {target: y, categorical: [kind]}, model: [Linear], train: {epochs: 2}}");
  const std::vector<double> near = gradient_at(model, {{0.1, nullptr}, {NAN, nullptr}, {0, "2"}});
  const std::vector<double> far = gradient_at(model, {{-2.7, nullptr}, {0.5, nullptr}, {1, nullptr}});
  EXPECT_NE(near[0], 0);
  EXPECT_NEAR(near[0], far[0], 1e-8);
  EXPECT_TRUE(std::isnan(near[1]) && std::isnan(near[2]) && std::isfinite(far[1]) && std::isnan(far[2]));
  const std::array<LaminaCell, 3> row = {{{0, "0.1"}, {0, nullptr}, {0, nullptr}}};
  std::array<double, 3> gradient{};
  EXPECT_TRUE(is_refused(lamina_row_gradient(model.get(), row.data(), 3, gradient.data(), 1), "'a' as a number"));
}

TEST(Threads, EightShareOneModel) {
  const Model model = train(wide);
  const Results expected = predict(model);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&] {
      for (int row = 0; row < 50; ++row)
        EXPECT_NEAR(predict_row(model, row)[0], expected->columns[0].numbers[row], 1e-5);
      EXPECT_EQ(predict(model)->columns[0].numbers[5], expected->columns[0].numbers[5]);
    });
  }
}

TEST(Threads, TwoContextsTrainAtOnceAndKeepTheirMessagesApart) {
  const Table table = make_table();
  const std::array<std::string, 2> configs = {wide, "{data: {target: kind}, train: {epochs: 3}}"};
  std::array<std::string, 2> messages, models;
  const auto work = [&](int i) {
    LaminaContextOptions options{};
    options.user = &messages[i];
    options.on_message = [](void* user, int, const char* text) { *static_cast<std::string*>(user) += text; };
    models[i] = bytes_of(train(configs[i], make_context(options), table));
  };
  { const std::jthread first(work, 0), second(work, 1); }
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(models[i] == bytes_of(train(configs[i])));
    EXPECT_EQ(messages[i].find("task is classification") != std::string::npos, i == 1) << messages[i];
  }
}

TEST(Cancelling, StopsOneCallAndNotTheNext) {
  struct Watcher {
    LaminaContext* context = nullptr;
    double share_done = -1;
    LaminaCode second_call = LAMINA_OK;
  } watcher;
  LaminaContextOptions options{};
  options.user = &watcher;
  options.on_progress = [](void* user, double share_done, const char*) {
    Watcher& own = *static_cast<Watcher*>(user);
    if (own.share_done >= 0) return;
    own.share_done = share_done;
    LaminaModel* model = nullptr;
    own.second_call = lamina_model_load(own.context, "any", &model);
    EXPECT_TRUE(is_refused(own.second_call, "in use by another call"));
    lamina_context_cancel(own.context);
  };
  const Context context = make_context(options);
  watcher.context = context.get();
  Model model;
  EXPECT_EQ(try_training(context.get(), "{data: {target: y}, train: {epochs: 1000000}}", make_table(), model),
            LAMINA_CANCELLED);
  EXPECT_EQ(model, nullptr);
  EXPECT_GT(watcher.share_done, 0);
  EXPECT_NE(train(wide, context), nullptr);
}

TEST(Tables, StridesAndJoinedPartsGiveTheSameModel) {
  LaminaArray inputs = whole_array(), target = whole_array();
  inputs.row_stride = target.row_stride = 4 * sizeof(double);
  inputs.column_stride = target.column_stride = sizeof(double);
  const std::array<const char*, 4> input_names = {"a", "b", "kind", nullptr};
  inputs.columns = 3;
  inputs.names = input_names.data();
  target.data = &cells()[3];
  target.columns = 1;
  target.names = &column_names[3];
  const auto join = [&](const LaminaArray& second) {
    const Table left = make_table(inputs), right = make_table(second);
    const std::array<const LaminaTable*, 2> parts = {left.get(), right.get()};
    LaminaTable* joined = nullptr;
    succeed(lamina_table_join("rows", parts.data(), 2, &joined));
    return Table(joined);
  };
  EXPECT_TRUE(bytes_of(train(wide, make_context(), join(target))) == bytes_of(train(wide)));

  Model model;
  EXPECT_TRUE(is_refused(try_training(make_context().get(), wide, join(inputs), model), "Two columns are named 'a'"));
  --target.rows;
  EXPECT_TRUE(is_refused(try_training(make_context().get(), wide, join(target), model), "'y' has fewer rows"));
}

TEST(Models, ComeBackFromTheirBytes) {
  const Model model = train(wide);
  const std::string bytes = bytes_of(model);
  LaminaModel* loaded = nullptr;
  succeed(lamina_model_from_bytes(make_context().get(), bytes.data(), bytes.size(), &loaded));
  const Model copy(loaded);
  EXPECT_EQ(predict_row(copy, 3), predict_row(model, 3));
  EXPECT_NE(lamina_model_info(model.get())->summary, nullptr);
  EXPECT_EQ(lamina_model_info(copy.get())->summary, nullptr);
  EXPECT_TRUE(
      is_refused(lamina_model_from_bytes(make_context().get(), bytes.data(), bytes.size() / 2, &loaded), "bytes"));
  EXPECT_EQ(loaded, nullptr);
}

TEST(Mistakes, GetACodeAndAMessage) {
  const Context context = make_context();
  Model model;
  EXPECT_TRUE(is_refused(try_training(nullptr, wide, make_table(), model), "'context' is null"));
  EXPECT_TRUE(is_refused(try_training(context.get(), "{data: {target: z}}", make_table(), model), "'z'"));
  EXPECT_TRUE(is_refused(try_training(context.get(), "data: [", make_table(), model), "config"));
  EXPECT_EQ(try_training(context.get(), wide + "optimizer: {type: SGD, lr: 1e30}", make_table(), model), LAMINA_FAILED);

  model = train(wide);
  const std::array<LaminaCell, 3> row = {{{0, "many"}, {0, nullptr}, {0, nullptr}}};
  double output = 0;
  EXPECT_TRUE(is_refused(lamina_predict_row(model.get(), row.data(), 3, &output, 1), "Column 'a' holds 'many'"));
  EXPECT_TRUE(is_refused(lamina_predict_row(model.get(), row.data(), 2, &output, 1), "has 3 inputs"));
  LaminaResults* results = nullptr;
  EXPECT_TRUE(
      is_refused(lamina_forecast(context.get(), model.get(), make_table().get(), 3, nullptr, &results), "series"));
}

TEST(Structs, MayBeOfAnEarlierOrALaterRelease) {
  struct {
    LaminaContextOptions known;
    std::int64_t later;
  } options{};
  const auto create = [&](std::size_t size) {
    options.known.size = size;
    LaminaContext* context = nullptr;
    const LaminaCode code = lamina_context_create(&options.known, &context);
    lamina_context_free(context);
    return code;
  };
  EXPECT_TRUE(is_refused(create(0), "sizeof(LaminaContextOptions)"));
  EXPECT_EQ(create(sizeof options), LAMINA_OK);
  options.later = 1;
  EXPECT_TRUE(is_refused(create(sizeof options), "newer Lamina"));
  options.known.device = "abacus";
  EXPECT_TRUE(is_refused(create(sizeof options.known), "abacus"));
  EXPECT_EQ(create(offsetof(LaminaContextOptions, device)), LAMINA_OK);
}

}  // namespace
