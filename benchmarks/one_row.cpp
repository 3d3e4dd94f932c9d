// Times lamina_predict_row on one core, with a loaded model of two hidden layers of 256 units. A row has 20 numbers and
// four categories as text, so the time includes its preprocessing. The exit code is 1 if the goal is missed.
#include <lamina/lamina.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <vector>

namespace {

constexpr int numbers = 20, categories = 4, inputs = numbers + categories, rows = 1000, rounds = 51;
constexpr double goal_microseconds = 25;
constexpr std::array<const char*, 5> levels = {"0", "1", "2", "3", "4"};

void check(LaminaCode code) {
  if (code == LAMINA_OK) return;
  std::fprintf(stderr, "Error: %s\n", lamina_last_error());
  std::exit(2);
}

double thread_microseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e6 + static_cast<double>(now.tv_nsec) / 1e3;
}

LaminaModel* trained_and_loaded(const std::vector<double>& cells) {
  const LaminaArray array = {sizeof array, cells.data(), LAMINA_ARRAY_FLOAT64, rows, inputs + 1, 0, 0, nullptr};
  LaminaTable* table = nullptr;
  check(lamina_table_from_array("rows", &array, &table));
  LaminaContext* context = nullptr;
  check(lamina_context_create(nullptr, &context));
  LaminaTrainOptions options{};
  options.size = sizeof options;
  options.train = table;
  options.config =
      "data: {target: -1, categorical: [0, 1, 2, 3]}\n"
      "model: [{type: Linear, units: 256}, ReLU, {type: Linear, units: 256}, ReLU, Linear]\n"
      "train: {epochs: 1}";
  LaminaModel* model = nullptr;
  check(lamina_train(context, &options, &model));
  void* bytes = nullptr;
  std::size_t size = 0;
  check(lamina_model_to_bytes(model, &bytes, &size));
  lamina_model_free(model);
  check(lamina_model_from_bytes(context, bytes, size, &model));
  lamina_free(bytes);
  lamina_context_free(context);
  lamina_table_free(table);
  return model;
}

}  // namespace

int main() {
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  std::vector<double> cells;
  std::vector<LaminaCell> raw;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < inputs; ++column) {
      const std::size_t level = random() % levels.size();
      cells.push_back(column < categories ? static_cast<double>(level) : normal(random));
      raw.push_back({cells.back(), column < categories ? levels[level] : nullptr});
    }
    cells.push_back(normal(random));
  }
  LaminaModel* model = trained_and_loaded(cells);

  std::vector<double> times;
  for (int round = 0; round < rounds; ++round) {
    const double start = thread_microseconds();
    double output = 0;
    for (int row = 0; row < rows; ++row) check(lamina_predict_row(model, &raw[row * inputs], inputs, &output, 1));
    times.push_back((thread_microseconds() - start) / rows);
  }
  lamina_model_free(model);
  std::ranges::sort(times);
  std::printf(
      "One row takes %.1f us: the median of %d rounds of %d rows, which range from %.1f to %.1f. The goal is %.0f.\n",
      times[rounds / 2], rounds, rows, times.front(), times.back(), goal_microseconds);
  return times[rounds / 2] <= goal_microseconds ? 0 : 1;
}
