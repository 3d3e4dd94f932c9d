#include "commands.h"
#include "config/schema.h"
#include "flags.h"
#include "output.h"

namespace lamina {
namespace {

int schema(const Arguments& arguments) {
  print_json(config_schema(load_plugins(arguments)));
  return 0;
}

}  // namespace

Command schema_command() {
  return {"schema", "Print a JSON Schema of the config, loaded plugins included", {}, schema};
}

}  // namespace lamina
