/* A program with its own signal handlers and allocator, which opens the library as a language's runtime
 * would. It prints a line for each thing that the library changed, and nothing else.
 *
 *   host LIBRARY CONFIG... */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <lamina/lamina.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IMPORT(name) __typeof__(name)* const name##_ = dlsym(library, #name)

enum { ROWS = 400, COLUMNS = 8 };

static _Thread_local long allocations;

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* memory, size_t size) { return ++allocations, __libc_realloc(memory, size); }
void* aligned_alloc(size_t alignment, size_t size) { return ++allocations, __libc_memalign(alignment, size); }

static void on_signal(int number) { (void)number; }

/* All that a library could change for the whole process, as text. */
static char* describe_process(void) {
  char* text = NULL;
  size_t size = 0;
  FILE* out = open_memstream(&text, &size);
  fprintf(out, "locale: %s\n", setlocale(LC_ALL, NULL));
  sigset_t blocked;
  sigprocmask(SIG_SETMASK, NULL, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    fprintf(out, "signal %d: %p, blocked %d\n", number, (void*)action.sa_handler, sigismember(&blocked, number));
  }
  unsigned long hash = 0;
  for (char** variable = environ; *variable != NULL; ++variable) {
    for (const char* letter = *variable; *letter != '\0'; ++letter) hash = 31 * hash + (unsigned char)*letter;
  }
  volatile float tiny = 1e-38F;
  fprintf(out, "environment: %lx\nsubnormal numbers: %d\n", hash, tiny / 4 != 0);
  fclose(out);
  return text;
}

int main(int argc, char** argv) {
  signal(SIGINT, on_signal);
  signal(SIGTERM, on_signal);
  const char* before = describe_process();

  void* library = dlopen(argv[1], RTLD_NOW);
  if (library == NULL) return printf("%s\n", dlerror());
  IMPORT(lamina_context_create);
  IMPORT(lamina_table_from_array);
  IMPORT(lamina_train);
  IMPORT(lamina_predict_row);
  IMPORT(lamina_last_error);
  /* The library must find its plugins even though its own path was relative. */
  if (chdir("/") != 0) return 1;

  static double cells[ROWS][COLUMNS];
  for (int row = 0; row < ROWS; ++row) {
    for (int column = 0; column < COLUMNS; ++column) cells[row][column] = column == 0 ? row % 3 : drand48();
  }
  const LaminaArray array = {sizeof array, cells, LAMINA_ARRAY_FLOAT64, ROWS, COLUMNS, 0, 0, NULL};
  const LaminaContextOptions where = {.size = sizeof where, .threads = 2, .device = "cpu"};
  LaminaContext* context = NULL;
  LaminaTable* table = NULL;
  if (lamina_context_create_(&where, &context) || lamina_table_from_array_("rows", &array, &table))
    return printf("%s\n", lamina_last_error_());

  for (int i = 2; i < argc; ++i) {
    const LaminaTrainOptions what = {.size = sizeof what, .config = argv[i], .train = table};
    LaminaModel* model = NULL;
    allocations = 0;
    if (lamina_train_(context, &what, &model)) return printf("%s\n", lamina_last_error_());
    if (allocations == 0) printf("The library's allocations are not being counted.\n");
    for (int row = 0; row < 20; ++row) {
      LaminaCell raw[COLUMNS - 1] = {{0, row % 2 ? "1" : "2"}, {0, "0.25"}};
      for (int column = 2; column < COLUMNS - 1; ++column) raw[column].number = cells[row][column];
      double output = 0;
      if (row == 1) allocations = 0;
      if (lamina_predict_row_(model, raw, COLUMNS - 1, &output, 1)) return printf("%s\n", lamina_last_error_());
    }
    if (allocations > 0) printf("Single rows took %ld allocations with %s\n", allocations, argv[i]);
  }

  const char* after = describe_process();
  if (strcmp(before, after) != 0) printf("The process was:\n%s\nIt is now:\n%s", before, after);
  return 0;
}
