/* A program that was built against version 1 of the C API. It prints what it gets, a fact on each line.
 *
 *   client TABLE_FOLDER SERIES_FOLDER    with two run folders of release 1.0.0, from that release's folder */
#include <lamina/lamina.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 200 };

static void check(LaminaCode code) {
  if (code == LAMINA_OK) return;
  printf("failed: %s\n", lamina_last_error());
  exit(1);
}

static void print_first_row(const char* what, LaminaResults* results) {
  printf("%s rows: %d\n", what, (int)results->rows);
  for (int i = 0; i < results->column_count; ++i) {
    const LaminaResultColumn* column = &results->columns[i];
    if (column->numbers != NULL) printf("%s %s: %.9g\n", what, column->name, column->numbers[0]);
    if (column->numbers == NULL) printf("%s %s: %s\n", what, column->name, column->texts[column->codes[0]]);
  }
  lamina_results_free(results);
}

static void print_if_found(const char* what, char* json, const char* key) {
  if (strstr(json, key) != NULL) printf("%s: %s\n", what, key);
  lamina_free(json);
}

static void count_message(void* count, int severity, const char* text) {
  *(int*)count += severity == LAMINA_NOTICE && text[0] != '\0';
}

static LaminaTable* make_table(void) {
  static double inputs[ROWS][2];
  static float targets[ROWS];
  for (int row = 0; row < ROWS; ++row) {
    inputs[row][0] = row * 7 % 11;
    inputs[row][1] = row * 5 % 13;
    targets[row] = (float)(2 * inputs[row][0] - inputs[row][1] + row % 3);
  }
  static const char* const input_names[] = {"a", "b", NULL};
  static const char* const target_names[] = {"y", NULL};
  const LaminaArray x = {sizeof x, inputs, LAMINA_ARRAY_FLOAT64, ROWS, 2, 0, 0, input_names};
  const LaminaArray y = {sizeof y, targets, LAMINA_ARRAY_FLOAT32, ROWS, 1, 4, 4, target_names};
  LaminaTable* parts[2];
  LaminaTable* whole = NULL;
  check(lamina_table_from_array("x", &x, &parts[0]));
  check(lamina_table_from_array("y", &y, &parts[1]));
  check(lamina_table_join("rows", (const LaminaTable* const*)parts, 2, &whole));
  lamina_table_free(parts[0]);
  lamina_table_free(parts[1]);
  return whole;
}

/* Gives the model as it comes back from its bytes and from a file. */
static LaminaModel* train(LaminaContext* context, const LaminaTable* table) {
  const char* const settings[] = {"train.epochs=20", "train.batch_size=20", "train.precision=fp64", NULL};
  LaminaTrainOptions options = {sizeof options};
  options.config =
      "{data: {target: y}, model: [{type: Linear, units: 2, name: code}, Tanh, Linear], loss: MSE, optimizer: "
      "{type: SGD, lr: 0.05}}";
  options.settings = settings;
  options.train = table;
  LaminaModel* model = NULL;
  lamina_context_cancel(context);
  printf("cancelled: %d\n", lamina_train(context, &options, &model));
  check(lamina_train(context, &options, &model));

  void* bytes = NULL;
  size_t size = 0;
  check(lamina_model_to_bytes(model, &bytes, &size));
  lamina_model_free(model);
  check(lamina_model_from_bytes(context, bytes, size, &model));
  lamina_free(bytes);
  check(lamina_model_save(model, "client.safetensors"));
  lamina_model_free(model);
  check(lamina_model_load(context, "client.safetensors", &model));
  return model;
}

static void use_new_model(LaminaContext* context) {
  LaminaTable* table = make_table();
  LaminaModel* model = train(context, table);
  check(lamina_model_export_onnx(model, "client.onnx"));
  const LaminaModelInfo* info = lamina_model_info(model);
  printf("task: %s\ninput: %s %s\nhighest: %g\n", info->task, info->input_names[1], info->input_types[1],
         info->input_highs[1]);
  printf("output: %s of %s\npositive: %d\n", info->output_names[0], info->target_names[0], (int)info->positive);

  LaminaResults* results = NULL;
  const LaminaPredictOptions bounded = {sizeof bounded, NULL, 0.8, NULL}, hidden = {sizeof hidden, NULL, 0, "code"};
  check(lamina_predict(context, model, table, &bounded, &results));
  print_first_row("bounded", results);
  check(lamina_predict(context, model, table, &hidden, &results));
  print_first_row("hidden", results);
  const LaminaExplainOptions explained = {sizeof explained, NULL, table, "y", 1000};
  check(lamina_explain_rows(context, model, table, &explained, &results));
  print_first_row("explained", results);

  char* json = NULL;
  check(lamina_evaluate(context, model, table, NULL, &json));
  print_if_found("evaluated", json, "rmse");
  check(lamina_explain(context, model, table, NULL, &json));
  print_if_found("ranked", json, "importance");

  const LaminaCell cells[] = {{3, NULL}, {4, NULL}};
  double output = 0, gradient[2];
  check(lamina_predict_row(model, cells, 2, &output, 1));
  check(lamina_row_gradient(model, cells, 2, gradient, 1));
  printf("row: %.9g\nby a: %.9g\nby b: %.9g\n", output, gradient[0], gradient[1]);
  printf("too few cells: %d\n", lamina_predict_row(model, cells, 1, &output, 1));
  lamina_model_free(model);
  lamina_table_free(table);
}

/* Predicts the file, or with `steps` continues it. */
static void use_stored_model(LaminaContext* context, const char* folder, const char* file, int steps) {
  LaminaModel* model = NULL;
  LaminaTable* table = NULL;
  LaminaResults* results = NULL;
  check(lamina_model_load(context, folder, &model));
  check(lamina_table_from_file(file, &table));
  check(steps > 0 ? lamina_forecast(context, model, table, steps, NULL, &results)
                  : lamina_predict(context, model, table, NULL, &results));
  print_first_row(file, results);
  lamina_table_free(table);
  lamina_model_free(model);
}

int main(int argc, char** argv) {
  if (argc != 3 || lamina_api_version() < LAMINA_API_VERSION || lamina_version()[0] == '\0') return 1;
  int notices = 0;
  const LaminaContextOptions options = {sizeof options, 1, "cpu", NULL, &notices, count_message, NULL};
  LaminaContext* context = NULL;
  check(lamina_context_create(&options, &context));
  use_new_model(context);
  use_stored_model(context, argv[1], "new.csv", 0);
  use_stored_model(context, argv[2], "series.csv", 5);
  printf("heard notices: %d\n", notices > 0);
  lamina_context_free(context);
  return 0;
}
