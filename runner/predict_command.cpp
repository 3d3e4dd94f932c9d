#include <fmt/core.h>

#include "base/files.h"
#include "base/log.h"
#include "commands.h"
#include "inference.h"
#include "text.h"

namespace lamina {
namespace {

int predict(const Arguments& arguments) {
  const Inference inference(arguments, false);
  const std::vector<OutputColumn> columns = inference.columns();
  Value result = Value::map({{"rows", inference.rows_in_file()}});
  if (arguments.has("--output")) {
    write_file(arguments.text("--output"), to_csv(columns, arguments.has("--verbatim")));
    notice(fmt::format("Wrote {} rows to {}.", count_text(inference.rows_in_file()), arguments.text("--output")));
    result.set("output", arguments.text("--output"));
  } else if (arguments.has("--json")) {
    result.set("columns", to_value(columns));
  } else {
    print(to_csv(columns, arguments.has("--verbatim")));
  }
  if (arguments.has("--json")) print_json(result);
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict", "Predict from a raw file, as CSV", inference_flags("Write here, not to standard output"), predict};
}

}  // namespace lamina
