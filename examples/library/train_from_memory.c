/* Trains on a matrix in memory, prints the error on held-out rows, and saves the model.
 *
 *   ./train_from_memory wave.safetensors */
#include <lamina/lamina.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 2000, TEST_ROWS = 200, COLUMNS = 3 };

static void check(LaminaCode code) {
  if (code == LAMINA_OK) return;
  fprintf(stderr, "Error: %s\n", lamina_last_error());
  exit(code);
}

static void print_message(void* user, int severity, const char* text) {
  fprintf(user, "%s%s\n", severity == LAMINA_WARNING ? "Warning: " : "", text);
}

static LaminaTable* table_of(const char* name, const double* cells, int rows) {
  const char* names[] = {"x", "y", "height", NULL};
  const LaminaArray array = {.size = sizeof array,
                             .data = cells,
                             .type = LAMINA_ARRAY_FLOAT64,
                             .rows = rows,
                             .columns = COLUMNS,
                             .names = names};
  LaminaTable* table = NULL;
  check(lamina_table_from_array(name, &array, &table));
  return table;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "Usage: %s MODEL_FILE\n", argv[0]);
    return 2;
  }
  static double cells[ROWS + TEST_ROWS][COLUMNS];
  for (int row = 0; row < ROWS + TEST_ROWS; ++row) {
    const double x = 3.0 * rand() / RAND_MAX, y = 3.0 * rand() / RAND_MAX;
    cells[row][0] = x;
    cells[row][1] = y;
    cells[row][2] = sin(x) + cos(y);
  }
  LaminaTable* train = table_of("train", cells[0], ROWS);
  LaminaTable* test = table_of("test", cells[ROWS], TEST_ROWS);

  const LaminaContextOptions where = {.size = sizeof where, .user = stderr, .on_message = print_message};
  LaminaContext* context = NULL;
  check(lamina_context_create(&where, &context));

  const LaminaTrainOptions what = {
      .size = sizeof what, .config = "{data: {target: height}, train: {epochs: 20}}", .train = train};
  LaminaModel* model = NULL;
  check(lamina_train(context, &what, &model));
  check(lamina_model_save(model, argv[1]));

  LaminaResults* results = NULL;
  check(lamina_predict(context, model, test, NULL, &results));
  double error = 0;
  for (int row = 0; row < TEST_ROWS; ++row) error += fabs(results->columns[0].numbers[row] - cells[ROWS + row][2]);
  printf("The mean error on %d new rows is %.4f\n", TEST_ROWS, error / TEST_ROWS);

  lamina_results_free(results);
  lamina_model_free(model);
  lamina_context_free(context);
  lamina_table_free(test);
  lamina_table_free(train);
  return 0;
}
