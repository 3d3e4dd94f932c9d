#include <fmt/core.h>

#include "base/files.h"
#include "base/new_file.h"
#include "commands.h"
#include "export/export.h"
#include "flags.h"
#include "output.h"
#include "report/text.h"

namespace lamina {
namespace {

const char* type_text(Graph::Type type) {
  if (type == Graph::Type::text) return "string";
  return type == Graph::Type::float64 ? "float64" : "float32";
}

Value port_records(const std::vector<Graph::Port>& ports) {
  Value records = Value::list();
  for (const Graph::Port& port : ports) {
    records.push_back(
        Value::map({{"name", port.name}, {"type", type_text(port.type)}, {"columns", value_list(port.columns)}}));
  }
  return records;
}

void add_rows(TextTable& rows, const char* role, const std::vector<Graph::Port>& ports) {
  constexpr std::size_t max_listed = 12;
  for (const auto& [value, name, type, columns, extent] : ports) {
    rows.push_back({role, name, fmt::format("{} [{}, {}]", type_text(type), extent, columns.size()),
                    columns.size() <= max_listed ? join(columns) : columns.front() + " to " + columns.back()});
  }
}

int export_model(const Arguments& arguments) {
  const Registry registry = load_plugins(arguments);
  const std::string target = arguments.text("--onnx");
  check_output(target);
  const Graph graph = export_graph(named_model(arguments, registry));
  write_file(target, to_onnx(graph));
  if (arguments.has("--json")) {
    print_json(Value::map(
        {{"file", target}, {"inputs", port_records(graph.inputs())}, {"outputs", port_records(graph.outputs())}}));
    return 0;
  }
  TextTable rows;
  add_rows(rows, "input", graph.inputs());
  add_rows(rows, "output", graph.outputs());
  print(fmt::format("Wrote {}\n{}", target, table_text(rows)));
  return 0;
}

}  // namespace

Command export_command() {
  return {"export",
          "Write a model as an ONNX graph, with its preprocessing",
          {{"--model", "PATH", "A run folder or a model file", Flag::Count::required},
           {"--onnx", "FILE", "The file to write", Flag::Count::required},
           {"--layer", "NAME", "End the graph at this layer's outputs"}},
          export_model};
}

}  // namespace lamina
