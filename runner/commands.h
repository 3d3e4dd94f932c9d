#pragma once

#include "arguments.h"

namespace lamina {

/// In the order of the help.
std::vector<Command> all_commands();

// Each is defined in the file of its name.
Command train_command();
Command check_command();
Command predict_command();
Command evaluate_command();
Command explain_command();
Command compare_command();
Command export_command();
Command plugins_command();
Command plugins_new_command();
Command plugins_check_command();
Command bench_command();
Command schema_command();

}  // namespace lamina
