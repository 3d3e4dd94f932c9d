#include "commands.h"
#include "output.h"
#include "report/comparison.h"

namespace lamina {
namespace {

int compare(const Arguments& arguments) {
  const std::vector<std::string> folders = arguments.all("RUN");
  if (folders.empty()) throw InputError("Name the folders of the runs to compare.");
  const Value comparison = compare_runs(folders);
  arguments.has("--json") ? print_json(comparison) : print(comparison_text(comparison));
  return 0;
}

}  // namespace

Command compare_command() {
  return {"compare",
          "Show runs side by side: their metrics, and the keys in which they differ",
          {{"RUN", "", "The folder of a run or a sweep", Flag::Count::repeated}},
          compare};
}

}  // namespace lamina
